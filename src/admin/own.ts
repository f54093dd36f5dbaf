import { TOO_MANY_UNKNOWN_KEYS } from "../identity/credential.ts";
import { type Caller, objectName } from "../ledger/commands.ts";
import type { Barred } from "../ledger/decision.ts";
import { type Backend, type GatewayParts, succeeded } from "./backend.ts";
import { AdminError } from "./error.ts";
import * as views from "./views.ts";

/** A customer, by the credential that came with this request. */
export interface KeyHolder {
  request: Request;
  credential: string | undefined;
}

/** Asks the holder's account, whose object checks the key before it answers. */
export async function askAsHolder<Answer extends { outcome: "done" }>(
  backend: Backend,
  holder: KeyHolder,
  ask: (object: string, caller: Caller) => Promise<Answer | Barred>,
  fresh = false,
): Promise<Answer & { caller: Caller }> {
  const { callers } = backend.gateway as GatewayParts;
  const identity = succeeded(await callers.identify(holder.credential, holder.request, backend.policy, fresh));
  if (identity.outcome === "throttled" && !fresh) throw new AdminError(429, TOO_MANY_UNKNOWN_KEYS);
  if (identity.outcome !== "known") throw new AdminError(401, "Unauthorized");
  const { caller } = identity;
  const answer = await ask(objectName("account", caller.account), caller);
  if (answer.outcome === "done") return { ...answer, caller };
  if (answer.outcome === "suspended") throw new AdminError(403, "Forbidden");
  if (fresh) throw new AdminError(401, "Unauthorized");
  // The key may have been erased, and imported for another account, since it was cached.
  return askAsHolder(backend, holder, ask, true);
}

/** The account's limits as the holder of a key may see them. Looking spends nothing. */
export async function viewOwn(backend: Backend, holder: KeyHolder): Promise<views.Me> {
  const limits = backend.limits("account", "key");
  const { caller, profile, meters } = await askAsHolder(backend, holder, (object, caller) =>
    backend.ask(object, { op: "viewOwn", limits, caller }),
  );
  return {
    id: caller.account,
    plan: views.showProfile(backend.policy, profile).plan,
    key: caller.key as string,
    // Customers are not shown a limit in shadow, since it is not enforced yet.
    ...views.showMeters(meters.filter(({ shadow }) => !shadow)),
  };
}
