import type { Account, Detail, Key, Metered, Overrides } from "../admin/views.ts";
import { figure } from "../table/figures.ts";
import { columns } from "./output.ts";
import type { Outcome } from "./remote.ts";

// The admin API's answers as lines for people.

export function meterLines({ limits, details }: Metered): string[] {
  const rows = Object.entries(limits).map(([name, { limit, used, held, remaining, overage = 0 }]) => {
    const { unit, window, period, burst, overage_limit, source, shadow, resets_at, blocked_until } = details[
      name
    ] as Detail;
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

function overrideTexts(overrides: Overrides): string[] {
  const textOf = (fields: Omit<Overrides[string], "standing">): string =>
    Object.entries(fields)
      .map(([field, value]) => `${field} ${figure(value)}`)
      .join(", ");
  return Object.entries(overrides).map(
    ([name, { standing, ...fields }]) => `${name}: ${textOf(fields)}${standing ? `; then ${textOf(standing)}` : ""}`,
  );
}

export function overrideLines(overrides: Overrides): string[] {
  return overrideTexts(overrides).map((text) => `Override of ${text}`);
}

export function scopesText(scopes: Key["scopes"]): string {
  return scopes === null ? "all" : scopes.join(",") || "none";
}

/** A column that no key has a value in is left out, so that the lines fit a terminal. */
export function keyLines(keys: Key[]): string[] {
  const header = ["Key", "Name", "State", "Scopes", "Team", "Made", "Expires", "Grace until", "Last used", "Overrides"];
  const rows = keys.map((key) => [
    key.id,
    key.name ?? "",
    key.revoked ? "revoked" : key.expired ? "expired" : "active",
    scopesText(key.scopes),
    key.team ?? "",
    key.created_at,
    key.expires_at ?? "",
    key.grace_until ?? "",
    key.last_used_at ?? "",
    overrideTexts(key.overrides).join("; "),
  ]);
  const isUsed = header.map((_, index) => rows.some((row) => row[index]));
  return keys.length > 0 ? columns([header, ...rows].map((row) => row.filter((_, at) => isUsed[at]))) : ["No keys"];
}

/** What an account or a team has stored in limits that have left the policy. */
export function orphanLines({ orphaned }: Pick<Account, "orphaned">): string[] {
  if (!orphaned) return [];
  const rows = orphaned.map(({ name, type, unit = "", deposited, used, held }) => [
    name,
    type,
    unit,
    deposited,
    used,
    held,
  ]);
  return [
    "",
    ...columns([["Orphaned", "Type", "Unit", "Deposited", "Used", "Held"], ...rows]),
    `No limit counts these now. A limit of the same type and unit gets them back with was = "${orphaned[0]?.name}".`,
  ];
}

export function moreLines(more: boolean, count: number): string[] {
  return more ? [`There are more than these ${figure(count)}; --count lists more.`] : [];
}

function planText({ plan, plan_until, next_plan }: Account): string {
  const named = (name?: string | null): string => (name ? `plan ${name}` : "no plan");
  return plan_until ? `${named(plan)} until ${plan_until} and then ${named(next_plan)}` : named(plan);
}

export function showAccount(account: Account): Outcome {
  const { id, suspended, billing_day, overrides, keys, keys_next } = account;
  const lines = [
    `Account ${id}: ${suspended ? "suspended" : "active"}, ${planText(account)}, billing day ${billing_day}`,
    ...overrideLines(overrides),
    "",
    ...meterLines(account),
    ...orphanLines(account),
    "",
    ...keyLines(keys),
    ...(keys_next === undefined ? [] : ["`esclusa keys list` has the rest."]),
  ];
  return { data: account, lines };
}
