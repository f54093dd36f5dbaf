import { iso } from "../../events/bodies.ts";
import type { Policy } from "../../policy/policy.ts";
import { Lookalikes } from "../table/lookalikes.ts";
import { TimeReader } from "../table/time.ts";
import type { LogOptions, Reading } from "./logs/entry.ts";
import { Findings, findingText } from "./logs/findings.ts";
import { openLog } from "./logs/log-file.ts";
import { peakUsageOf } from "./peak-usage.ts";
import { PricedLog } from "./priced-log.ts";
import { countsOpen, limitsUnder, reaches } from "./replayed-limits.ts";
import { ReplayedShares } from "./replayed-shares.ts";
import { Replayer } from "./replayer.ts";
import { assumptions, GRAINS, type LogFacts } from "./report/assumptions.ts";
import type { PolicyReport, Report } from "./report/report.ts";
import { type Causes, limitReport, refusedAccounts, refusedBy, shareReport, timeline } from "./report/summary.ts";
import { Traffic } from "./traffic.ts";

const LOOKALIKE =
  "An account looks like an earlier one, but differs in spaces, invisible characters or Unicode form, so the two are counted apart";

export interface NamedPolicy {
  name: string;
  policy: Policy;
}

export interface ReplayOptions extends LogOptions {
  /** The plan of every account. */
  plan?: string;
  onProgress?(task: string, share: number): void;
}

/** A log, read and sorted. */
interface Log extends LogFacts {
  traffic: Traffic;
  /** In time order. */
  requests: Uint32Array;
  from: number;
  to: number;
}

/** Whom a policy would have refused, and with a second policy, how the two differ. */
export async function replay(
  path: string,
  policies: [NamedPolicy, NamedPolicy?],
  options: ReplayOptions = {},
): Promise<Report> {
  const named = policies.filter((each) => each !== undefined);
  const definitions = named.flatMap(({ policy }) => [...policy.limits.values()].map(({ definition }) => definition));
  const shares = named.flatMap(({ policy }) => [...policy.shares.values()]);
  const reading: Reading = {
    options,
    units: [...new Set([...definitions, ...shares].map(({ unit }) => unit))],
    times: new TimeReader(options.dateOrder),
    skipped: new Findings(),
    leftOut: new Findings(),
    doubts: new Findings(),
  };
  const { format, batches } = await openLog(path, reading, (share) => options.onProgress?.("Reading", share));
  const pers = definitions.map(({ per }) => per);
  // A fair share tells callers with no account apart by address.
  const traffic = new Traffic(shares.length > 0 ? [...pers, "ip"] : pers, format.units);
  const pricedLog = named.map(({ policy }) => new PricedLog(policy, traffic));
  const lookalikes = new Lookalikes();
  const accounts = traffic.accounts.names;
  for await (const entries of batches) {
    for (const entry of entries) {
      const known = accounts.length;
      traffic.add(entry);
      const newAccount = accounts[known];
      if (newAccount && lookalikes.add(newAccount, entry.line)) reading.doubts.add(LOOKALIKE, entry.line);
    }
    for (const each of pricedLog) await each.add(entries);
  }
  const skipped = reading.skipped.list();
  const leftOut = reading.leftOut.list();
  if (traffic.times.length === 0)
    throw new Error([`${path} has no request to replay`, ...[...skipped, ...leftOut].map(findingText)].join(": "));

  const requests = traffic.inTimeOrder();
  const timeOf = (position: number): number => traffic.times.at(requests.at(position) as number);
  const grainMs =
    [...GRAINS.keys()].find((ms) => requests.every((request) => traffic.times.at(request) % ms === 0)) ?? 1;
  const log: Log = {
    format,
    zoneless: reading.times.zoneless,
    serial: reading.times.serial,
    grainMs,
    traffic,
    requests,
    from: timeOf(0),
    to: timeOf(-1),
  };
  const [first, second] = named.map(({ name }, index) =>
    tryPolicy(name, pricedLog[index] as PricedLog, log, options),
  ) as [Trial, Trial?];
  return {
    log: path,
    format: format.name,
    columns: format.columns,
    requests: requests.length,
    accounts: accounts.length,
    from: iso(log.from),
    to: iso(log.to),
    skipped: reading.skipped.count,
    skipped_lines: skipped,
    left_out: reading.leftOut.count,
    left_out_lines: leftOut,
    doubtful_lines: reading.doubts.list(),
    ...first.report,
    compare: second && {
      ...second.report,
      newly_refused: onlyIn(second.causes, first.causes),
      newly_admitted: onlyIn(first.causes, second.causes),
    },
  };
}

interface Trial {
  report: PolicyReport;
  causes: Causes;
}

function tryPolicy(name: string, pricedLog: PricedLog, log: Log, { plan, onProgress }: ReplayOptions): Trial {
  const { traffic, requests } = log;
  const all = limitsUnder(pricedLog.policy, plan);
  const replayer = new Replayer(traffic, pricedLog, all, requests);
  const hasShares = pricedLog.usedRoutes().some(({ route }) => route.shares.length > 0);
  const shares = hasShares ? new ReplayedShares(traffic, pricedLog, requests, log.grainMs, plan) : undefined;
  const causes = replayer.run(shares, (share) => onProgress?.("Replaying", share));
  const accounts = refusedAccounts(traffic, causes);
  const refused = accounts.reduce((sum, account) => sum + account.refused, 0);
  const reached = all.filter((definition) => requests.some(reaches(definition, pricedLog, traffic)));
  const limits = reached.map((definition, index) => {
    onProgress?.("Sizing limits", index / reached.length);
    const usage = countsOpen(definition) ? undefined : peakUsageOf(definition, traffic, pricedLog, requests);
    const shadowed = definition.shadow ? (replayer.shadowed.get(definition.name) ?? 0) : undefined;
    return { ...limitReport(definition, usage, accounts, traffic), shadow_refused: shadowed };
  });
  const shareUsage = [...(shares?.usage ?? [])];
  const report: PolicyReport = {
    policy: name,
    admitted: requests.length - refused,
    refused,
    no_route: refusedBy(accounts, "no route"),
    bad_request: refusedBy(accounts, "bad request"),
    limits: [...limits, ...shareUsage.map(([share, usage]) => shareReport(share, usage, accounts, traffic))],
    refused_accounts: accounts,
    timeline: timeline(traffic, causes, log.from, log.to),
    assumptions: assumptions(
      log,
      pricedLog,
      reached,
      shareUsage.map(([share]) => share),
      plan,
    ),
  };
  return { report, causes };
}

function onlyIn(these: Causes, others: Causes): number {
  return these.reduce(
    (count, cause, request) => count + Number(cause !== undefined && others[request] === undefined),
    0,
  );
}
