import { spawnSync } from "node:child_process";
import { Command } from "commander";
import { PolicyError, problemText } from "../src/policy/problems.ts";
import { dropOption } from "../src/tools/cli/arguments.ts";
import { printErrors } from "../src/tools/cli/output.ts";
import { checkDeploy } from "../src/tools/cli/policy/deploy-check.ts";
import { loadPolicy } from "../src/tools/cli/policy/file.ts";

const POLICY = "policy.toml";

const command = new Command("npm run deploy --")
  .description(`check ${POLICY}, and what it would lose at ESCLUSA_URL; then run wrangler deploy`)
  .argument("[arguments...]", "passed on to wrangler deploy")
  .addOption(dropOption())
  .allowUnknownOption()
  .parse();

try {
  const { document } = await loadPolicy(POLICY);
  const { ESCLUSA_URL, ADMIN_TOKEN } = process.env;
  const { mayDeploy, lines } = await checkDeploy(
    document as object,
    command.opts().drop ?? [],
    ESCLUSA_URL,
    ADMIN_TOKEN,
  );
  printErrors(lines);
  process.exitCode = mayDeploy ? wrangler(["deploy", ...command.args]) : 1;
} catch (error) {
  const causes =
    error instanceof PolicyError
      ? error.problems.map((problem) => `${POLICY}: ${problemText(problem)}`)
      : [(error as Error).message];
  printErrors(["Nothing was deployed.", ...causes]);
  process.exitCode = 1;
}

function wrangler(args: string[]): number {
  // On Windows, npm installs a command as a batch file, which only a shell can run.
  const { status, error } =
    process.platform === "win32"
      ? spawnSync(`wrangler ${args.map((each) => `"${each.replaceAll('"', '""')}"`).join(" ")}`, {
          stdio: "inherit",
          shell: true,
        })
      : spawnSync("wrangler", args, { stdio: "inherit" });
  if (error) throw error;
  return status ?? 1;
}
