import { costsMoney, type Definition, isShared } from "../limits/definition.ts";
import type { Book } from "./book.ts";
import { type Check, check } from "./checks.ts";
import { type Admit, type Caller, type Key, objectName } from "./commands.ts";
import type { Barred } from "./decision.ts";
import { type Line, lineOf } from "./line.ts";
import { inForce } from "./rules.ts";
import type { Ticket } from "./tickets.ts";

/** A request as it would be taken, before anything is. */
export interface Draft {
  key?: string;
  team?: string;
  hold?: Ticket["hold"];
  /** The lines that this object counts. */
  checks: Check[];
  /** The lines that a team or the platform counts. */
  shares: Line[];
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
export function authorize(book: Book, caller: Caller): Barred | Key | undefined {
  const key = caller.key === undefined ? undefined : book.key(caller.key);
  const wrongHash = caller.sha256 !== undefined && key?.sha256 !== caller.sha256;
  if (wrongHash || key?.revoked) return { outcome: "unauthorized" };
  return book.head.profile.suspended ? { outcome: "suspended" } : key;
}

export function draftOf(book: Book, { limits, cost, caller, hold }: Omit<Admit, "op" | "id">): Draft | Join | Barred {
  const key = caller && authorize(book, caller);
  if (key && "outcome" in key) return key;
  const team = caller?.sha256 === undefined ? caller?.team : key?.team;
  if (caller && caller.plan !== book.head.profile.appPlan) {
    book.change({ profile: { ...book.head.profile, appPlan: caller.plan } });
  }
  const opened = hold && { ...hold, open: true, expiresAt: book.now + hold.ttlMs };
  const draft: Draft = { key: caller?.key, team, hold: opened, checks: [], shares: [] };
  for (const definition of book.definitions(limits, true)) {
    const { per } = definition;
    if ((per === "key" && draft.key === undefined) || (per === "team" && team === undefined)) continue;
    const nearest = per === "team" ? book.team(team as string) : key;
    if (per === "team" && !nearest) return join(team as string, (caller as Caller).account);
    const limit = inForce(definition, book.head.profile, nearest?.overrides, book.now);
    const line = lineOf(definition, cost, hold !== undefined, book.now);
    if (!caller || !isShared(per)) draft.checks.push(check(book, limit, line, draft.key));
    else draft.shares.push({ ...line, shared: { ...limit, definition: withoutPlans(definition) } });
  }
  return draft;
}

export function linesOf({ checks, shares }: Draft): Line[] {
  return checks.map(({ line }) => line).concat(shares);
}

export function needsTicket(draft: Draft): boolean {
  return (
    draft.hold !== undefined ||
    draft.shares.length > 0 ||
    draft.checks.some(({ line }) => line.slot || costsMoney(line))
  );
}

function withoutPlans({ plans: _, ...definition }: Definition): Definition {
  return definition;
}
