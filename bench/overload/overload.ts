import { writeFile } from "node:fs/promises";
import { clientOf } from "../../test/support/http.ts";
import { names, printTable } from "../load.ts";
import { compare, startQuickOrigin } from "../speed.ts";
import { GATEWAY, startWorker } from "../worker.ts";
import { ROUND_TRIP_MS } from "../world.ts";
import { chartOf } from "./chart.ts";
import { multitude } from "./multitude.ts";
import { QUICK_MS, STREAM_EVENTS } from "./origin.ts";
import { LIMIT, play, startStage } from "./stage.ts";

const POLITE = names("polite", 20);
const STREAMS = 10;
/** The seconds at which the story's phases begin. */
const AT = { burst: 8, slow: 24, down: 46, back: 60, end: 78 };

const percent = (part) => `${(100 * part).toFixed(1)}%`;
const polite = (to) => ({ name: "polite", keys: POLITE, perSecond: 40, to });
const shedBy = async ({ world }) =>
  (await clientOf(() => world.urls[0]).must("GET", "/traffic")).refused.overloaded ?? 0;

/** Two accounts burst, the origin slows down, it fails, and it comes back. Streams of a minute run through it all. */
async function story(guard) {
  await using stage = await startStage(guard, [...POLITE, "single", "double"], { double: "double" });
  const { origin, world } = stage;
  const greedy = (name) => ({ name, keys: [name], perSecond: 250, from: AT.burst, to: AT.end });
  const streams = POLITE.slice(0, STREAMS).map((key, index) =>
    clientOf(() => world.urls[index % world.urls.length]).call("/stream", { key }),
  );
  const during = await play(
    stage,
    [polite(AT.end), greedy("single"), greedy("double")],
    [
      [AT.slow, () => Object.assign(origin, { slowdown: 2.5 })],
      [AT.down, () => Object.assign(origin, { isDown: true })],
      [AT.back, () => Object.assign(origin, { isDown: false, slowdown: 1 })],
    ],
  );
  const [room, burst] = [during(2, AT.burst), during(AT.burst + 4, AT.slow)];
  const [slow, down, back] = [
    during(AT.slow + 10, AT.down),
    during(AT.down + 6, AT.back),
    during(AT.back + 10, AT.end),
  ];
  const whole = (await Promise.all(streams)).filter(({ text }) => text.match(/data/g)?.length === STREAM_EVENTS);
  const figures = {
    "There is room: polite calls that succeed": percent(room.succeeded("polite")),
    "There is room: round trips for a call": ((room.medianMs("polite") - QUICK_MS) / ROUND_TRIP_MS).toFixed(2),
    "A burst, from 4 s on: polite calls that succeed": percent(burst.succeeded("polite")),
    "A burst: what the origin gets, of the limit": percent(burst.sent() / LIMIT),
    "A burst: weight 2 against weight 1": (burst.sent("double") / burst.sent("single")).toFixed(2),
    "2.5 times slower, from 10 s on: polite calls that succeed": percent(slow.succeeded("polite")),
    "2.5 times slower: what is used of the origin": percent(slow.served() / 80),
    "Down, from 6 s on: calls a second at the origin": down.sent().toFixed(1),
    "Back, from 10 s on: polite calls that succeed": percent(back.succeeded("polite")),
    "Streams of a minute that came whole": `${whole.length} of ${STREAMS}`,
    "Reports a second": ((await world.ask("/__counts")).trafficCalls / AT.end).toFixed(1),
  };
  const seconds = Array.from({ length: AT.end }, (_, s) => during(s, s + 1));
  return {
    figures,
    succeeded: seconds.map((each) => each.succeeded("polite")),
    sent: seconds.map((each) => each.sent()),
  };
}

async function stories({ chart }) {
  const [bucket, share] = [await story("bucket"), await story("share")];
  const rows = Object.keys(share.figures).map((name) => ({
    "": name,
    "Platform bucket": bucket.figures[name],
    "Fair share": share.figures[name],
  }));
  printTable(`An origin of 200 calls a second behind a limit of ${LIMIT}. To succeed is a 200 within a second`, rows);
  if (chart) await writeFile(chart, chartOf(bucket, share, AT));
}

async function oddAccount() {
  await using stage = await startStage("share", [...POLITE, "odd"]);
  const odd = (path, from) => ({ name: path, keys: ["odd"], path, perSecond: 60, from, to: from + 8 });
  const during = await play(stage, [polite(16), odd("/hang", 0), odd("/fail", 8)]);
  printTable("There is room, while one account's calls all hang, and then all fail", [
    { "Calls shed": await shedBy(stage), "Polite calls that succeed": percent(during(0, 16).succeeded("polite")) },
  ]);
}

async function thousand() {
  const keys = names("quiet", 1000);
  await using stage = await startStage("share", keys);
  const during = await play(stage, [{ name: "quiet", keys, perSecond: 300, to: 20 }]);
  printTable("A thousand accounts make 300 calls a second together, from 5 s on", [
    { "What the origin gets, of the limit": percent(during(5, 20).sent() / LIMIT) },
  ]);
}

async function mix() {
  await using stage = await startStage("share", [...POLITE, "greedy"]);
  const reports = { name: "reports", keys: POLITE, path: "/report", perSecond: 4, to: 36 };
  const greedy = { name: "greedy", keys: ["greedy"], path: "/report", perSecond: 50, from: 10, to: 36 };
  let shed;
  const during = await play(stage, [polite(36), reports, greedy], [[10, async () => (shed = await shedBy(stage))]]);
  const rowOf = (from, to) => {
    const span = during(10 + from, 10 + to);
    return {
      "Into the flood": `${from} to ${to} s`,
      "Shed before it": shed,
      "Polite quick calls that succeed": percent(span.succeeded("polite")),
      "Polite reports that succeed within 2 s": percent(span.succeeded("reports", 2000)),
      "What the origin gets, of the limit": percent(span.sent() / LIMIT),
    };
  };
  printTable("Quick calls, and reports that take and cost ten times as much. One account then floods with reports", [
    rowOf(4, 16),
    rowOf(16, 26),
  ]);
}

async function throughput(options) {
  await using origin = await startQuickOrigin();
  const large = { limit: 10_000_000, window: "1s" };
  const policy = {
    limits: { own: { type: "token-bucket", ...large }, origin: { type: "fair-share", ...large, slow: "5s" } },
    routes: [
      { paths: ["/watched"], limits: ["own"] },
      { paths: ["/shared"], limits: ["own", "origin"] },
    ],
  };
  await using plain = await startWorker("bench/workers/unwatched-gateway.ts", { origin: origin.url, policy });
  await using whole = await startWorker(GATEWAY, { origin: origin.url, policy });
  const keys = names("key", 10);
  for (const key of keys) for (const each of [plain, whole]) await each.must("POST", "/accounts/hot/keys", { key });
  const contenders = [
    ["With neither", plain, "/watched"],
    ["With the live view", whole, "/watched"],
    ["With the live view and a fair share", whole, "/shared"],
  ];
  await compare("The gateway's throughput, with one hot account", contenders, { ...options, keys, sharedKeys: true });
}

const CASES = { stories, oddAccount, thousand, mix, throughput, multitude };

/** How a fair share guards an origin that has too little room, beside a platform bucket. */
export async function overload({ only = "", ...options }) {
  const chosen = Object.keys(CASES).filter((name) => name.toLowerCase().includes(only.toLowerCase()));
  if (chosen.length === 0) throw new Error(`The cases are ${Object.keys(CASES).join(", ")}`);
  for (const name of chosen) await CASES[name](options);
}
