import { type Kind, kindOf, type Metered } from "../admin/views.ts";
import { amountText, numbersText, waitText } from "./wording.ts";

type Usage = Metered["limits"][string];
type Detail = Metered["details"][string];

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
}

export function readingsOf({ limits, details }: Metered): Reading[] {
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
    return { name, kind: kindOf(detail), ...usage, ...detail, capacity, ceiling, remaining };
  });
}

export const allowsOverage = ({ capacity, ceiling }: Reading): boolean => ceiling !== capacity;

export function stateOf(reading: Reading): State | undefined {
  const { kind, capacity, ceiling, used, held, remaining, overage, blocked_until } = reading;
  const danger = (label: string): State => ({ label, tone: "danger" });
  if (blocked_until) return danger("Blocked");
  if (capacity === "unlimited" || remaining === "unlimited") return undefined;
  const inOverage: State | undefined = overage ? { label: "In overage", tone: "plain" } : undefined;
  if (ceiling === "unlimited") return inOverage;
  if (used + held > ceiling) return danger(kind.prepaid ? "Overdrawn" : "Over the limit");
  const room = allowsOverage(reading) ? ceiling - used - held : remaining;
  if (room === 0) return danger(kind.prepaid ? "No funds" : ceiling === 0 ? "Switched off" : "Used up");
  return ceiling - room >= ceiling * NEARLY_FULL ? { label: "Running low", tone: "warning" } : inOverage;
}

export function termsOf(reading: Reading): string {
  const { kind, limit, unit, period, window } = reading;
  if (kind.prepaid) return unit === "money" ? "Prepaid funds" : `Prepaid ${unit}`;
  if (limit === "unlimited") return numbersText({ ...reading, overage: undefined }, unit);
  const amount = amountText(limit, unit);
  const counted = unit === "money" ? `Spend up to ${amount}` : unit === "bytes" ? amount : `${amount} ${unit}`;
  const terms = numbersText({ ...reading, limit: counted, overage: reading.overage_limit }, unit);
  if (window ?? period) return terms;
  return `${terms} ${kind.countsHolds ? "pending at once" : "at once"}`;
}

/** When the limit has room again. */
export function resetOf({ kind, resets_at, blocked_until, period, window, used }: Reading): string {
  if (blocked_until) return `Block ends ${waitText(blocked_until)}`;
  if (resets_at) return `${kind.hasBurst ? "Full again" : "Resets"} ${waitText(resets_at)}`;
  if (window) return used === 0 ? "Nothing to reset" : "Does not refill";
  if (period) return "Never resets";
  if (kind.prepaid) return "Topped up by deposits";
  return kind.countsHolds ? "Frees as holds close" : "Frees as work ends";
}
