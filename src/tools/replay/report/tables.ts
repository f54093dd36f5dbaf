import { counted, figure } from "../../table/figures.ts";
import { findingText } from "../logs/findings.ts";
import type { AccountReport, LimitReport, PolicyReport, Report } from "./report.ts";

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

/** An account's refusals under each policy. */
type Refusals = (AccountReport | undefined)[];

/** The refused accounts. With two policies each has a row under each, and those that the second hurts come first. */
export function accountRows(report: Report, most: number): { rows: Rows; more: number } {
  const policies = policiesOf(report);
  const byName = policies.map((each) => new Map(each.refused_accounts.map((account) => [account.account, account])));
  const names = new Set(byName.flatMap((accounts) => [...accounts.keys()]));
  const all = Array.from(names, (name): Refusals => byName.map((accounts) => accounts.get(name)));
  const shown = (report.compare ? all.sort(byHarm) : all).slice(0, most);
  const rows = shown.flatMap((refusals) => {
    const { account: name, requests } = refusals.find(Boolean) as AccountReport;
    return refusals.map((own, index) => [
      name.length > 80 ? `${name.slice(0, 77)}...` : name || (report.columns.account ? "(none)" : "(all)"),
      ...(report.compare ? [(policies[index] as PolicyReport).policy] : []),
      requests,
      own?.refused ?? 0,
      Object.keys(own?.by ?? {}).join(", "),
      own ? moment(own.first_refused_at) : "",
      own ? moment(own.last_refused_at) : "",
    ]);
  });
  const policy = report.compare ? ["Policy"] : [];
  return {
    rows: [["Account", ...policy, "Requests", "Refused", "By", "First refused", "Last refused"], ...rows],
    more: all.length - shown.length,
  };
}

/** First those that only the second policy refuses, then those that it refuses more, then less, then as often. */
function byHarm(a: Refusals, b: Refusals): number {
  const rise = ([before, after]: Refusals): number => (after?.refused ?? 0) - (before?.refused ?? 0);
  const group = (each: Refusals): number => (!each[0] ? 0 : rise(each) > 0 ? 1 : rise(each) < 0 ? 2 : 3);
  return group(a) - group(b) || Math.abs(rise(b)) - Math.abs(rise(a));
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
