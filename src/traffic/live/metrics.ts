import type { ShareStatus } from "../fair-share/fair-share.ts";
import type { Figures, Histogram } from "../report.ts";
import { bucketEndMs, sumOf } from "./figures.ts";

/** The buckets that are shown end at 1, 2, 4 and so on milliseconds, up to about four minutes. */
const BOUNDS_MS = Array.from({ length: 19 }, (_, power) => 2 ** power);

type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number, suffix?: string];

/** The totals in Prometheus's text format. No label names an account, since each value would be a series. */
export function metricsText(totals: Figures, shares: ShareStatus[]): string {
  const by = (label: string, counts: Record<string, number>, labels: Labels = {}): Sample[] =>
    Object.entries(counts).map(([value, count]) => [{ ...labels, [label]: value }, count]);
  const gauge = (name: string, help: string, value: (share: ShareStatus) => number | null): string[] => {
    const samples = shares.map((share): Sample => [{ limit: share.name }, value(share) ?? Infinity]);
    return family(`fair_share_${name}`, "gauge", help, samples);
  };
  const byRoute = totals.routes.flatMap(({ name, admitted, refused }) =>
    by("outcome", { admitted, refused }, { route: name }),
  );
  return [
    ...family("requests_total", "counter", "Requests that were decided, with the reason for a refusal.", [
      [{ outcome: "admitted" }, totals.admitted],
      ...by("reason", totals.refused, { outcome: "refused" }),
    ]),
    ...family(
      "shadow_refusals_total",
      "counter",
      "Admitted requests that a limit or a policy in shadow would have refused.",
      by("reason", totals.shadow),
    ),
    ...family("route_decisions_total", "counter", "Requests of the busiest routes.", byRoute),
    ...family("origin_responses_total", "counter", "The origin's answers.", by("status", totals.statuses)),
    ...histogram("origin_duration_seconds", "Time until the origin's headers came.", totals.origin),
    ...histogram("limiter_duration_seconds", "Time that a decision took.", totals.limiter),
    ...gauge("limit", "The policy's limit, in its unit a second.", ({ limit }) => limit),
    ...gauge("allowed", "What the origin is being given, in the limit's unit a second.", ({ total }) => total),
    ...gauge("demand", "What accounts ask for, in the limit's unit a second.", ({ demand }) => demand),
    ...gauge(
      "level",
      "The share of an account of weight 1, which is infinite while there is room.",
      ({ level }) => level,
    ),
    ...gauge("overloaded", "1 while the origin shows signs of overload.", ({ overloaded }) => Number(overloaded)),
    "",
  ].join("\n");
}

function histogram(name: string, help: string, { sumMs, buckets }: Histogram): string[] {
  const upTo = (ms: number): number =>
    sumOf(Object.fromEntries(Object.entries(buckets).filter(([bucket]) => bucketEndMs(Number(bucket)) <= ms)));
  return family(name, "histogram", help, [
    ...[...BOUNDS_MS, Infinity].map((ms): Sample => [{ le: numberText(ms / 1000) }, upTo(ms), "_bucket"]),
    [{}, sumMs / 1000, "_sum"],
    [{}, sumOf(buckets), "_count"],
  ]);
}

function family(name: string, type: string, help: string, samples: Sample[]): string[] {
  if (samples.length === 0) return [];
  return [
    `# HELP esclusa_${name} ${help}`,
    `# TYPE esclusa_${name} ${type}`,
    ...samples.map(
      ([labels, value, suffix = ""]) => `esclusa_${name}${suffix}${labelText(labels)} ${numberText(value)}`,
    ),
  ];
}

function labelText(labels: Labels): string {
  const quoted = (text: string): string => text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n");
  const pairs = Object.entries(labels).map(([label, value]) => `${label}="${quoted(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

const numberText = (value: number): string => (value === Infinity ? "+Inf" : String(value));
