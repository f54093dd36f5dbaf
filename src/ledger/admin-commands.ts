import { type Definition, type Limits, storedName } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type Check, check, statusOf } from "./checks.ts";
import {
  type AddKey,
  type ChangeKey,
  type Command,
  type KeyView,
  type Rejected,
  type RemoteStep,
  type Result,
  rejected,
} from "./commands.ts";
import { unavailable } from "./decision.ts";
import { findDeposit, putDeposit } from "./history/deposits.ts";
import { hasExpired, type Key, rotated, termsOf } from "./keys.ts";
import { changeOverrides } from "./overrides.ts";
import { authorize } from "./plan.ts";
import { patched, patchProfile } from "./profile.ts";
import { beginRetuning } from "./retuning.ts";
import { pageOf, under } from "./rows.ts";
import { inForce } from "./rules.ts";
import type { LedgerState } from "./state.ts";

type SomeKey = Pick<Key, "id"> & Partial<Key>;

/** The changes that give counters the numbers of their policy, which must then be known when a period ends. */
const TEACHING_OPS = ["addKey", "changeKey", "configure", "reset", "deposit"];

/** What an operator does to an object: keys, plan, overrides, usage and funds. */
export class AdminCommands {
  readonly #state: LedgerState;

  constructor(state: LedgerState) {
    this.#state = state;
  }

  execute(command: Command): Result | RemoteStep {
    const { rows, head } = this.#state;
    if (TEACHING_OPS.includes(command.op)) this.#state.learn((command as Command<"configure">).limits);
    switch (command.op) {
      case "adopt":
        // An account that has just been erased stores nothing.
        if (this.#state.isMade) this.#state.learn(command.limits, true);
        beginRetuning(this.#state);
        return { outcome: "done" };
      case "addKey":
        return this.#joinFirst(command.account, command.key.team) ?? this.addKey(command);
      case "changeKey":
        return this.#joinFirst(command.account, command.team) ?? this.changeKey(command);
      case "key":
      case "keys":
      case "configure":
      case "view":
      case "viewOwn":
      case "reset":
      case "deposit":
        return this[command.op](command as never);
      case "join":
        // A team lists its accounts, so that a change of its overrides can reach them.
        if (!rows.get(`member/${command.account}`)) rows.put(`member/${command.account}`, command.account);
        return { outcome: "done", revision: head.profile.revision, overrides: head.profile.overrides };
      case "leave":
        rows.delete(`member/${command.account}`);
        return { outcome: "done" };
      case "members": {
        const found = rows.list<string>(under("member/", command.after, command.limit + 1));
        return { outcome: "done", ...pageOf(found, "member/", command.limit, (account) => account) };
      }
      default:
        return unavailable(`this object does not know the command ${command.op}`);
    }
  }

  addKey({ key: sent, limits, first: opening }: AddKey): Result<"addKey"> {
    const state = this.#state;
    const known = state.key(sent.id);
    if (known && termsOf(known, sent.sha256)) return { outcome: "done", key: known, created: false, first: false };
    if (known) return rejected("conflict", `The account has another key with the id ${JSON.stringify(sent.id)}`);
    const first = !state.isMade;
    const key: Key = { ...sent, overrides: changeOverrides({}, sent.overrides, state.now), createdAt: state.now };
    state.putKey(key);
    if (first && opening) {
      this.configure({ op: "configure", limits, patch: opening });
      this.reset({ op: "reset", limits, used: opening.used ?? {} });
    }
    return { outcome: "done", key, created: true, first };
  }

  changeKey({ id, limits, overrides, rotate, ...changes }: ChangeKey): Result<"changeKey"> {
    const { now } = this.#state;
    const before = this.#state.key(id);
    if (!before) return noKey(id);
    let key: Key = {
      ...before,
      name: patched(before.name, changes.name),
      team: patched(before.team, changes.team),
      expiresAt: patched(before.expiresAt, changes.expiresAt),
      scopes: patched(before.scopes, changes.scopes),
      overrides: changeOverrides(before.overrides, overrides, now),
      revoked: before.revoked || changes.revoked,
    };
    if (rotate && key.revoked)
      return rejected("conflict", "The key is revoked, so it cannot be rotated; make a new one");
    if (rotate && hasExpired(key, now))
      return rejected("conflict", "The key has expired; give it a later expires_at, and then rotate it");
    if (rotate && rotate.sha256 !== key.sha256) key = rotated(key, rotate.sha256, now + rotate.graceMs);
    this.#state.putKey(key);
    // The new numbers hold from now, and not from each counter's next use.
    for (const definition of overrides ? this.#definitions(limits, key) : []) this.#check(definition, key, false);
    return { outcome: "done", key: this.#keyView(key, limits), before };
  }

  key({ limits, id }: Command<"key">): Result<"key"> {
    const key = this.#state.key(id);
    return key ? { outcome: "done", key: this.#keyView(key, limits) } : noKey(id);
  }

  keys({ limits, after, limit }: Command<"keys">): Result<"keys"> {
    const lastUses = this.#state.history?.days.lastUses();
    const found = this.#state.rows.list<Key>(under("key/", after, limit + 1));
    return { outcome: "done", ...pageOf(found, "key/", limit, (key) => this.#keyView(key, limits, lastUses)) };
  }

  configure({ limits, patch }: Command<"configure">): Result<"configure"> {
    const state = this.#state;
    const before = state.head.profile;
    const profile = patchProfile(before, patch, state.now);
    state.change({ profile });
    // The new numbers hold from now, and not from each counter's next use.
    for (const definition of this.#definitions(limits)) {
      this.#check(definition, undefined, false);
      state.raiseAlerts(definition);
    }
    beginRetuning(state);
    return { outcome: "done", profile, before };
  }

  view({ limits }: Command<"view">): Result<"view"> {
    const state = this.#state;
    const meters = this.#meters(limits);
    const orphans = state.counters().orphans(this.#definitions(limits), state.now);
    return { outcome: "done", profile: state.head.profile, meters, orphans };
  }

  viewOwn({ limits, caller }: Command<"viewOwn">): Result<"viewOwn"> {
    const key = authorize(this.#state, caller);
    if (key && "outcome" in key) return key;
    const meters = this.#meters(limits).concat(
      caller.key === undefined ? [] : this.#meters(limits, key ?? { id: caller.key }),
    );
    const terms = key && { name: key.name, ...termsOf(key, caller.sha256) };
    return { outcome: "done", profile: this.#state.head.profile, meters, key: terms };
  }

  reset({ limits, used, key: keyId }: Command<"reset">): Result<"reset"> {
    const state = this.#state;
    const key = keyId === undefined ? undefined : (state.key(keyId) ?? { id: keyId });
    const resets = (state.head.resets ?? 0) + 1;
    const before: Record<string, number> = {};
    for (const definition of this.#definitions(limits, key)) {
      const amount = used[definition.name];
      if (amount === undefined) continue;
      const { counters, counter, limit } = this.#check(definition, key, false);
      before[definition.name] = counter.usage().used;
      counters.reset(definition, limit.rule, state.now, amount, resets);
      state.change({ resets });
      state.raiseAlerts(definition, key?.id);
    }
    return { outcome: "done", before };
  }

  deposit({ limits, id, name, amount }: Command<"deposit">): Result<"deposit"> {
    const state = this.#state;
    const definition = this.#definitions(limits).find((candidate) => candidate.name === name) as Definition;
    const known = findDeposit(state.rows, id);
    if (known && (known.amount !== amount || !(definition.storedAs ?? [name]).includes(known.name))) {
      return rejected(
        "conflict",
        `Deposit ${JSON.stringify(id)} was made already, with ${known.amount} to ${known.name}`,
      );
    }
    if (!known) {
      const { counters, counter } = this.#check(definition, undefined, false);
      if (!counters.edit(counter, () => counter.deposit?.(amount))) {
        return rejected("invalid", `The deposits to ${name} would add up to more than can be counted exactly`);
      }
      putDeposit(state.rows, { id, name: storedName(definition), amount, at: state.now });
      state.raiseAlerts(definition);
    }
    return { outcome: "done", repeated: known !== undefined, meter: this.#meter(definition) };
  }

  /** A key's limits, or with no key all the others. */
  #definitions(limits: Limits, key?: SomeKey): Definition[] {
    return this.#state.definitions(limits).filter(({ per }) => (per === "key") === (key !== undefined));
  }

  #check(definition: Definition, key: SomeKey | undefined, preview: boolean): Check {
    const state = this.#state;
    return check(state, inForce(definition, state.head.profile, key?.overrides, state.now), 0, key?.id, preview);
  }

  #joinFirst(account: string, team: string | null | undefined): RemoteStep | undefined {
    return typeof team === "string" && !this.#state.team(team) ? { outcome: "join", team, account } : undefined;
  }

  #keyView(key: Key, limits: Limits, lastUses = this.#state.history?.days.lastUses()): KeyView {
    return { ...key, meters: this.#meters(limits, key), lastUsedAt: lastUses?.get(key.id) };
  }

  #meters(limits: Limits, key?: SomeKey): LimitStatus[] {
    return this.#definitions(limits, key).map((definition) => this.#meter(definition, key));
  }

  #meter(definition: Definition, key?: SomeKey): LimitStatus {
    const { now } = this.#state;
    const checked = this.#check(definition, key, true);
    const { counter } = checked;
    const resetsAt = counter.periodEnd ?? counter.clearsAt();
    // A block is shown beside what is left, and not in its place.
    const status = statusOf({ ...checked, over: false }, now);
    if (status.remaining === 0 && status.resetMs && counter.waitMs(1) !== NEVER) status.roomAt = now + status.resetMs;
    if (status.blockedUntil !== undefined) status.remaining = counter.usage().remaining;
    return resetsAt > now && resetsAt !== NEVER ? { ...status, resetsAt } : status;
  }
}

function noKey(id: string): Rejected {
  return rejected("missing", `The account has no key with the id ${JSON.stringify(id)}`);
}
