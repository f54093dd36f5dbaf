import { setTimeout as sleep } from "node:timers/promises";
import { arrivals } from "./arrivals.ts";
import { median, names, printTable, quantile } from "./load.ts";
import { policy as usual } from "./workers/policy.ts";
import { CEILING, ROUND_TRIP_MS, startWorld } from "./world.ts";

/**
 * Shrinks both the ceiling and the load of a row marked `scaled`, since all its isolates and objects share one thread.
 */
const SCALE = 0.25;
const WARM_UP_MS = 2000;
const PATH = "/open";

/** The handler changes the cost of every request that has one. */
const policyOf = (limits, cost) => ({
  dialect: "coded",
  limits,
  routes: [{ paths: [PATH], limits: Object.keys(limits), cost }],
});
const { bucket, window, credits, slots, spend, shared } = usual.limits;
const money = { money: 1000 };
const capped = policyOf({ shared }, money);
const tight = { type: "token-bucket", limit: 75, window: "1s" };

// One isolate is the worst case at 20 a second, since each request can meet the call ahead of it.
const light = { perSecond: 20, isolates: 1 };
const busy = { perSecond: 300, isolates: 8 };
const exact = { name: "An exact bucket under four times its rate", policy: policyOf({ tight }), ...busy };

/** The rows of a group run at the same time, each in a workerd of its own. */
const GROUPS = [
  [
    { name: "The peer", ...light },
    { name: "A bucket", policy: policyOf({ bucket }), ...light },
    { name: "A window and credits", policy: policyOf({ window, credits }), ...light },
    { name: "A slot and money, changed cost", policy: policyOf({ slots, spend }, money), ...light },
    { name: "A platform cap, changed cost, one account", policy: capped, ...light },
  ],
  [{ name: "A platform cap, changed cost, ten accounts", policy: capped, accounts: 10, perSecond: 100, isolates: 4 }],
  [{ name: "A platform cap, changed cost, ten busy accounts", policy: capped, accounts: 10, ...busy }],
  [{ name: "A busy bucket", policy: policyOf({ bucket }), ...busy }],
  [{ name: "A busy bucket, leased", policy: policyOf({ bucket: { ...bucket, lease: true } }), ...busy }],
  [
    {
      name: "A bucket at three times its object's ceiling (scaled)",
      policy: policyOf({ bucket }),
      perSecond: 3 * CEILING,
      isolates: 16,
      scaled: true,
    },
  ],
  [
    exact,
    {
      name: "A leased bucket under four times its rate",
      policy: policyOf({ tight: { ...tight, lease: true } }),
      ...busy,
      against: exact,
    },
  ],
];

const scaleOf = (row) => (row.scaled ? SCALE : 1);

function startRow(row) {
  const entry = `bench/workers/distant-${row.policy ? "esclusa" : "peer"}.ts`;
  return startWorld(entry, {
    isolates: row.isolates,
    scale: scaleOf(row),
    variables: { POLICY: JSON.stringify(row.policy) },
  });
}

async function measure(row, { urls, ask }, measuredMs) {
  const countsAt = (ms) => sleep(ms).then(() => ask("/__counts"));
  const [all, first, last] = await Promise.all([
    arrivals({
      urls,
      path: PATH,
      keys: names("account", row.accounts ?? 1),
      perSecond: row.perSecond * scaleOf(row),
      seconds: (WARM_UP_MS + measuredMs) / 1000,
    }),
    countsAt(WARM_UP_MS),
    countsAt(WARM_UP_MS + measuredMs),
  ]);
  return { all, steady: all.filter(({ at }) => at >= WARM_UP_MS), first, last };
}

/** Rows that outlive the run are billed when they are deleted. */
async function laterRows({ ask }) {
  const before = await ask("/__counts");
  return (await ask("/__skip-day")).rows - before.rows;
}

const admitted = (answers) => answers.filter(({ status }) => status === 200).length;
const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;

function figuresOf({ all, steady, first, last, later }) {
  const trips = steady.map(({ ms }) => ms / ROUND_TRIP_MS);
  const each = (count) => (last[count] - first[count]) / steady.length;
  const refusals = Map.groupBy(
    steady.filter(({ status }) => status !== 200),
    ({ status }) => status,
  );
  return {
    p50: median(trips).toFixed(2),
    p99: quantile(trips, 0.99).toFixed(2),
    "Account calls": each("accountCalls").toFixed(3),
    "Platform calls": each("platformCalls").toFixed(3),
    "Overloaded calls": each("overloaded").toFixed(3),
    Rows: (each("rows") + later / all.length).toFixed(3),
    Refused:
      [...refusals].map(([status, { length }]) => `${percent(length, steady.length)} (${status})`).join(", ") || "0",
  };
}

/** Latency, calls and rows when every object is far away and has a ceiling. */
export async function distance({ rounds, seconds, only = "" }) {
  const isNamed = ({ name }) => name.toLowerCase().includes(only.toLowerCase());
  const results = new Map();
  const table = [];
  // A light row needs longer to gather enough requests for a p99.
  const [lightMs, busyMs] = [rounds * seconds * 1500, rounds * seconds * 500];
  for (const group of GROUPS) {
    const chosen = group.filter(
      (row) => isNamed(row) || group.some((other) => other.against === row && isNamed(other)),
    );
    await using running = new AsyncDisposableStack();
    const worlds = new Map();
    for (const row of chosen) worlds.set(row, running.use(await startRow(row)));
    const measuredMs = group[0].perSecond > light.perSecond ? busyMs : lightMs;
    await Promise.all([...worlds].map(async ([row, world]) => results.set(row, await measure(row, world, measuredMs))));
    for (const [row, world] of worlds) results.get(row).later = await laterRows(world);
    for (const row of chosen) {
      const figures = figuresOf(results.get(row));
      table.push({ Load: row.name, "Requests/s": row.perSecond * scaleOf(row), Isolates: row.isolates, ...figures });
    }
  }
  if (table.length === 0) throw new Error(`No row has "${only}" in its name`);
  printTable(
    `At a distance: latency in round trips of ${ROUND_TRIP_MS} ms, and calls and rows for each request, ` +
      `over ${busyMs / 1000} s (${lightMs / 1000} s at ${light.perSecond} a second). ` +
      `An object takes ${CEILING} calls a second; a scaled row has ${SCALE} of that ceiling and of its load`,
    table,
  );
  for (const [row, leased] of results) {
    if (!row.against) continue;
    const shares = Object.entries({ "After the warm-up": "steady", "The whole run": "all" }).map(([Over, part]) => {
      const [Leased, Exact] = [admitted(leased[part]), admitted(results.get(row.against)[part])];
      return { Over, Leased, Exact, Share: percent(Leased, Exact) };
    });
    printTable(`${row.name}: requests admitted, of the same arrivals`, shares);
  }
}
