import type { Account, Key, Metered } from "../admin/views.ts";
import { columns, figure } from "./output.ts";
import type { Outcome } from "./remote.ts";

// The admin API's answers as lines for people.

export function meterLines({ limits, details }: Metered): string[] {
  const rows = Object.entries(limits).map(([name, { limit, used, held, remaining, overage = 0 }]) => {
    const { unit, window, period, burst, overage_limit, source, shadow, resets_at, blocked_until } = details[
      name
    ] as Metered["details"][string];
    const notes = [
      burst !== undefined && `burst ${figure(burst)}`,
      overage_limit && `overage ${figure(overage)} of ${figure(overage_limit)}`,
      source !== "policy" && `set by the ${source}`,
      shadow && "shadow",
      resets_at && `resets ${resets_at}`,
      blocked_until && `blocked until ${blocked_until}`,
    ];
    const per = window ?? period;
    return [name, limit, per ? `${unit}/${per}` : unit, used, held, remaining, notes.filter(Boolean).join(", ")];
  });
  return rows.length > 0 ? columns([["Limit", "Allows", "", "Used", "Held", "Left", ""], ...rows]) : ["No limits"];
}

/** A cost as `--cost` takes it. */
export function costText(cost: Record<string, number>): string {
  return Object.entries(cost)
    .map(([unit, amount]) => `${unit}=${amount}`)
    .join(" ");
}

function overrideTexts(overrides: Key["overrides"]): string[] {
  const textOf = (fields: Omit<Key["overrides"][string], "standing">): string =>
    Object.entries(fields)
      .map(([field, value]) => `${field} ${figure(value)}`)
      .join(", ");
  return Object.entries(overrides).map(
    ([name, { standing, ...fields }]) => `${name}: ${textOf(fields)}${standing ? `; then ${textOf(standing)}` : ""}`,
  );
}

export function overrideLines(overrides: Key["overrides"]): string[] {
  return overrideTexts(overrides).map((text) => `Override of ${text}`);
}

export function keyLines(keys: Key[]): string[] {
  const rows = keys.map(({ id, revoked, team, created_at, overrides }) => [
    id,
    revoked ? "revoked" : "active",
    team ?? "",
    created_at,
    overrideTexts(overrides).join("; "),
  ]);
  return columns([["Key", "State", "Team", "Made", "Overrides"], ...rows]);
}

export function showAccount(account: Account): Outcome {
  const { id, plan, suspended, billing_day, overrides, keys, keys_next } = account;
  const lines = [
    `Account ${id}: ${suspended ? "suspended" : "active"}, ${plan ? `plan ${plan}` : "no plan"}, billing day ${billing_day}`,
    ...overrideLines(overrides),
    "",
    ...meterLines(account),
    "",
    ...keyLines(keys),
    ...(keys_next === undefined ? [] : ["`esclusa keys list` has the rest."]),
  ];
  return { data: account, lines };
}
