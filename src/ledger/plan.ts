import { costsMoney, type Definition, isShared } from "../limits/definition.ts";
import { type Check, check } from "./checks.ts";
import { type Admit, type Caller, type Key, objectName } from "./commands.ts";
import type { Barred } from "./decision.ts";
import { chargeOf, type LimitCharge } from "./line.ts";
import { inForce } from "./rules.ts";
import type { LedgerState } from "./state.ts";
import type { RequestRecord } from "./tickets.ts";

/** A request as it would be taken, before anything is. */
export interface AdmissionPlan {
  key?: string;
  team?: string;
  hold?: RequestRecord["hold"];
  /** The lines that this object counts. */
  checks: Check[];
  /** The lines that a team or the platform counts. */
  shares: LimitCharge[];
}

/** An account learns a team's overrides once, and is told of each change from then on. */
export interface Join {
  outcome: "join";
  object: string;
  team: string;
  account: string;
}

export function join(team: string, account: string): Join {
  return { outcome: "join", object: objectName("team", team), team, account };
}

/** The stored key, if the caller may act at all. */
export function authorize(book: LedgerState, caller: Caller): Barred | Key | undefined {
  const key = caller.key === undefined ? undefined : book.key(caller.key);
  const wrongHash = caller.sha256 !== undefined && key?.sha256 !== caller.sha256;
  if (wrongHash || key?.revoked) return { outcome: "unauthorized" };
  return book.head.profile.suspended ? { outcome: "suspended" } : key;
}

export function planAdmission(
  book: LedgerState,
  { limits, cost, caller, hold }: Omit<Admit, "op" | "id">,
): AdmissionPlan | Join | Barred {
  const key = caller && authorize(book, caller);
  if (key && "outcome" in key) return key;
  const team = caller?.sha256 === undefined ? caller?.team : key?.team;
  if (caller && caller.plan !== book.head.profile.appPlan) {
    book.change({ profile: { ...book.head.profile, appPlan: caller.plan } });
  }
  const opened = hold && { ...hold, open: true, expiresAt: book.now + hold.ttlMs };
  const plan: AdmissionPlan = { key: caller?.key, team, hold: opened, checks: [], shares: [] };
  for (const definition of book.definitions(limits, true)) {
    const { per } = definition;
    if ((per === "key" && plan.key === undefined) || (per === "team" && team === undefined)) continue;
    const nearest = per === "team" ? book.team(team as string) : key;
    if (per === "team" && !nearest) return join(team as string, (caller as Caller).account);
    const limit = inForce(definition, book.head.profile, nearest?.overrides, book.now);
    const line = chargeOf(definition, cost, hold !== undefined, book.now);
    if (!caller || !isShared(per)) plan.checks.push(check(book, limit, line, plan.key));
    else plan.shares.push({ ...line, shared: { ...limit, definition: withoutPlans(definition) } });
  }
  return plan;
}

export function linesOf({ checks, shares }: AdmissionPlan): LimitCharge[] {
  return checks.map(({ line }) => line).concat(shares);
}

export function needsTicket(plan: AdmissionPlan): boolean {
  return (
    plan.hold !== undefined || plan.shares.length > 0 || plan.checks.some(({ line }) => line.slot || costsMoney(line))
  );
}

function withoutPlans({ plans: _, ...definition }: Definition): Definition {
  return definition;
}
