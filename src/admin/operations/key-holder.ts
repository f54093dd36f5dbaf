import { type Caller, objectName } from "../../core/protocol/commands.ts";
import type { Barred } from "../../core/protocol/decision.ts";
import { iso } from "../../events/bodies.ts";
import { TOO_MANY_UNKNOWN_KEYS } from "../../identity/credential.ts";
import type * as views from "../api/views.ts";
import { type Backend, type GatewayParts, succeeded } from "../backend.ts";
import { AdminError } from "../error.ts";
import { showMeters, showProfile } from "./show.ts";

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
): Promise<Answer & { caller: Caller; scopes?: string[] }> {
  const { callers } = backend.gateway as GatewayParts;
  const identity = succeeded(await callers.identify(holder.credential, holder.request, backend.policy, fresh));
  if (identity.outcome === "throttled" && !fresh) throw new AdminError(429, TOO_MANY_UNKNOWN_KEYS);
  if (identity.outcome !== "known") throw new AdminError(401, "Unauthorized");
  const { caller, scopes } = identity;
  const answer = await ask(objectName("account", caller.account), caller);
  if (answer.outcome === "done") return { ...answer, caller, scopes };
  if (answer.outcome === "suspended") throw new AdminError(403, "Forbidden");
  if (fresh) throw new AdminError(401, "Unauthorized");
  // The key may have been erased, and imported for another account, since it was cached.
  return askAsHolder(backend, holder, ask, true);
}

/** The account's limits as the holder of a key may see them. Looking spends nothing. */
export async function viewOwn(backend: Backend, holder: KeyHolder): Promise<views.Me> {
  const limits = backend.limits("account", "key");
  const { caller, scopes, key, profile, meters } = await askAsHolder(backend, holder, (object, caller) =>
    backend.ask(object, { op: "viewOwn", limits, caller }),
  );
  const { plan, plan_until, next_plan } = showProfile(backend.policy, profile);
  return {
    id: caller.account,
    plan,
    plan_until,
    next_plan,
    key: caller.key as string,
    key_name: key?.name,
    scopes: scopes ?? key?.scopes,
    expires_at: key?.expiresAt === undefined ? undefined : iso(key.expiresAt),
    // Customers are not shown a limit in shadow, since it is not enforced yet.
    ...showMeters(meters.filter(({ shadow }) => !shadow)),
  };
}
