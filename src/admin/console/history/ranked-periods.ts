import type { Policy } from "../../../policy/policy.ts";
import type { Periods } from "../../api/views.ts";
import { listPeriods } from "../../operations/history.ts";
import { allPages, type List } from "./all-pages.ts";
import type { Reader } from "./reader.ts";

export type Period = Periods["items"][number];

/** How many periods are read and ranked together. */
const MOST_RANKED = 20_000;
const LONGEST_FIRST = ["total", "month", "week", "day", "hour"];

/** The periods from the cursor `from` on, with those that bill first. `next` leads to older ones that were not read. */
export async function rankedPeriods(reader: Reader, from: string | undefined): Promise<Periods> {
  const read: Periods = { items: [] };
  const list: List<Period> = async ({ after = from, limit }) => {
    const page = await listPeriods(reader.backend, reader.who, { after, limit });
    read.next = page.next;
    return page;
  };
  for await (const items of allPages(reader, list, () => "Download the periods through the API.")) {
    read.items.push(...items);
    if (read.items.length >= MOST_RANKED) break;
  }
  const { policy } = reader.backend;
  // The sort is stable, so the newest stay first among equals.
  read.items.sort((a, b) => groupOf(a) - groupOf(b) || shortness(policy, a) - shortness(policy, b));
  return read;
}

/** An account's own limits bill, as does any overage. The rest are caps on keys, or only count. */
function groupOf({ key, included, overage, shadow }: Period): number {
  if (shadow) return 4;
  return overage > 0 ? 0 : (key === undefined ? 0 : 2) + (included === "unlimited" ? 1 : 0);
}

function shortness({ limits }: Policy, { limit }: Period): number {
  return LONGEST_FIRST.indexOf(limits.get(limit)?.definition.period ?? "hour");
}
