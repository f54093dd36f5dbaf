import { Command } from "commander";
import { PolicyError, problemText } from "../../../policy/problems.ts";
import { counted } from "../../table/figures.ts";
import { printErrors, printJson } from "../output.ts";
import { loadPolicy } from "./file.ts";

export const check: Command = new Command("check")
  .description("check a policy, and list every problem with its place")
  .argument("[policy]", "a TOML or JSON file", "policy.toml")
  .option("--json", "print the result as JSON")
  .action(async (path: string, { json }: { json?: boolean }) => {
    try {
      const { limits, shares, plans, routes } = await loadPolicy(path);
      const counts = { limits: limits.size + shares.size, plans: plans.size, routes: routes.length };
      const summary = [counted(counts.limits, "limit"), counted(plans.size, "plan"), counted(routes.length, "route")];
      console.log(
        json ? JSON.stringify({ valid: true, ...counts, problems: [] }) : `${path} is valid: ${summary.join(", ")}`,
      );
    } catch (error) {
      if (!(error instanceof PolicyError)) throw error;
      process.exitCode = 1;
      if (json) printJson({ valid: false, problems: error.problems });
      else printErrors(error.problems.map((problem) => `${path}: ${problemText(problem)}`));
    }
  });
