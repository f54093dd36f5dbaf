import { Throttle } from "../../../runtime/throttle.ts";
import { MAX_PAGE_SIZE } from "../../api/inputs.ts";
import { AdminError, refuse, Throttled } from "../../error.ts";
import { listUsage } from "../../operations/history.ts";
import { addDays, type DayRange, type DayUsage, type Dimension } from "../../reports/usage.ts";
import { daysText, dayText } from "../wording.ts";
import type { Reader } from "./reader.ts";

/** Enough for 5,000 keys that are each used on every day of a month. */
const MAX_PAGES = 200;
const PAGE_EVERY_MS = 50;

/** One click can read many pages, and the object that serves them also decides the account's requests. */
const furtherPages = new Throttle({ burst: 3 * MAX_PAGES, everyMs: PAGE_EVERY_MS });

export type List<Item> = (page: { after?: string; limit: number }) => Promise<{ items: Item[]; next?: string }>;

/** A list that is too long for one answer. */
export class TooLong extends AdminError {
  constructor(advice: string) {
    super(413, `There are too many rows to read at once. ${advice}`);
  }
}

/** Yields every page of a list, or throws. `advice` says what to do about one that is too long, given its last item. */
export async function* allPages<Item>(
  { role, account }: Reader,
  list: List<Item>,
  advice: (last: Item | undefined) => string,
): AsyncGenerator<Item[]> {
  let after: string | undefined;
  for (let pages = 1; ; pages++) {
    const { items, next } = await list({ after, limit: MAX_PAGE_SIZE });
    yield items;
    if (next === undefined) return;
    if (pages === MAX_PAGES) throw new TooLong(advice(items.at(-1)));
    if (!furtherPages.take(`${role} ${account}`))
      throw new Throttled("Long lists are being asked for too quickly.", MAX_PAGES * PAGE_EVERY_MS);
    after = next;
  }
}

export function usagePages(reader: Reader, range: DayRange, by?: Dimension): AsyncGenerator<DayUsage[]> {
  if (Date.parse(range.from) > Date.parse(range.to))
    refuse(["from"], `day comes after the last day, ${dayText(range.to)}. Choose an earlier one`);
  return allPages(
    reader,
    (page) => listUsage(reader.backend, reader.who, { ...range, by, ...page }),
    (last) => `Choose fewer days${last ? `, such as ${daysText(range.from, addDays(last.day, -1))}` : ""}.`,
  );
}
