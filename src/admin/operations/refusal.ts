import { type Cost, type Definition, isShared, storedName } from "../../core/limits/definition.ts";
import { KINDS } from "../../core/limits/kinds.ts";
import type { Per } from "../../core/limits/rule.ts";
import { ceilingOf, NEVER } from "../../core/limits/rule.ts";
import { type LimitStatus, roomOf } from "../../core/limits/status.ts";
import { type Caller, type LastRefusal, objectName, valueObject } from "../../core/protocol/commands.ts";
import { missingScope } from "../../core/settings/keys.ts";
import { inForce } from "../../core/settings/rules.ts";
import { newRequestId } from "../../edge/request-id.ts";
import { iso } from "../../events/bodies.ts";
import type { Policy } from "../../policy/policy.ts";
import { limitName } from "../../policy/stored-names.ts";
import { Throttle } from "../../runtime/throttle.ts";
import { within } from "../../runtime/time.ts";
import * as inputs from "../api/inputs.ts";
import type { NamedLimit, Obstacle, RefusalView } from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { AdminError, parse } from "../error.ts";
import { accountObject } from "./accounts.ts";
import { askAsHolder, type KeyHolder } from "./key-holder.ts";

/** A refused call, as the present policy would take it. */
interface Call {
  definitions: Definition[];
  cost: Cost;
  scopes: string[] | undefined;
}

/** Checks spend nothing, so no limit slows them. This throttle keeps one account from flooding shared objects. */
const sharedChecks = new Throttle({ burst: 100, everyMs: 200 });

/** A team that is slow to answer must not hold up what is known about the other limits. */
const SHARED_CHECK_MS = 3000;

/** The last refusal of an account, of one of its keys, or of a customer's own key; and when the same call passes. */
export async function getRefusal(
  backend: Backend,
  who: string | KeyHolder,
  input: inputs.RefusalQuery = {},
): Promise<RefusalView> {
  const { key } = parse(inputs.refusalQuery, input);
  const found =
    typeof who === "object" && backend.gateway
      ? await askAsHolder(backend, who, (object, caller) => backend.ask(object, { op: "refusal", caller }))
      : await askAsOperator(backend, who as string, key);
  // A policy in shadow lets every call pass.
  if (!found?.last || backend.policy.shadow) return { refusal: null };
  const { last, caller, scopes } = found;
  const obstacles = await obstaclesTo(backend, last, caller, scopes);
  const ends = obstacles.map(({ ends_at }) => (ends_at === undefined ? Infinity : Date.parse(ends_at)));
  const passesAt = Math.max(Date.now(), ...ends);
  return {
    refusal: {
      at: iso(last.at),
      key: last.key ?? null,
      route: last.route ?? null,
      cost: last.cost,
      limit: last.by === undefined ? undefined : showLimit(backend.policy, last.by),
      scope: last.scope,
      obstacles,
      passes_at: passesAt === Infinity ? null : iso(passesAt),
    },
  };
}

async function askAsOperator(
  backend: Backend,
  account: string,
  key: string | undefined,
): Promise<{ last: LastRefusal; caller: Caller; scopes?: string[] } | undefined> {
  const found = await backend.ask(await accountObject(backend, account), { op: "refusal", key });
  if (found.outcome !== "done" || !found.last) return undefined;
  const { last, sha256, plan } = found;
  // The object knows a stored key's scopes. Any other caller is taken to lack the one that it lacked, and no other.
  const all = backend.policy.routes.flatMap((route) => route.scopes ?? []);
  const scopes = sha256 === undefined ? all.filter((scope) => scope !== last.scope) : undefined;
  return { last, scopes, caller: { account, key: last.key, sha256, plan, team: last.team } };
}

function showLimit(policy: Policy, stored: string): NamedLimit {
  const name = limitName(policy, stored);
  return { name, per: policy.limits.get(name)?.definition.per };
}

/** If the stored label does not name exactly one route, or the call was a batch, the call keeps its stored limits. */
function callOf(policy: Policy, last: LastRefusal): Call {
  const [route, other] = policy.routes.filter(({ label, anonymous }) => label === last.route && !anonymous);
  if (route && !other && !last.amounts) {
    const cost = { ...route.leastCost, ...last.cost, ...route.fixedCost };
    return { definitions: route.limits.map(({ definition }) => definition), cost, scopes: route.scopes };
  }
  const definitions = last.limits.flatMap((name) => policy.limits.get(limitName(policy, name))?.definition ?? []);
  return { definitions, cost: last.cost, scopes: last.scope === undefined ? undefined : [last.scope] };
}

/** A decision stops at the first object that refuses, so each object's limits get a check of their own. */
async function obstaclesTo(
  backend: Backend,
  last: LastRefusal,
  caller: Caller,
  granted: string[] | undefined,
): Promise<Obstacle[]> {
  const { definitions, cost, scopes } = callOf(backend.policy, last);
  const account = objectName("account", caller.account);
  const enforced = definitions.filter(({ shadow }) => !shadow);
  const byValue = enforced.filter(({ name, per, by }) => per === "platform" && by && last.values?.[name]);
  const under = (...pers: Per[]): Definition[] =>
    enforced.filter(({ per, by }) => pers.includes(per) && !(per === "platform" && by));

  async function check(object: string, definitions: Definition[], caller?: Caller): Promise<Obstacle[]> {
    const limits = { ...backend.limits(caller ? "account" : "ip"), definitions, scopes };
    const command = {
      op: "check",
      id: newRequestId(),
      limits,
      cost,
      amounts: last.amounts,
      values: last.values,
      caller,
    } as const;
    const decision = await backend.ask(object, { ...command, withHoldEnds: true });
    switch (decision.outcome) {
      case "admitted":
        return [];
      case "refused":
        return Promise.all(
          decision.limits
            .filter(({ over, shadow }) => over && !shadow)
            .map(async (each) => obstacleOf(each, await roomAfterReset(backend, account, each), Date.now())),
        );
      case "forbidden":
        return [{ until: "scope", scope: decision.scope }];
      default:
        return [{ until: decision.outcome === "suspended" ? "resumed" : "new_key" }];
    }
  }

  async function checkOthers(per: Per): Promise<Obstacle[]> {
    const definitions = under(per);
    if (definitions.length === 0 || (per === "ip" && last.address === undefined)) return [];
    const unknown = definitions.map(({ name }): Obstacle => ({ until: "unknown", limit: { name, per } }));
    if (!sharedChecks.take(account)) return unknown;
    const checking = isShared(per)
      ? check(account, definitions, caller)
      : check(objectName(per, last.address), definitions);
    const checked = checking.catch((error) => (error instanceof AdminError ? unknown : Promise.reject(error)));
    return (await within(SHARED_CHECK_MS, checked)) ?? unknown;
  }

  const scope = missingScope({ scopes: granted }, scopes);
  if (scope !== undefined) return [{ until: "scope", scope }];
  const own = await check(account, under("account", "key"), caller);
  // A caller that may not call at all would get the same answer for each of the other limits.
  if (own.some(({ limit }) => !limit)) return own;
  const checkValue = (definition: Definition): Promise<Obstacle[]> =>
    check(valueObject(storedName(definition), last.values?.[definition.name] as string), [
      { ...definition, by: undefined },
    ]);
  const others = [...(["team", "platform", "ip"] as const).map(checkOthers), ...byValue.map(checkValue)];
  return own.concat(...(await Promise.all(others)));
}

/** The most that a limit is sure to admit once its period has ended: its allowance, overage and lasting grants. */
async function roomAfterReset(backend: Backend, account: string, status: LimitStatus): Promise<number> {
  const { name, per, limit, overageLimit = 0, resetsAt, changesAt = NEVER } = status;
  if (per !== "account" || resetsAt === undefined) return limit + overageLimit;
  const limits = backend.limits("account");
  const { profile, meters } = await backend.ask(account, { op: "view", limits });
  const { allowance = limit, grants = [] } = meters.find((meter) => meter.name === name) ?? {};
  const lasting = grants.reduce((sum, { left, endsAt }) => sum + (endsAt > resetsAt ? left : 0), 0);
  const definition = limits.definitions.find((each) => each.name === name);
  if (!definition || changesAt > resetsAt) return allowance + overageLimit + lasting;
  const { rule: next } = inForce(definition, profile, undefined, resetsAt);
  return Math.min(allowance + overageLimit, next.limit + (next.overage ?? 0)) + lasting;
}

/** Says what has to happen, and when it will, before a call fits the limit that refuses it. */
function obstacleOf(status: LimitStatus, nextRoom: number, now: number): Obstacle {
  const { name, per, unit, cost, held, overageLimit = 0, changesAt = NEVER } = status;
  const most = ceilingOf(status) + overageLimit;
  const [until, endsAt] = endOf(status, most, nextRoom, now);
  return {
    until,
    ends_at: endsAt === undefined ? undefined : iso(endsAt),
    changes_at: changesAt < (endsAt ?? NEVER) ? iso(changesAt) : undefined,
    limit: { name, per },
    figures: per === "account" || per === "key" ? { unit, cost, left: roomOf(status), held, most } : undefined,
  };
}

function endOf(
  status: LimitStatus,
  most: number,
  nextRoom: number,
  now: number,
): [until: Obstacle["until"], at?: number] {
  const { type, cost, waitMs, blockedUntil, onLease, resetsAt, holdsEndAt } = status;
  const { family, prepaid, countsHolds } = KINDS[type];
  if (waitMs !== NEVER && (family === "rate" || onLease))
    return [blockedUntil === undefined ? "room" : "block_ends", now + waitMs];
  if (prepaid) return ["deposit"];
  if (resetsAt !== undefined && cost <= nextRoom) return ["period_ends", resetsAt];
  if (cost > most && most > 0) return ["smaller"];
  if (family !== "open" || most === 0) return ["raised"];
  return countsHolds ? ["holds_end", holdsEndAt] : ["work_ends"];
}
