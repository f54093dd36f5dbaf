import { once } from "node:events";
import { createServer } from "node:http";
import { load, median, names, printTable } from "./load.ts";
import { GATEWAY, startWorker } from "./worker.ts";

/** Runs the contenders in turn, in an order that rotates. Each ratio is to the first, within a round. */
export async function compare(
  title,
  contenders,
  { rounds, seconds, keys, connections = 64, flood = false, sharedKeys = false },
) {
  // Each has accounts of its own, so that none keeps another's objects awake.
  const keysOf = (path) => (sharedKeys ? keys : keys.map((key) => key + path));
  const run = ([, { url }, path], time) => load({ url, path, keys: keysOf(path), connections, seconds: time });
  for (const contender of contenders) await run(contender, seconds);
  const results = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const offset of contenders.keys()) {
      const index = (offset + round) % contenders.length;
      // Its objects may have hibernated while the others ran.
      await run(contenders[index], Math.max(0.2, keys.length / 600));
      const result = await run(contenders[index], seconds);
      const { 200: admitted = 0, 429: refused = 0 } = result.statuses;
      const asMeant = flood
        ? admitted + refused === result.requests && admitted < refused / 20
        : admitted === result.requests;
      if (!asMeant) throw new Error(`${contenders[index][0]} answered ${JSON.stringify(result.statuses)}`);
      results[index].push(result);
    }
  }
  const rows = results.map((runs, index) => {
    const of = (field) => median(runs.map((run) => run[field]));
    const ratios = runs.map(({ perSecond }, round) => perSecond / results[0][round].perSecond);
    const range = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
    return {
      "": contenders[index][0],
      "Requests/s": Math.round(of("perSecond")),
      Ratio: index === 0 ? "1" : `${median(ratios).toFixed(2)} (${range})`,
      "p50 ms": of("p50").toFixed(2),
      "p99 ms": of("p99").toFixed(2),
    };
  });
  printTable(title, rows);
}

export async function middleware({ only = "", ...options }) {
  const [esclusa, peer, baselines] = ["esclusa", "peer", "baselines"].map((name) => `bench/workers/${name}.ts`);
  const peerOpen = ["Peer", peer, "/open"];
  const bucket = ["Esclusa, token bucket", esclusa, "/bucket"];
  const credits = ["Esclusa, sliding window and credits", esclusa, "/credits"];
  const leased = ["Esclusa, leased token bucket", esclusa, "/leased"];
  const call = ["One empty object call", baselines, "/call"];
  const bare = ["Bare Hono", baselines, "/bare"];
  const headers = ["Only the headers", baselines, "/headers"];
  const batched = ["The headers, and a shared empty call", baselines, "/batched"];
  const slot = ["The headers, two shared rows and the body", baselines, "/slot"];
  const row = ["The headers, a call and a row", baselines, "/row"];
  const paid = ["Esclusa, bucket, slot and money", esclusa, "/paid"];
  const shared = ["Esclusa, one finite platform limit", esclusa, "/shared"];
  const floods = [
    ["Peer", peer, "/flood"],
    ["Esclusa, token bucket", esclusa, "/flood"],
  ];
  const loads = [
    [
      "One hot account, all admitted",
      [peerOpen, bucket, leased, credits, paid, slot, batched, headers, bare],
      { keys: ["hot"] },
    ],
    ["A flood, nearly all refused", floods, { keys: ["flood"], flood: true }],
    ["One request at a time", [peerOpen, bucket, credits, call], { keys: ["serial"], connections: 1 }],
    ["500 accounts evenly", [peerOpen, bucket, credits, shared, call, row], { keys: names("even", 500) }],
  ].filter(([title]) => title.toLowerCase().includes(only.toLowerCase()));
  if (loads.length === 0) throw new Error(`No load has "${only}" in its title`);
  for (const [title, entries, traffic] of loads) {
    // In a shared workerd, one contender would pay for the alarms and evictions of another's objects.
    await using workers = new AsyncDisposableStack();
    const contenders = [];
    for (const [name, entry, path] of entries) contenders.push([name, workers.use(await startWorker(entry)), path]);
    await compare(title, contenders, { ...options, ...traffic });
  }
}

export async function startQuickOrigin() {
  const server = createServer((_, response) => response.end("ok"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

export async function gateway(options) {
  await using server = await startQuickOrigin();
  const origin = server.url;
  await using bucket = await startWorker(GATEWAY, { origin });
  await using credits = await startWorker(GATEWAY, { origin });
  await using baselines = await startWorker("bench/workers/baselines.ts", { origin });
  const keys = names("key", 10);
  for (const whole of [bucket, credits])
    for (const key of keys) await whole.must("POST", "/accounts/hot/keys", { key });
  const contenders = [
    ["Bare proxy", baselines, "/proxy"],
    ["Gateway, token bucket", bucket, "/bucket"],
    ["Gateway, sliding window and credits", credits, "/credits"],
  ];
  await compare("The whole gateway: one hot account, ten keys, an HTTP origin", contenders, {
    ...options,
    keys,
    sharedKeys: true,
  });
}
