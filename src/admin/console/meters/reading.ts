import type { Detail, Metered, Obstacle, RefusalView } from "../../api/views.ts";
import { type Kind, kindOf } from "../../operations/show.ts";
import { amountText, numbersText, quantityText } from "../wording.ts";

type Usage = Metered["limits"][string];

const NEARLY_FULL = 0.8;

export interface State {
  label: string;
  tone: "plain" | "warning" | "danger";
}

/** One limit's usage, as a person reads it. */
export interface Reading extends Usage, Detail {
  name: string;
  kind: Kind;
  /** What can be taken at once: a bucket's burst, a balance's deposits, and otherwise the limit. */
  capacity: number | "unlimited";
  /** Where refusals begin: the capacity, and any overage that is allowed past it. */
  ceiling: number | "unlimited";
  /** Set if it would refuse the last refused call now. */
  obstacle?: Obstacle;
  /** Whether it gave the last refusal. */
  hasRefused: boolean;
  /** For a team's limit, whether some of its members have caps of their own. */
  hasCaps?: boolean;
}

export function readingsOf({ limits, details }: Metered, last?: RefusalView): Reading[] {
  const refusal = last?.refusal;
  return Object.entries(limits).map(([name, usage]) => {
    const detail = details[name] as Detail;
    const capacity = detail.burst ?? usage.limit;
    // A bucket that refills without limit still has its burst.
    const remaining =
      usage.remaining === "unlimited" && capacity !== "unlimited"
        ? Math.max(0, capacity - usage.used)
        : usage.remaining;
    const { overage_limit: allowed = 0 } = detail;
    const ceiling = capacity === "unlimited" || allowed === "unlimited" ? "unlimited" : capacity + allowed;
    const obstacle = refusal?.obstacles.find(({ limit }) => limit?.name === name);
    const hasRefused = refusal?.limit?.name === name;
    return { name, kind: kindOf(detail), ...usage, ...detail, capacity, ceiling, remaining, obstacle, hasRefused };
  });
}

export const allowsOverage = ({ capacity, ceiling }: Reading): boolean => ceiling !== capacity;

export function stateOf(reading: Reading): State | undefined {
  const state = usageStateOf(reading);
  return reading.obstacle && state?.tone !== "danger" ? { label: "Not enough left", tone: "danger" } : state;
}

function usageStateOf(reading: Reading): State | undefined {
  const { kind, capacity, ceiling, used, held, remaining, overage, blocked_until } = reading;
  const danger = (label: string): State => ({ label, tone: "danger" });
  if (blocked_until) return danger("Blocked");
  if (capacity === "unlimited" || remaining === "unlimited") return undefined;
  const inOverage: State | undefined = overage ? { label: "In overage", tone: "plain" } : undefined;
  if (ceiling === "unlimited") return inOverage;
  if (used + held > ceiling) return danger(kind.prepaid ? "Overdrawn" : "Over the limit");
  // An account that has never paid may not need this balance, so red would suggest a cause that is not one.
  if (kind.prepaid && ceiling === 0 && !reading.obstacle) return { label: "No deposits", tone: "plain" };
  const room = allowsOverage(reading) ? ceiling - used - held : remaining;
  if (room === 0) return danger(kind.prepaid ? "No funds" : ceiling === 0 ? "Switched off" : "Used up");
  return ceiling - room >= ceiling * NEARLY_FULL ? { label: "Running low", tone: "warning" } : inOverage;
}

export function termsOf(reading: Reading): string {
  const { kind, limit, unit, period, window, allowance, deposited = 0, grants = [], resets_at } = reading;
  if (kind.prepaid) return unit === "money" ? "Prepaid funds" : `Prepaid ${unit}`;
  if (limit === "unlimited") return numbersText({ ...reading, overage: undefined }, unit);
  const counted = `${unit === "money" ? "Spend up to " : ""}${quantityText(allowance ?? limit, unit)}`;
  const terms = numbersText({ ...reading, limit: counted, overage: reading.overage_limit }, unit);
  if (deposited !== 0) {
    const amount = amountText(Math.abs(deposited), unit);
    const change = deposited > 0 ? `plus ${amount} deposited` : `less ${amount} withdrawn`;
    const endsWithPeriod = period !== "total" && grants.every(({ expires_at }) => expires_at === resets_at);
    return `${terms}, ${change}${endsWithPeriod ? " for this period" : ""}`;
  }
  if (window ?? period) return terms;
  return `${terms} ${kind.countsHolds ? "pending at once" : "at once"}`;
}

/** A line about what happens next, and when, if it happens at a known time. */
export type Prospect = [text: string, at?: string];

/** When the limit next has room, apart from when all of it is back. */
export function outlookOf(reading: Reading): Prospect[] {
  const { unit, blocked_until, room_at, obstacle } = reading;
  const lines: Prospect[] = [];
  // A period's end has its own line.
  const fitsAt = obstacle?.until === "period_ends" ? undefined : obstacle?.ends_at;
  if (fitsAt) lines.push(["The refused call fits", fitsAt]);
  else if (room_at) lines.push([unit === "requests" ? "Next call passes" : "Has room again", room_at]);
  if (blocked_until) lines.push(["Block ends", blocked_until]);
  return [...lines, resetOf(reading)];
}

function resetOf({ kind, resets_at, hold_expires_at, period, window, used }: Reading): Prospect {
  if (resets_at) return [kind.hasBurst ? "Full again" : window ? "All clear" : "Resets", resets_at];
  if (hold_expires_at) return ["First hold expires", hold_expires_at];
  if (window) return [used === 0 ? "Nothing to reset" : "Does not refill"];
  if (period) return ["Never resets"];
  if (kind.prepaid) return ["Topped up by deposits"];
  return [kind.countsHolds ? "Frees as holds close" : "Frees as work ends"];
}
