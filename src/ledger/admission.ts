import { awaitsStatus } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type Check, isFinal, refuse, refuses, repeatedRefusal, standing, take } from "./checks.ts";
import type { Admit } from "./commands.ts";
import { type Decision, overloaded, type Refused, unavailable } from "./decision.ts";
import { isEnforcedShare } from "./line.ts";
import { WITHDRAWN } from "./outbox.ts";
import { type AdmissionPlan, type Join, needsTicket, planAdmission } from "./plan.ts";
import type { Taken } from "./recent.ts";
import type { Reservations, Reserving, Waiting } from "./reservations.ts";
import type { LedgerState } from "./state.ts";
import { keepUntil, type RequestRecord, type RequestRecords } from "./tickets.ts";

/** What has to happen outside this object before a command can be answered. */
export type RemoteStep = Join | Reserving | Waiting;

/** Decides requests: every limit at once, all or nothing. */
export class Admission {
  readonly #book: LedgerState;
  readonly #tickets: RequestRecords;
  readonly #reservations: Reservations;

  constructor(book: LedgerState, tickets: RequestRecords, reservations: Reservations) {
    this.#book = book;
    this.#tickets = tickets;
    this.#reservations = reservations;
  }

  admit(command: Admit): Decision | RemoteStep {
    if (this.#reservations.has(command.id)) return { outcome: "wait" };
    const plan = planAdmission(this.#book, command);
    if ("outcome" in plan) return plan;
    const repeated = this.#repeat(command, plan);
    if (repeated) return repeated;
    if (plan.checks.some(refuses)) return this.#refuse(command, plan, []);
    if (plan.shares.some(isEnforcedShare)) return this.#reservations.begin(command.id, plan);
    return this.#take(command, plan, [], []);
  }

  check(command: Admit): Decision | RemoteStep {
    const plan = planAdmission(this.#book, command);
    if ("outcome" in plan) return plan;
    const limits = plan.checks.map((checked) => standing(this.#book, checked));
    const by = plan.checks.find(refuses);
    return by
      ? (repeatedRefusal(this.#book, plan.checks, by.line.name) as Refused)
      : { outcome: "admitted", at: this.#book.now, limits };
  }

  /** Decides again, now that the shared objects have answered. */
  conclude(command: Admit, answers: Decision[]): Decision {
    return this.#reservations.end(command.id, answers, (before, objects) => {
      const plan = planAdmission(this.#book, command);
      if ("outcome" in plan && plan.outcome !== "join") return plan;
      if ("outcome" in plan || plan.team !== before.team) return unavailable("the key changed team");
      const cancelled = this.#repeat(command, plan);
      if (cancelled) return cancelled;
      const theirs = answers.flatMap((answer) => ("limits" in answer ? answer.limits : []));
      const last = answers.at(-1) as Decision;
      if (last.outcome === "refused" || plan.checks.some(refuses)) return this.#refuse(command, plan, theirs);
      return last.outcome === "admitted" ? this.#take(command, plan, theirs, objects) : last;
    });
  }

  #repeat({ id }: Admit, plan: AdmissionPlan): Decision | undefined {
    const book = this.#book;
    const receipt = book.recent.get(id);
    if (!receipt) {
      // A flood can push a receipt out early. A second ticket under one id would leak the first.
      return needsTicket(plan) && this.#tickets.get(id) ? unavailable("the request was admitted already") : undefined;
    }
    const [, at, fate] = receipt;
    if (fate === null) return unavailable("the request was cancelled");
    if (typeof fate === "string") {
      return repeatedRefusal(book, plan.checks, fate) ?? overloaded("a shared limit has refused this request already");
    }
    const missed = (name: string): boolean => !fate.some((taken) => taken[0] === name);
    const limits = plan.checks.map((checked) => standing(book, { ...checked, over: missed(checked.line.name) }));
    return { outcome: "admitted", at, limits };
  }

  #refuse({ id }: Admit, { checks }: AdmissionPlan, theirs: LimitStatus[]): Refused {
    const { decision, recorded } = refuse(this.#book, checks, theirs);
    if (recorded) this.#book.remember(id, decision.by);
    else if (theirs.length === 0 && checks.every(({ penalty }) => !penalty)) {
      // Only a wait that no refund can shorten is certain.
      const by = checks.find(({ line }) => line.name === decision.by) as Check;
      const waitMs = by.counter.waitMs(by.line.amount);
      if (isFinal(by) && waitMs !== NEVER) decision.certainMs = waitMs;
    }
    return decision;
  }

  #take({ id, caller, limits }: Admit, plan: AdmissionPlan, theirs: LimitStatus[], reserved: string[]): Decision {
    const book = this.#book;
    const { key, team, hold, checks, shares } = plan;
    const own = take(book, checks);
    for (const { limit, penalty } of checks) if (awaitsStatus(limit.definition)) penalty?.expect(book.now);
    if (needsTicket(plan)) {
      const lines = own.concat(shares);
      const ticket: RequestRecord = {
        id,
        at: book.now,
        key,
        team,
        lines,
        hold,
        version: WITHDRAWN + 1,
        step: 0,
        keepUntil: keepUntil(lines, hold, book.now),
      };
      if (shares.some(({ shared }) => shared?.definition.shadow)) {
        ticket.about = { account: caller?.account, key, route: limits.route, policy_version: limits.version };
      }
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
}
