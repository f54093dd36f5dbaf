import type { PolicyCheck } from "../../../admin/api/views.ts";
import { isDropped } from "../../../policy/policy.ts";
import { AdminClient, CallError, Refusal } from "../remote/admin-client.ts";
import { lossLines } from "./losses.ts";

/** With these the gateway is there and could make the check, so deploying without it would be a quiet mistake. */
const TOKEN_REFUSED = [401, 403, 429];

export interface Verdict {
  mayDeploy: boolean;
  lines: string[];
}

/**
 * Checks a policy that is about to be deployed, as a push would. A gateway that cannot check it does not stop the
 * deploy, since the deploy may be its repair.
 */
export async function checkDeploy(document: object, drop: string[], url?: string, token?: string): Promise<Verdict> {
  if (!url || !token?.trim()) return unchecked(`${url ? "ADMIN_TOKEN" : "ESCLUSA_URL"} is not set`);
  let check: PolicyCheck;
  try {
    check = await new AdminClient(url, token).call<PolicyCheck>("POST", "/policy/check", document);
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    if (error instanceof Refusal && TOKEN_REFUSED.includes(error.status as number))
      return stopped([error.message, "To deploy with no check of what would be lost, unset ESCLUSA_URL."]);
    const isOlder = error instanceof Refusal && error.status === 404;
    return unchecked(isOlder ? "the live gateway is an older release, which has no such check" : error.message);
  }
  const gateway = new URL(url).origin;
  if (check.deployed) return { mayDeploy: true, lines: [`${gateway} has this file already, so nothing is lost.`] };
  const unnamed = check.losses.filter((loss) => !isDropped(loss, drop));
  if (unnamed.length > 0) return stopped(lossLines(unnamed, drop, "npm run deploy -- --drop"));
  const dropped = check.losses.map(({ message }) => `As --drop allows, ${message}`);
  return { mayDeploy: true, lines: dropped.length > 0 ? dropped : [`Checked against ${gateway}: nothing is lost.`] };
}

function unchecked(cause: string): Verdict {
  return { mayDeploy: true, lines: [`Not checked for lost funds, caps or plans: ${cause}`] };
}

function stopped(lines: string[]): Verdict {
  return { mayDeploy: false, lines: ["Nothing was deployed.", ...lines] };
}
