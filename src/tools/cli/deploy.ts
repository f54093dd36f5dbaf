import { spawnSync } from "node:child_process";
import { Command } from "commander";
import { PolicyError, problemText } from "../../policy/problems.ts";
import { dropOption } from "./arguments.ts";
import { printErrors } from "./output.ts";
import { checkDeploy } from "./policy/deploy-check.ts";
import { loadPolicy } from "./policy/file.ts";

const POLICY = "policy.toml";

export const deploy: Command = new Command("deploy")
  .description(`check ${POLICY}, and what it would lose at ESCLUSA_URL; then run wrangler deploy`)
  .argument("[arguments...]", "passed on to wrangler deploy, as in --env staging")
  .addOption(dropOption())
  .allowUnknownOption()
  .action(run);

async function run(args: string[], { drop = [] }: { drop?: string[] }): Promise<void> {
  try {
    // npm keeps the options that come before `--`, so a dry run or a deploy to staging would go to production.
    if (process.env.npm_config_dry_run || process.env.npm_config_env)
      throw new Error("npm kept an option for itself. Put -- before it, as in `npm run deploy -- --env=staging`");
    const { document } = await loadPolicy(POLICY);
    const { ESCLUSA_URL, ADMIN_TOKEN } = process.env;
    const { mayDeploy, lines } = await checkDeploy(document as object, drop, ESCLUSA_URL, ADMIN_TOKEN);
    printErrors(lines);
    process.exitCode = mayDeploy ? wrangler(["deploy", ...args]) : 1;
  } catch (error) {
    const causes =
      error instanceof PolicyError
        ? error.problems.map((problem) => `${POLICY}: ${problemText(problem)}`)
        : [(error as Error).message];
    printErrors(["Nothing was deployed.", ...causes]);
    process.exitCode = 1;
  }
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
  if ((error as NodeJS.ErrnoException | undefined)?.code === "ENOENT")
    throw new Error("Wrangler is not on the PATH. Run `npm install --save-dev wrangler@latest`, and `npm run deploy`");
  if (error) throw error;
  return status ?? 1;
}
