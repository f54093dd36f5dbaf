import { limitIn, type SavedCounterSet } from "../counters/counter-set.ts";
import type { LedgerState } from "../ledger/state.ts";
import { DAY_MS, dayOf } from "../limits/calendar.ts";
import { allStoredNames, type Cost, type Definition } from "../limits/definition.ts";
import { isBilled, KINDS } from "../limits/kinds.ts";
import type { SavedQuota } from "../limits/quota.ts";
import { type LimitType, NEVER } from "../limits/rule.ts";
import { type Rows, under } from "../store/rows.ts";
import type { Cell } from "./cells.ts";
import { KEPT_DAYS } from "./days.ts";

// Format 1 kept no history, so an account's history opens with what its limits had counted. Format 1 did not always
// store a limit's unit either. So the figures are kept by limit, and become costs when a command brings the policy.

const OPENINGS = "opening/";

interface Opening {
  key?: string;
  name: string;
  type: LimitType;
  unit?: string;
  used: number;
  /** When its period began, and the last instant at which it can have counted anything. */
  start: number;
  last: number;
}

/** Keeps the totals of these counters, which are by key. `part` names the row, and `since` is format 1's last write. */
export function keepOpenings(
  { rows, agenda, history }: LedgerState,
  part: string,
  counterSets: (readonly [key: string | undefined, saved: SavedCounterSet])[],
  since: number,
): void {
  const openings = counterSets.flatMap(([key, { counters }]) =>
    counters.flatMap(([id, { type, unit, period }, state]): Opening[] => {
      const { used, opened = 0, end = NEVER } = state as SavedQuota;
      const [name, start] = [limitIn(id), period === "total" ? 0 : opened];
      return isBilled(type) && used > 0 ? [{ key, name, type, unit, used, start, last: Math.min(since, end - 1) }] : [];
    }),
  );
  if (!history || openings.length === 0) return;
  const until = since + (KEPT_DAYS + 1) * DAY_MS;
  rows.put(OPENINGS + part, { openings, until });
  agenda.add("expiry", until, OPENINGS + part);
}

/** The opening figures as cells. A unit that the account's own limits count is not taken from its keys' too. */
export function openingCells(rows: Rows, definitions: Definition[]): Cell[] {
  const units = new Map(
    definitions.flatMap((definition) => allStoredNames(definition).map((name) => [name, definition.unit])),
  );
  const all = rows
    .list<{ openings: Opening[] }>(under(OPENINGS))
    .flatMap(([, { openings }]) => openings)
    .map((opening) => ({ ...opening, unit: opening.unit ?? units.get(opening.name) ?? KINDS[opening.type].unit }));
  const own = new Set(all.filter(({ key }) => key === undefined).map(({ unit }) => unit));
  const counted = all.filter(({ key, unit }) => key === undefined || !own.has(unit));
  return [...Map.groupBy(counted, ({ key, unit }) => `${unit} ${key ?? ""}`).values()].flatMap(nested);
}

/** Limits in one unit count the same requests. What a longer period has beyond a shorter one goes before that began. */
function nested(openings: (Opening & { unit: string })[]): Cell[] {
  let [counted, before] = [0, NEVER];
  return openings
    .toSorted((a, b) => b.start - a.start || b.used - a.used)
    .flatMap(({ key = null, unit, used, start, last }): Cell[] => {
      const cost: Cost = { [unit]: used - counted };
      const day = dayOf(Math.max(start, Math.min(last, before)));
      if (used <= counted) return [];
      [counted, before] = [used, Math.min(before, start - 1)];
      return [{ day, key, route: null, admitted: 0, refused: 0, cost }];
    });
}
