import { counted, figure } from "../../table/figures.ts";
import { findingText } from "../logs/findings.ts";
import type { LimitReport, PolicyReport, Report } from "./report.ts";

// A report's words and tables, which the terminal and the page share. A table's first row is its header.

export type Rows = (string | number)[][];

export const SMALLEST_MEANS =
  "Peak is the most that was asked in one window or period, refused requests included. Smallest is the least limit that would have refused nobody.";

/** The columns of a limit's figures. Each may hold words, such as "not judged", in place of a number. */
export const LIMIT_FIGURES: string[] = ["Refused", "Peak", "Smallest"];

const moment = (time: string): string => time.slice(0, 19).replace("T", " ");

/** Formats a share. It never rounds to 0% or 100%. */
export function percent(part: number, whole: number): string {
  const share = (100 * part) / whole;
  return part > 0 && share < 0.1 ? "<0.1%" : part < whole && share > 99.9 ? ">99.9%" : `${Number(share.toFixed(1))}%`;
}

export function policiesOf(report: Report): PolicyReport[] {
  return report.compare ? [report, report.compare] : [report];
}

export function logSentence({ requests, accounts, from, to, skipped, left_out }: Report): string {
  const unread = `${counted(skipped, "line")} skipped${left_out > 0 ? `, ${figure(left_out)} left out as not from a client` : ""}`;
  return `${counted(requests, "request")} from ${counted(accounts, "account")}, ${moment(from)} to ${moment(to)} UTC; ${unread}`;
}

export function totalRows(report: Report): Rows {
  const policies = policiesOf(report);
  const row = (label: string, value: (policy: PolicyReport) => number): Rows[number] => [label, ...policies.map(value)];
  const parts = [
    row("  with no route (404)", (each) => each.no_route),
    row("  as bad requests (400)", (each) => each.bad_request),
  ];
  return [
    ["", ...policies.map(({ policy }) => policy)],
    row("Admitted", ({ admitted }) => admitted),
    row("Refused", ({ refused }) => refused),
    ...parts.filter((part) => part.slice(1).some(Boolean)),
    ["Share refused", ...policies.map(({ refused }) => percent(refused, report.requests))],
    row("Accounts refused", (each) => each.refused_accounts.length),
  ];
}

export function changeSentence({ compare }: Report): string | undefined {
  return (
    compare &&
    `${compare.policy} refuses ${figure(compare.newly_refused)} that the first policy admits, and admits ${figure(compare.newly_admitted)} that it refuses.`
  );
}

export function limitRows({ limits }: PolicyReport): Rows {
  const rows = limits.map((limit) => [
    limit.name,
    allowance(limit),
    limit.shadow_refused !== undefined
      ? `${figure(limit.shadow_refused)} in shadow`
      : limit.judged || limit.refused > 0
        ? limit.refused
        : "not judged",
    limit.peak ?? "-",
    limit.smallest_limit ?? (limit.burst !== undefined ? "raise burst" : "-"),
    [limit.peak_at && moment(limit.peak_at), limit.peak_by].filter(Boolean).join(" by "),
  ]);
  return [["Limit", "Allows", ...LIMIT_FIGURES, "Peak at"], ...rows];
}

function allowance({ type, limit, unit, window, period, burst, overage, per }: LimitReport): string {
  const shown = (amount: number | string): string => (typeof amount === "number" ? figure(amount) : amount);
  const span = window ?? period;
  return [
    `${shown(limit ?? "deposited")} ${unit}${span ? `/${span}` : ""}`,
    burst !== undefined && `burst ${figure(burst)}`,
    overage !== undefined && `overage ${shown(overage)}`,
    type === "fair-share" ? "shared fairly" : per !== "account" && `per ${per}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** The accounts that any policy refused most, with the first and last refusal under either policy. */
export function accountRows(report: Report, most: number): { rows: Rows; more: number } {
  const policies = policiesOf(report);
  const byName = policies.map((each) => new Map(each.refused_accounts.map((account) => [account.account, account])));
  const all = policies.flatMap((each) => each.refused_accounts).sort((a, b) => b.refused - a.refused);
  const names = [...new Set(all.map(({ account }) => account))];
  const rows = names.slice(0, most).map((name) => {
    const found = byName.map((accounts) => accounts.get(name));
    const causes = new Set(found.flatMap((account) => Object.keys(account?.by ?? {})));
    const times = found
      .flatMap((account) => (account ? [account.first_refused_at, account.last_refused_at] : []))
      .sort();
    return [
      name.length > 80 ? `${name.slice(0, 77)}...` : name || (report.columns.account ? "(none)" : "(all)"),
      found.find(Boolean)?.requests as number,
      ...found.map((account) => account?.refused ?? 0),
      [...causes].join(", "),
      moment(times[0] as string),
      moment(times.at(-1) as string),
    ];
  });
  const refused = report.compare ? policies.map(({ policy }) => `Refused: ${policy}`) : ["Refused"];
  return {
    rows: [["Account", "Requests", ...refused, "By", "First refused", "Last refused"], ...rows],
    more: names.length - rows.length,
  };
}

export function notes(report: Report): string[] {
  const policies = policiesOf(report);
  const assumed = policies.flatMap(({ policy, assumptions }) =>
    assumptions.map((text) =>
      policies.every((each) => each.assumptions.includes(text)) ? text : `Under ${policy}: ${text}`,
    ),
  );
  const read = Object.entries(report.columns).flatMap(([field, column]) => (column ? `${field} from ${column}` : []));
  return [
    ...report.skipped_lines.map((finding) => `Skipped, since ${findingText(finding)}.`),
    ...report.left_out_lines.map((finding) => `Left out, since ${findingText(finding)}.`),
    ...report.doubtful_lines.map((finding) => `${findingText(finding)}.`),
    report.format === "access log" ? "Each client address is an account." : `Read ${read.join(", ")}.`,
    ...new Set(assumed),
    "Every key is taken as valid, and clients as in the log: none slows down or retries when it is refused.",
  ];
}
