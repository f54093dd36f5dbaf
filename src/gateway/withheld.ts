import type { RequestState } from "../http/middleware/request-state.ts";
import type { Stored } from "../http/models/model-api.ts";
import type { Verdict } from "../http/responses/verdict.ts";
import { routedPath } from "../policy/paths.ts";

/** Reading, cancelling or deleting one of OpenAI's Responses. */
const STORED_RESPONSE = /\/v1\/responses\/(?!(input_tokens|compact)$)./i;

const refused = (cause: string): Verdict => ({ outcome: "unreadable", status: 400, cause });

/** Why this request may not be sent with the origin's credential, if there is a reason. */
export function withheld(request: Request, state: RequestState): Verdict | undefined {
  const { policy, route, account } = state;
  // The answer to TRACE is the request itself, credential included.
  if (request.method === "TRACE") return refused("TRACE is not allowed here");
  // A policy in shadow leaves unknown keys for the origin to refuse, but this origin never sees the client's key.
  if (policy.shadow) return !route?.public && account === undefined ? { outcome: "unauthorized" } : undefined;
  // Under one credential the provider takes all accounts for one, and would give each what another has stored.
  const stored = route?.allow.includes("stored") ? undefined : storedIn(request, state);
  return (
    stored && refused(`${stored.what} is not offered here, since the provider's storage is shared. ${stored.advice}`)
  );
}

function storedIn({ url }: Request, { priced }: RequestState): Stored | undefined {
  if (!STORED_RESPONSE.test(routedPath(new URL(url)))) return priced?.call?.stored;
  return {
    what: "A stored response",
    advice: "Keep each response as it arrives, and send its items in the next input",
  };
}
