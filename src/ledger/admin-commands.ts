import type { Definition, Limits } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type Check, check, statusOf } from "./checks.ts";
import {
  type AddKey,
  type ChangeKey,
  type Command,
  type Key,
  type KeyView,
  type Rejected,
  type RemoteStep,
  type Result,
  rejected,
} from "./commands.ts";
import { unavailable } from "./decision.ts";
import { findDeposit, putDeposit } from "./history/deposits.ts";
import { authorize } from "./plan.ts";
import { under } from "./rows.ts";
import { inForce, mergeOverrides } from "./rules.ts";
import type { LedgerState } from "./state.ts";

type KeyTerms = Pick<Key, "id"> & Partial<Key>;

/** What an operator does to an object: keys, plan, overrides, usage and funds. */
export class AdminCommands {
  readonly #state: LedgerState;

  constructor(state: LedgerState) {
    this.#state = state;
  }

  execute(command: Command): Result | RemoteStep {
    const { rows, head } = this.#state;
    switch (command.op) {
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
        const items = rows.list<string>(under("member/", command.after, command.limit)).map(([, account]) => account);
        return { outcome: "done", items, next: items.length === command.limit ? items.at(-1) : undefined };
      }
      default:
        return unavailable(`this object does not know the command ${command.op}`);
    }
  }

  addKey({ key: sent, limits, first: opening }: AddKey): Result<"addKey"> {
    const state = this.#state;
    const known = state.key(sent.id);
    if (known?.sha256 === sent.sha256) return { outcome: "done", key: known, created: false, first: false };
    if (known) return rejected("conflict", `The account has another key with the id ${JSON.stringify(sent.id)}`);
    const first = state.rows.list(under("key/", undefined, 1)).length === 0;
    const key: Key = { ...sent, createdAt: state.now };
    state.putKey(key);
    if (first && opening) {
      this.configure({ op: "configure", limits, patch: opening });
      this.reset({ op: "reset", limits, used: opening.used ?? {} });
    }
    return { outcome: "done", key, created: true, first };
  }

  changeKey({ id, limits, team, overrides, revoked }: ChangeKey): Result<"changeKey"> {
    const known = this.#state.key(id);
    if (!known) return noKey(id);
    const key: Key = {
      ...known,
      team: team === undefined ? known.team : (team ?? undefined),
      overrides: mergeOverrides(known.overrides, overrides),
      revoked: known.revoked || revoked,
    };
    this.#state.putKey(key);
    // A period's `included` is read from its counter, which must therefore hear of new numbers now.
    for (const definition of overrides ? this.#definitions(limits, key) : []) this.#check(definition, key, false);
    return { outcome: "done", key: this.#keyView(key, limits) };
  }

  key({ limits, id }: Command<"key">): Result<"key"> {
    const key = this.#state.key(id);
    return key ? { outcome: "done", key: this.#keyView(key, limits) } : noKey(id);
  }

  keys({ limits, after, limit }: Command<"keys">): Result<"keys"> {
    const items = this.#state.rows.list<Key>(under("key/", after, limit)).map(([, key]) => this.#keyView(key, limits));
    return { outcome: "done", items, next: items.length === limit ? items.at(-1)?.id : undefined };
  }

  configure({ limits, patch }: Command<"configure">): Result<"configure"> {
    const state = this.#state;
    const old = state.head.profile;
    const profile = {
      appPlan: old.appPlan,
      plan: patch.plan === undefined ? old.plan : (patch.plan ?? undefined),
      suspended: patch.suspended ?? old.suspended,
      billingDay: patch.billingDay === undefined ? old.billingDay : (patch.billingDay ?? undefined),
      billingDaySince: patch.billingDay === undefined ? old.billingDaySince : state.now,
      overrides: mergeOverrides(old.overrides, patch.overrides),
      revision: old.revision + 1,
    };
    state.change({ profile });
    // The new numbers hold from now, and not from each counter's next use.
    for (const definition of this.#definitions(limits)) {
      this.#check(definition, undefined, false);
      state.raiseAlerts(definition);
    }
    return { outcome: "done", profile };
  }

  view({ limits }: Command<"view">): Result<"view"> {
    return { outcome: "done", profile: this.#state.head.profile, meters: this.#meters(limits) };
  }

  viewOwn({ limits, caller }: Command<"viewOwn">): Result<"viewOwn"> {
    const key = authorize(this.#state, caller);
    if (key && "outcome" in key) return key;
    const meters = this.#meters(limits).concat(key ? this.#meters(limits, key) : []);
    return { outcome: "done", profile: this.#state.head.profile, meters };
  }

  reset({ limits, used, key: keyId }: Command<"reset">): Result<"reset"> {
    const state = this.#state;
    const key = keyId === undefined ? undefined : (state.key(keyId) ?? { id: keyId });
    const resets = (state.head.resets ?? 0) + 1;
    for (const definition of this.#definitions(limits, key)) {
      const amount = used[definition.name];
      if (amount === undefined) continue;
      const { counters, limit } = this.#check(definition, key, false);
      counters.reset(definition.name, limit.rule, state.now, amount, resets);
      state.change({ resets });
      state.raiseAlerts(definition, key?.id);
    }
    return { outcome: "done" };
  }

  deposit({ limits, id, name, amount }: Command<"deposit">): Result<"deposit"> {
    const state = this.#state;
    const definition = this.#definitions(limits).find((candidate) => candidate.name === name) as Definition;
    const known = findDeposit(state.rows, id);
    if (known && (known.amount !== amount || known.name !== name)) {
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
      putDeposit(state.rows, { id, name, amount, at: state.now });
      state.raiseAlerts(definition);
    }
    return { outcome: "done", repeated: known !== undefined, meter: this.#meter(definition) };
  }

  /** A key's limits, or with no key all the others. */
  #definitions(limits: Limits, key?: KeyTerms): Definition[] {
    return this.#state.definitions(limits).filter(({ per }) => (per === "key") === (key !== undefined));
  }

  #check(definition: Definition, key: KeyTerms | undefined, preview: boolean): Check {
    const state = this.#state;
    return check(state, inForce(definition, state.head.profile, key?.overrides, state.now), 0, key?.id, preview);
  }

  #joinFirst(account: string, team: string | null | undefined): RemoteStep | undefined {
    return typeof team === "string" && !this.#state.team(team) ? { outcome: "join", team, account } : undefined;
  }

  #keyView(key: Key, limits: Limits): KeyView {
    return { ...key, meters: this.#meters(limits, key) };
  }

  #meters(limits: Limits, key?: KeyTerms): LimitStatus[] {
    return this.#definitions(limits, key).map((definition) => this.#meter(definition, key));
  }

  #meter(definition: Definition, key?: KeyTerms): LimitStatus {
    const { now } = this.#state;
    const checked = this.#check(definition, key, true);
    const { counter } = checked;
    const resetsAt = counter.periodEnd ?? counter.clearsAt();
    // A block is shown beside what is left, and not in its place.
    const status = statusOf({ ...checked, over: false }, now);
    if (status.blockedUntil !== undefined) status.remaining = counter.usage().remaining;
    return resetsAt > now && resetsAt !== NEVER ? { ...status, resetsAt } : status;
  }
}

function noKey(id: string): Rejected {
  return rejected("missing", `The account has no key with the id ${JSON.stringify(id)}`);
}
