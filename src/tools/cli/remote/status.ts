import { Command } from "commander";
import { callOut } from "../../../runtime/outbound.ts";
import { print, printJson } from "../output.ts";
import { urlOption } from "./action.ts";
import { baseOf, noAnswer } from "./admin-client.ts";

const TIMEOUT_MS = 15_000;

interface Status {
  status: "ok" | "down";
  /** Releases before 0.3.0 give none. */
  version?: string;
  policy_version?: number;
  events?: "paused";
}

export const status: Command = new Command("status")
  .description("show a gateway's release, and whether it can decide requests; needs no token")
  .addOption(urlOption())
  .option("--json", "print the result as JSON")
  .action(async ({ url, json }: { url: string; json?: boolean }) => {
    const answer = await statusAt(baseOf(url));
    if (json) printJson(answer);
    else print(linesOf(answer));
    if (answer.status !== "ok") process.exitCode = 1;
  });

/** Asks once, and not through `AdminClient`, since here a 503 is an answer. */
async function statusAt(base: string): Promise<Status> {
  const response = await callOut(`${base}/status`, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch((error) => {
    throw noAnswer(base, error);
  });
  const answer = (await response.json().catch(() => null)) as Partial<Status> | null;
  // Many APIs answer `{ "status": "ok" }`, and only a gateway adds its policy's version.
  if (answer?.status === "down" || (answer?.status === "ok" && "policy_version" in answer)) return answer as Status;
  throw new Error(`${base} answered ${response.status}, and not with a gateway's status. Check --url or ESCLUSA_URL`);
}

function linesOf({ status, version = "0.2.0 or older", policy_version, events }: Status): string[] {
  if (status === "down") return [`Esclusa ${version} is down: it cannot read its policy, or cannot store a count.`];
  const paused = events === "paused" ? ["Events are paused. `esclusa events resend` starts them again."] : [];
  return [`Esclusa ${version} is up, with policy version ${policy_version}.`, ...paused];
}
