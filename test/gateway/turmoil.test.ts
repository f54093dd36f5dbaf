import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ownGateway } from "../support/gateway.ts";
import { race, tally } from "../support/http.ts";

const policy = `
  limiter_timeout = "10s"
  origin_timeout = "500ms"
  routes = [
    { paths = ["/stream/*"], limits = ["slots", "workers", "credits"], drain = "300ms", cost = { credits = { estimate = 1, actual = { json = "/n" } } } },
    { paths = ["/*"], limits = ["rate"] },
  ]
  [limits]
  slots = { type = "concurrency", limit = 1000, ttl = "1h" }
  workers = { type = "capacity", limit = 1000 }
  credits = { type = "quota", limit = 1000, period = "total" }
  rate = { type = "sliding-window", limit = 50, window = "1h", count_rejected = true }
`;

test("clients that reset and origins that hang or break leak no slot, and give no 500", async () => {
  const gateway = await ownGateway(policy);
  const { key, usage } = await gateway.account();
  gateway.origin.handler = ({ url }, response) => {
    const [, , manner] = url.split("/");
    if (manner === "hangs") return;
    if (manner === "drops") return response.socket.resetAndDestroy();
    response.writeHead(200, { "Content-Type": "text/event-stream" }).write('data: {"n":1}\n\n');
    if (manner === "ends") setTimeout(() => response.end(), 50);
    if (manner === "breaks") setTimeout(() => response.socket?.resetAndDestroy(), 50);
  };
  const clients = {
    waits: async ({ response }) => {
      const received = await response;
      return text(received).then(
        () => received.statusCode,
        () => "broken",
      );
    },
    "leaves at once": async ({ leave }, index) => {
      await new Promise((resolve) => setTimeout(resolve, 5 + index * 7));
      leave();
    },
    "leaves mid-stream": async ({ response, leave }) => {
      await once(await response, "data");
      leave();
    },
  };
  const expected = { ends: 200, hangs: 504, drops: 502, stalls: "broken", breaks: "broken" };
  for (const [client, behave] of Object.entries(clients)) {
    const runs = Object.entries(expected).map(async ([manner, outcome]) => {
      const outcomes = await Promise.all(
        Array.from({ length: 8 }, (_, index) => behave(gateway.open(`/stream/${manner}`, { key }), index)),
      );
      if (client === "waits") expect(tally(outcomes), manner).toEqual({ [outcome]: 8 });
    });
    await Promise.all(runs);
  }
  await expect
    .poll(
      async () => [(await usage("slots")).used, (await gateway.must("GET", "/platform")).limits.workers.remaining],
      { timeout: 5000 },
    )
    .toEqual([0, 1000]);
});

test.each([
  "throw new Error('KV is down')",
  "return new Promise((resolve) => setTimeout(resolve, 3000))",
  "return 'nonsense'",
])("a KV that answers with `%s` changes no answer", async (behaviour) => {
  const contents = `import { WorkerEntrypoint } from "cloudflare:workers";
      export default class extends WorkerEntrypoint { get() { ${behaviour} } put() { ${behaviour} } delete() { ${behaviour} } }`;
  const adjust = ({ config }) => {
    config.env.CACHE = { type: "worker", worker: "kv" };
    return [
      {
        config: {
          name: "kv",
          compatibilityDate: config.compatibilityDate,
          manifest: { mainModule: "kv.js", modules: { "kv.js": { type: "esm", contents } } },
        },
      },
    ];
  };
  const gateway = await ownGateway(policy, { adjust });
  const { key, keyId, path } = await gateway.account();
  expect(await race(60, () => gateway.call("/", { key }))).toEqual({ 200: 50, 429: 10 });
  await gateway.must("DELETE", `${path}/keys/${keyId}`);
  expect([await gateway.statuses(1, "/", { key }), await gateway.statuses(1, "/", { key: "unknown" })]).toEqual([
    [401],
    [401],
  ]);
});

test("while one account floods, another's answers stay right", async () => {
  const gateway = await ownGateway(policy);
  const [flooder, calm] = [await gateway.account(), await gateway.account()];
  const flood = Promise.all(Array.from({ length: 100 }, () => gateway.statuses(20, "/", { key: flooder.key })));
  const seen = [];
  for (let call = 0; call < 52; call++) {
    const { status, headers } = await gateway.call("/", { key: calm.key });
    seen.push([status, Number(headers["x-ratelimit-remaining"])]);
  }
  expect(seen).toEqual(seen.map((_, call) => [call < 50 ? 200 : 429, Math.max(0, 49 - call)]));
  expect(tally((await flood).flat())).toEqual({ 200: 50, 429: 1950 });
});
