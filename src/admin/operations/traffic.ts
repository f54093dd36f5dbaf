import { storedName } from "../../core/limits/definition.ts";
import { iso } from "../../events/bodies.ts";
import { perSecondOf } from "../../traffic/fair-share/gate.ts";
import { FigureSum, percentileMs, sumOf } from "../../traffic/live/figures.ts";
import { metricsText } from "../../traffic/live/metrics.ts";
import { type Recent, STEP_MS, type Step } from "../../traffic/live/timeline.ts";
import type { Figures, Histogram, Named } from "../../traffic/report.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import { type Backend, type GatewayParts, succeeded } from "../backend.ts";
import { parse } from "../error.ts";

const MAX_POINTS = 60;
const MAX_NAMES = 50;

export async function getTraffic(backend: Backend, input: inputs.TrafficQuery = {}): Promise<views.Traffic> {
  const { last } = parse(inputs.trafficQuery, input);
  const recent = await read(backend, last);
  const { admitted, refused, shadow, statuses, origin, limiter, accounts, addresses, routes } = sum(recent.steps);
  const from = Math.floor((recent.now - last) / STEP_MS) * STEP_MS;
  return {
    from: iso(from),
    to: iso(recent.now),
    admitted,
    refused,
    shadow,
    origin: { statuses, ...latencyOf(origin) },
    limiter: latencyOf(limiter),
    accounts: accounts.slice(0, MAX_NAMES).map((named) => ({ account: named.name, ...rounded(named) })),
    addresses: addresses.slice(0, MAX_NAMES).map((named) => ({ address: named.name, ...rounded(named) })),
    routes: routes.slice(0, MAX_NAMES).map((named) => ({ route: named.name, ...rounded(named) })),
    shares: sharesOf(backend, recent),
    series: seriesOf(recent, from, Math.ceil(last / STEP_MS / MAX_POINTS) * STEP_MS),
  };
}

export async function getMetrics(backend: Backend): Promise<string> {
  const recent = await read(backend, 0);
  return metricsText(recent.totals, sharesOf(backend, recent));
}

async function read({ gateway }: Backend, lastMs: number): Promise<Recent> {
  return succeeded(await (gateway as GatewayParts).traffic.read(lastMs));
}

/** Every fair share of the policy, also one that has had no traffic. */
function sharesOf({ policy }: Backend, { shares }: Recent): views.Traffic["shares"] {
  const short = (perSecond: number): number => Math.round(perSecond * 1000) / 1000;
  return [...policy.shares.values()].map((share) => {
    const { name, unit } = share;
    const limit = perSecondOf(share);
    const status = shares.find((each) => each.name === storedName(share));
    const { total = limit, demand = 0, level = null, overloaded = false } = status ?? {};
    const rates = { limit, total: short(total), demand: short(demand), level: level && short(level) };
    return { name, unit, ...rates, overloaded, shadow: Boolean(policy.shadow || share.shadow) };
  });
}

function seriesOf({ now, steps }: Recent, from: number, pointMs: number): views.Traffic["series"] {
  const byPoint = Map.groupBy(steps, ({ at }) => Math.floor((at - from) / pointMs));
  return Array.from({ length: Math.floor((now - from) / pointMs) + 1 }, (_, index) => {
    const at = from + index * pointMs;
    const { admitted, refused, statuses, origin, limiter } = sum(byPoint.get(index) ?? []);
    const failures = Object.entries(statuses).filter(([status]) => status === "429" || Number(status) >= 500);
    return {
      at: iso(at),
      seconds: Math.min(pointMs, now - at) / 1000,
      admitted,
      refused: sumOf(refused),
      failed: sumOf(Object.fromEntries(failures)),
      origin: latencyOf(origin),
      limiter: latencyOf(limiter),
    };
  });
}

const sum = (steps: Step[]): Figures => steps.reduce((all, { figures }) => all.add(figures), new FigureSum()).figures;

const latencyOf = (histogram: Histogram): views.Traffic["limiter"] => ({
  p50: percentileMs(histogram, 0.5),
  p99: percentileMs(histogram, 0.99),
});

/** A sampled count need not be whole. */
const rounded = ({ admitted, refused }: Named): Omit<Named, "name"> => ({
  admitted: Math.round(admitted),
  refused: Math.round(refused),
});
