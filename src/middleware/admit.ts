import type { Context } from "hono";
import QuickLRU from "quick-lru";
import type { Verdict } from "../dialects/verdict.ts";
import { addressOf } from "../identity/address.ts";
import type { Identity } from "../identity/keys.ts";
import { type Admit, type Caller, objectName } from "../ledger/commands.ts";
import type { Decision, Standing, Unavailable } from "../ledger/decision.ts";
import { limiterOf } from "../limiter/bindings.ts";
import { Charge } from "../limiter/charge.ts";
import { canChange, type Limits } from "../limits/definition.ts";
import { isRate } from "../limits/rule.ts";
import { fixedOrder, readOrder } from "../meter/request.ts";
import { Unreadable } from "../meter/values.ts";
import type { Candidate } from "../policy/match.ts";
import type { Policy, Route } from "../policy/policy.ts";
import type { Visit } from "./visit.ts";

/** Finds the caller. With `fresh`, the account's object has just disowned the key that was found. */
export type Identify = (c: Context, policy: Policy, fresh: boolean) => Identity | Promise<Identity>;

/** Accounts last seen suspended, which an outage must not let back in. */
const suspended = new QuickLRU<string, true>({ maxSize: 1000 });

/** Takes a matched request through its limits. Returns why it may not pass, if it may not. */
export async function admit(
  c: Context,
  visit: Visit,
  candidates: [Candidate, ...Candidate[]],
  identify: Identify,
): Promise<Verdict | undefined> {
  visit.route = candidates[0].route;
  visit.order = fixedOrder(candidates[0]);
  // A stranger's body is read only if something that comes before the key depends on it.
  const readFirst =
    !visit.order && candidates.some(({ route }) => route.public || route.addressLimits.definitions.length > 0);
  // Told only after the address has paid and the key is checked, or bad bodies would let keys be guessed for free.
  let unreadable = readFirst ? await read(c, visit, candidates) : undefined;
  const { addressLimits, mainLimits } = visit.route;
  if (addressLimits.definitions.length > 0) {
    const verdict = judge(
      visit,
      await ask(c, visit, objectName("ip", addressOf(c.req.raw, visit.policy.trustedProxies)), addressLimits),
    );
    if (verdict) return verdict;
  }
  if (visit.route.public) {
    if (unreadable || mainLimits.definitions.length === 0) return unreadable;
    return judge(visit, await ask(c, visit, objectName("platform"), mainLimits));
  }

  for (let fresh = false; ; fresh = true) {
    const identity = await identify(c, visit.policy, fresh);
    if (identity.outcome !== "known") return fresh ? { outcome: "unauthorized" } : identity;
    const { caller } = identity;
    visit.caller = caller;
    if (!visit.order) unreadable ??= await read(c, visit, candidates);
    if (unreadable) return unreadable;
    const decision = await ask(c, visit, objectName("account", caller.account), visit.route.mainLimits, caller);
    if (decision.outcome === "suspended") suspended.set(caller.account, true);
    else if (decision.outcome !== "unavailable") suspended.delete(caller.account);
    // The key may have been erased, and imported for another account, since it was cached.
    if (decision.outcome !== "unauthorized" || fresh) return judge(visit, decision);
  }
}

/** Gives the visit its route and order, or says why it cannot. */
async function read(c: Context, visit: Visit, candidates: Candidate[]): Promise<Verdict | undefined> {
  try {
    visit.order = await readOrder(c.req.raw, candidates, visit.policy.maxBody, () => copyBody(c));
    visit.route = visit.order.route;
    return undefined;
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { outcome: "unreadable", status: error.status, cause: error.message };
  }
}

async function ask(c: Context, visit: Visit, object: string, limits: Limits, caller?: Caller): Promise<Decision> {
  const { requestId: id, policy, order } = visit;
  const { hold } = visit.route as Route;
  const command: Admit = { op: "admit", id, limits, cost: order?.cost ?? { requests: 1 }, caller };
  if (hold && caller) command.hold = { kind: hold.kind, ttlMs: hold.ttlMs, onExpiry: hold.onExpiry };
  const client = limiterOf(c.env);
  const decision = await client.admit(object, command, policy.limiterTimeoutMs);
  if (decision.outcome === "admitted" && (command.hold || limits.definitions.some(canChange))) {
    visit.charges.push(new Charge(client, object, command, decision, policy.limiterTimeoutMs));
  }
  return decision;
}

function judge(visit: Visit, decision: Decision): Verdict | undefined {
  if (decision.outcome === "unavailable") return failOpen(visit, decision) ? undefined : decision;
  if (!("limits" in decision)) return decision;
  const earlier = visit.limits;
  visit.limits = earlier.length > 0 ? earlier.concat(decision.limits) : decision.limits;
  for (const by of decision.limits) {
    if (by.over && by.shadow) visit.logVerdict("shadow_refusal", { outcome: "refused", by, waitMs: by.waitMs });
  }
  if (decision.outcome === "admitted") return undefined;
  // The address has paid for this request, and must have room for the next one too.
  const waits = earlier.filter(({ type, shadow }) => isRate(type) && !shadow).map(({ waitMs }) => waitMs);
  return {
    outcome: "refused",
    by: decision.limits.find(({ name }) => name === decision.by) as Standing,
    waitMs: Math.max(decision.waitMs, ...waits),
    message: visit.policy.limits.get(decision.by)?.message,
  };
}

function failOpen(visit: Visit, decision: Unavailable): boolean {
  if (!visit.route?.failsOpen || decision.overloaded || suspended.has(visit.account ?? "")) return false;
  visit.outcome = "failed-open";
  visit.logVerdict("fail_open", decision);
  return true;
}

/** Hono keeps a body that an earlier middleware has read. */
async function copyBody(c: Context): Promise<ReadableStream | null> {
  return c.req.raw.bodyUsed ? new Response(await c.req.arrayBuffer()).body : c.req.raw.clone().body;
}
