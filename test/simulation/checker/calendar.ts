const DAY_MS = 86_400_000;

export const dayOf = (at) => Math.floor(at / DAY_MS);

/** When the period that has this instant ends. A limit with no period, or a `total` one, has one that never does. */
export function periodEnd(at, period, billingDay = 1) {
  if (period === "hour") return new Date(at).setUTCMinutes(60, 0, 0);
  if (period === "week") return (dayOf(at) + ((8 - new Date(at).getUTCDay()) % 7 || 7)) * DAY_MS;
  if (period === "day") return (dayOf(at) + 1) * DAY_MS;
  if (period !== "month") return Infinity;
  const date = new Date(at);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  const startOf = (index) => Math.min(Date.UTC(year, index, billingDay), Date.UTC(year, index + 1, 0));
  return at < startOf(month) ? startOf(month) : startOf(month + 1);
}
