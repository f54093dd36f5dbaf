import { costsMoney, type Definition, isShared } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { Book } from "./book.ts";
import {
  type Check,
  check,
  isFinal,
  noteRefusal,
  refusal,
  refuses,
  repeatedRefusal,
  standing,
  take,
} from "./checks.ts";
import { type Admit, type Caller, type Key, objectName, type Reserve } from "./commands.ts";
import { type Barred, type Decision, type Refused, type Standing, unavailable } from "./decision.ts";
import { type Line, lineOf } from "./line.ts";
import { LATE_MS, type Outbox, WITHDRAWN } from "./outbox.ts";
import type { Taken } from "./recent.ts";
import { inForce, isEnforced } from "./rules.ts";
import { keepUntil, sharedObject, type Ticket, type Tickets } from "./tickets.ts";

export interface Reservation {
  object: string;
  command: Reserve;
}

/** What has to happen outside this object before a command can be answered. */
export type Detour =
  | { outcome: "join"; object: string; team: string; account: string }
  | { outcome: "reserve"; reservations: Reservation[] }
  | { outcome: "wait" };

/** A request's lines: those that this object counts, and its shares in others. */
interface Draft {
  key?: string;
  team?: string;
  checks: Check[];
  shares: Line[];
}

/** An account learns a team's overrides once, and is told of each change from then on. */
export function join(team: string, account: string): Extract<Detour, { outcome: "join" }> {
  return { outcome: "join", object: objectName("team", team), team, account };
}

/** The stored key, if the caller may act at all. */
export function authorize(book: Book, caller: Caller): Barred | Key | undefined {
  const key = caller.key === undefined ? undefined : book.key(caller.key);
  if (key?.revoked || (caller.sha256 !== undefined && key?.sha256 !== caller.sha256))
    return { outcome: "unauthorized" };
  return book.head.profile.suspended ? { outcome: "suspended" } : key;
}

/** Decides requests: every limit at once, all or nothing. */
export class Admission {
  readonly #book: Book;
  readonly #tickets: Tickets;
  readonly #outbox: Outbox;
  /** The requests that passed here and are waiting for shared objects. */
  readonly #reserving = new Map<string, { draft: Draft; reservations: Reservation[] }>();

  constructor(book: Book, tickets: Tickets, outbox: Outbox) {
    this.#book = book;
    this.#tickets = tickets;
    this.#outbox = outbox;
  }

  isReserving(id: string): boolean {
    return this.#reserving.has(id);
  }

  admit(command: Admit): Decision | Detour {
    if (this.#reserving.has(command.id)) return { outcome: "wait" };
    const draft = this.#draft(command);
    if ("outcome" in draft) return draft;
    const repeated = this.#repeat(command, draft);
    if (repeated) return repeated;
    if (draft.checks.some(refuses)) return this.#refuse(command, draft, []);
    if (!draft.shares.some((line) => line.shared && isEnforced(line.shared))) return this.#take(command, draft, [], []);
    return this.#reserve(command, draft);
  }

  /** Decides again, now that the shared objects have answered. They are asked in order, up to a refusal. */
  conclude(command: Admit, answers: Decision[]): Decision {
    const waiting = this.#reserving.get(command.id);
    if (!waiting) return unavailable("the object restarted during a reservation");
    this.#reserving.delete(command.id);
    const theirs = answers.flatMap((answer) => ("limits" in answer ? answer.limits : []));
    const objects = waiting.reservations.map(({ object }) => object);
    const decision = this.#decideAgain(command, waiting.draft.shares, answers, theirs, objects);
    if (decision.outcome === "admitted") return decision;
    for (const [index, { object, command: reserve }] of waiting.reservations.entries()) {
      const answer = answers[index];
      if (answer === undefined || answer.outcome === "refused") this.#outbox.drop(object, command.id);
      else this.#oweCancel(command, object, reserve, answer.outcome === "admitted");
    }
    return decision;
  }

  #decideAgain(command: Admit, shares: Line[], answers: Decision[], theirs: Standing[], objects: string[]): Decision {
    const draft = this.#draft(command);
    if ("outcome" in draft) {
      return draft.outcome === "join" ? unavailable("the key changed team") : draft;
    }
    const cancelled = this.#repeat(command, draft);
    if (cancelled) return cancelled;
    const last = answers.at(-1) as Decision;
    if (last.outcome === "refused" || draft.checks.some(refuses)) return this.#refuse(command, draft, theirs);
    if (last.outcome !== "admitted") return last;
    if (shares.some((line, index) => line.name !== draft.shares[index]?.name) || !this.#sameTeam(draft, objects)) {
      return unavailable("the key changed team");
    }
    return this.#take(command, draft, theirs, objects);
  }

  #sameTeam({ shares, team }: Draft, objects: string[]): boolean {
    return objects.every((object) => shares.some((line) => sharedObject(line, team) === object));
  }

  #draft({ limits, cost, caller, hold }: Admit): Draft | Extract<Detour, { outcome: "join" }> | Decision {
    const book = this.#book;
    const key = caller && authorize(book, caller);
    if (key && "outcome" in key) return key;
    const team = caller?.sha256 === undefined ? caller?.team : key?.team;
    if (caller && caller.plan !== book.head.profile.appPlan) {
      book.change({ profile: { ...book.head.profile, appPlan: caller.plan } });
    }
    const draft: Draft = { key: caller?.key, team, checks: [], shares: [] };
    for (const definition of book.definitions(limits, true)) {
      const { per } = definition;
      if ((per === "key" && draft.key === undefined) || (per === "team" && team === undefined)) continue;
      const nearest = per === "team" ? book.team(team as string) : key;
      if (per === "team" && !nearest) return join(team as string, (caller as Caller).account);
      const limit = inForce(definition, book.head.profile, nearest?.overrides, book.now);
      const line = lineOf(definition, cost, hold !== undefined, book.now);
      if (caller && isShared(per))
        draft.shares.push({ ...line, shared: { ...limit, definition: withoutPlans(definition) } });
      else draft.checks.push(check(book, limit, line, draft.key));
    }
    return draft;
  }

  #repeat(command: Admit, { checks, shares }: Draft): Decision | undefined {
    const book = this.#book;
    const receipt = book.recent.get(command.id);
    if (!receipt) {
      // A flood can push a receipt out early. A second ticket under one id would leak the first.
      const ticketed = needsTicket(command, shares.concat(checks.map(({ line }) => line)));
      return ticketed && this.#tickets.get(command.id) ? unavailable("the request was admitted already") : undefined;
    }
    const [, at, fate] = receipt;
    if (fate === null) return unavailable("the request was cancelled");
    if (typeof fate === "string") return repeatedRefusal(book, checks, fate) ?? this.#refusedElsewhere();
    const missed = (name: string): boolean => !fate.some((taken) => taken[0] === name);
    const limits = checks.map((checked) => standing(book, { ...checked, over: missed(checked.line.name) }));
    return { outcome: "admitted", at, limits };
  }

  #refusedElsewhere(): Decision {
    return { outcome: "unavailable", cause: "a shared limit has refused this request already", overloaded: true };
  }

  #refuse({ id }: Admit, { checks }: Draft, theirs: Standing[]): Refused {
    const book = this.#book;
    const recorded = checks.map((checked) => noteRefusal(book, checked)).includes(true);
    const decision = refusal(checks.map((checked) => standing(book, checked)).concat(theirs));
    if (recorded) book.remember(id, decision.by);
    else if (theirs.length === 0 && checks.every(({ penalty }) => !penalty)) {
      // Only a wait that no refund can shorten is certain.
      const by = checks.find(({ line }) => line.name === decision.by) as Check;
      const waitMs = by.counter.waitMs(by.line.amount);
      if (isFinal(by) && waitMs !== NEVER) decision.certainMs = waitMs;
    }
    return decision;
  }

  #reserve(command: Admit, draft: Draft): Decision | Detour {
    // Requests ahead of this one may use up an own limit. Reserving for it now could then deny
    // another account room that is about to be given back.
    const ahead = [...this.#reserving.values()].flatMap((other) => other.draft.checks);
    const crowded = draft.checks.some(({ counter, line, limit }) => {
      const amount = ahead.reduce((sum, other) => sum + (other.counter === counter ? other.line.amount : 0), 0);
      return amount > 0 && !limit.definition.shadow && counter.waitMs(amount + line.amount) > 0;
    });
    if (crowded) return { outcome: "wait" };

    const until = this.#keepUntil(command, [...draft.checks.map(({ line }) => line), ...draft.shares]) + LATE_MS;
    const reservations = (["team", "platform"] as const).flatMap((per): Reservation[] => {
      const lines = draft.shares.filter((line) => line.per === per);
      if (!lines.some((line) => line.shared && isEnforced(line.shared))) return [];
      const object = sharedObject(lines[0] as Line, draft.team) as string;
      return [{ object, command: { op: "reserve", id: command.id, lines, keepUntil: until } }];
    });
    if (reservations.some(({ object }) => this.#outbox.has(object, command.id))) {
      return unavailable("an earlier reservation for this request is being cancelled");
    }
    // Each cancel is stored before its reservation leaves, and dropped on admission: a crash leaks nothing.
    for (const { object, command: reserve } of reservations) this.#oweCancel(command, object, reserve, false);
    this.#reserving.set(command.id, { draft, reservations });
    return { outcome: "reserve", reservations };
  }

  #oweCancel({ id }: Admit, object: string, { keepUntil }: Reserve, urgent: boolean): void {
    this.#outbox.put(
      object,
      { op: "mirror", id, version: WITHDRAWN, at: this.#book.now, lines: [], keepUntil },
      urgent,
    );
  }

  #take(command: Admit, { key, team, checks, shares }: Draft, theirs: Standing[], reserved: string[]): Decision {
    const book = this.#book;
    const { id, caller, limits } = command;
    const own = take(book, checks);
    const lines = own.concat(shares);
    if (needsTicket(command, lines)) {
      const ticket: Ticket = {
        id,
        at: book.now,
        about: shares.some(({ shared }) => shared?.definition.shadow)
          ? { account: caller?.account, key, route: limits.route, policy_version: limits.version }
          : undefined,
        key,
        team,
        lines,
        version: WITHDRAWN + 1,
        step: 0,
        keepUntil: this.#keepUntil(command, lines),
        hold: this.#hold(command),
      };
      this.#tickets.open(ticket, reserved);
    }
    const taken = own.map(
      ({ name, type, amount, per }): Taken => (per === "key" ? [name, type, amount, key] : [name, type, amount]),
    );
    const stored = book.rows.changed || checks.some(({ scope }) => scope.changed);
    book.recent.add([id, book.now, taken], stored);
    return {
      outcome: "admitted",
      at: book.now,
      limits: checks.map((checked) => standing(book, checked)).concat(theirs),
    };
  }

  #hold({ hold }: Admit): Ticket["hold"] {
    return hold && { ...hold, open: true, expiresAt: this.#book.now + hold.ttlMs };
  }

  #keepUntil(command: Admit, lines: Line[]): number {
    return keepUntil(lines, this.#hold(command), this.#book.now);
  }
}

function needsTicket({ hold }: Admit, lines: Line[]): boolean {
  return hold !== undefined || lines.some((line) => line.slot || line.shared || costsMoney(line));
}

function withoutPlans({ plans: _, ...definition }: Definition): Definition {
  return definition;
}
