// Runs one command line after another, for `inTurn` in command.ts. A NUL and the exit code end each one's output.
import { programOf, run } from "../../src/tools/cli/program.ts";

const program = await programOf("0.0.0");

process.on("message", async ({ args, env }) => {
  Object.assign(process.env, env);
  process.exitCode = 0;
  const code = (await run(program, args)) ? process.exitCode : 1;
  for (const name in env) delete process.env[name];
  for (const stream of [process.stdout, process.stderr]) stream.write(`\0${code}`);
});
process.on("disconnect", () => process.exit());
