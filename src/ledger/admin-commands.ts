import type { Definition, Limits } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { Tally } from "../limits/tally.ts";
import type { AddKey, ChangeKey, Command, Key, KeyView, Rejected, Result } from "./commands.ts";
import { authorize } from "./plan.ts";
import { under } from "./rows.ts";
import { inForce, mergeOverrides } from "./rules.ts";
import type { LedgerState } from "./state.ts";

type KeyTerms = Pick<Key, "id"> & Partial<Key>;

/** What an operator does to an object: keys, plan, overrides, usage and funds. */
export class AdminCommands {
  readonly #book: LedgerState;

  constructor(book: LedgerState) {
    this.#book = book;
  }

  addKey({ key: sent, limits, first: opening }: AddKey): Result<"addKey"> {
    const book = this.#book;
    const known = book.key(sent.id);
    if (known?.sha256 === sent.sha256) return { outcome: "done", key: known, created: false, first: false };
    if (known) return rejected("conflict", `The account has another key with the id ${JSON.stringify(sent.id)}`);
    const first = book.rows.list(under("key/", undefined, 1)).length === 0;
    const key: Key = { ...sent, createdAt: book.now };
    book.putKey(key);
    if (first && opening) {
      this.configure({ op: "configure", limits, patch: opening });
      this.reset({ op: "reset", limits, used: opening.used ?? {} });
    }
    return { outcome: "done", key, created: true, first };
  }

  changeKey({ id, limits, team, overrides, revoked }: ChangeKey): Result<"changeKey"> {
    const known = this.#book.key(id);
    if (!known) return noKey(id);
    const key: Key = {
      ...known,
      team: team === undefined ? known.team : (team ?? undefined),
      overrides: mergeOverrides(known.overrides, overrides),
      revoked: known.revoked || revoked,
    };
    this.#book.putKey(key);
    return { outcome: "done", key: this.#keyView(key, limits) };
  }

  key({ limits, id }: Command<"key">): Result<"key"> {
    const key = this.#book.key(id);
    return key ? { outcome: "done", key: this.#keyView(key, limits) } : noKey(id);
  }

  keys({ limits, after, limit }: Command<"keys">): Result<"keys"> {
    const items = this.#book.rows.list<Key>(under("key/", after, limit)).map(([, key]) => this.#keyView(key, limits));
    return { outcome: "done", items, next: items.length === limit ? items.at(-1)?.id : undefined };
  }

  configure({ limits, patch }: Command<"configure">): Result<"configure"> {
    const book = this.#book;
    const old = book.head.profile;
    const profile = {
      appPlan: old.appPlan,
      plan: patch.plan === undefined ? old.plan : (patch.plan ?? undefined),
      suspended: patch.suspended ?? old.suspended,
      billingDay: patch.billingDay === undefined ? old.billingDay : (patch.billingDay ?? undefined),
      overrides: mergeOverrides(old.overrides, patch.overrides),
      revision: old.revision + 1,
    };
    book.change({ profile });
    // Reading the counters makes the new numbers hold from now, and not from their next use.
    this.#meters(limits);
    return { outcome: "done", profile };
  }

  view({ limits }: Command<"view">): Result<"view"> {
    return { outcome: "done", profile: this.#book.head.profile, meters: this.#meters(limits) };
  }

  viewOwn({ limits, caller }: Command<"viewOwn">): Result<"viewOwn"> {
    const key = authorize(this.#book, caller);
    if (key && "outcome" in key) return key;
    const meters = this.#meters(limits).concat(key ? this.#meters(limits, key) : []);
    return { outcome: "done", profile: this.#book.head.profile, meters };
  }

  reset({ limits, used, key: keyId }: Command<"reset">): Result<"reset"> {
    const book = this.#book;
    const key = keyId === undefined ? undefined : (book.key(keyId) ?? { id: keyId });
    for (const definition of this.#definitions(limits, key)) {
      const amount = used[definition.name];
      if (amount === undefined) continue;
      const { scope, counter } = this.#open(definition, key);
      counter.reset(amount);
      if (definition.penalty) scope.penalty(definition.name).reset();
      scope.changed = true;
    }
    return { outcome: "done" };
  }

  deposit({ limits, id, name, amount }: Command<"deposit">): Result<"deposit"> {
    const book = this.#book;
    const definition = this.#definitions(limits).find((candidate) => candidate.name === name) as Definition;
    const known = book.rows.get<{ name: string; amount: number }>(`deposit/${id}`);
    if (known && (known.amount !== amount || known.name !== name)) {
      return rejected(
        "conflict",
        `Deposit ${JSON.stringify(id)} was made already, with ${known.amount} to ${known.name}`,
      );
    }
    if (!known) {
      const { counter } = this.#open(definition);
      if (!(counter instanceof Tally && counter.deposit(amount))) {
        return rejected("invalid", `The deposits to ${name} would add up to more than can be counted exactly`);
      }
      book.rows.put(`deposit/${id}`, { name, amount, at: book.now });
    }
    return { outcome: "done", repeated: known !== undefined, meter: this.#meter(definition) };
  }

  /** A key's limits, or with no key all the others. */
  #definitions(limits: Limits, key?: KeyTerms): Definition[] {
    return this.#book.definitions(limits, false).filter(({ per }) => (per === "key") === (key !== undefined));
  }

  #open(definition: Definition, key?: KeyTerms) {
    const book = this.#book;
    const limit = inForce(definition, book.head.profile, key?.overrides, book.now);
    const scope = book.scope(key?.id);
    return { limit, scope, counter: scope.counter(definition.name, limit.rule, book.now) };
  }

  #keyView(key: Key, limits: Limits): KeyView {
    return { ...key, meters: this.#meters(limits, key) };
  }

  #meters(limits: Limits, key?: KeyTerms): LimitStatus[] {
    return this.#definitions(limits, key).map((definition) => this.#meter(definition, key));
  }

  #meter(definition: Definition, key?: KeyTerms): LimitStatus {
    const { now } = this.#book;
    const { name, type, per, unit, period, shadow, penalty } = definition;
    const { limit, scope, counter } = this.#open(definition, key);
    const { windowMs, burst } = limit.rule;
    const meter: LimitStatus = {
      name,
      type,
      per,
      unit,
      period,
      shadow,
      source: limit.source,
      windowMs,
      burst,
      cost: 0,
      waitMs: 0,
      ...counter.usage(),
    };
    const resetsAt = isRate(type) ? counter.clearsAt() : (counter as Tally).periodEnd;
    if (resetsAt > now && resetsAt !== NEVER) meter.resetsAt = resetsAt;
    const blockMs = penalty ? scope.penalty(name).waitMs(now) : 0;
    if (blockMs > 0) meter.blockedUntil = now + blockMs;
    return meter;
  }
}

function rejected(reason: Rejected["reason"], message: string): Rejected {
  return { outcome: "rejected", reason, message };
}

function noKey(id: string): Rejected {
  return rejected("missing", `The account has no key with the id ${JSON.stringify(id)}`);
}
