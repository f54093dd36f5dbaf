import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { scratch, serve } from "../support/command.ts";
import { json, startOrigin } from "../support/origin.ts";

const KILLS = 50;
const CAP = 300;
const [ESTIMATE, ACTUAL] = [10, 7];

const policy = `
  limiter_timeout = "10s"
  routes = [
    { paths = ["/window"], limits = ["window"] },
    { paths = ["/bucket"], limits = ["bucket"] },
    { paths = ["/credits"], limits = ["credits", "slots"] },
    { paths = ["/shared"], limits = ["own", "platform"], cost = { money = 1 } },
    { paths = ["/task"], limits = ["balance"], cost = { money = ${ESTIMATE} }, hold = { kind = "task", id = { json = "/id" }, ttl = "1d" } },
  ]
  [limits]
  window = { type = "sliding-window", limit = ${CAP}, window = "1d" }
  bucket = { type = "token-bucket", limit = 1, window = "1d", burst = ${CAP} }
  credits = { type = "quota", limit = "unlimited", period = "total" }
  slots = { type = "concurrency", limit = 1000, ttl = "2s" }
  own = { type = "spend", limit = "unlimited", period = "total" }
  platform = { type = "spend", per = "platform", limit = ${CAP}, period = "total" }
  balance = { type = "balance" }
`;

test(`killed ${KILLS} times under load, it over-admits nothing, loses nothing acknowledged, and forfeits only what was in flight`, async () => {
  const origin = await startOrigin(({ headers }, response) => json(response, { id: headers["esclusa-request-id"] }));
  onTestFinished(origin.close);
  const directory = await scratch();
  await writeFile(join(directory, "policy.toml"), policy);
  const start = () =>
    serve(["--policy", join(directory, "policy.toml"), "--origin", origin.url, "--state", directory, "--json"]);
  let gateway = await start();
  const accounts = [await gateway.account({ funds: 1e9 }), await gateway.account(), await gateway.account()];
  const [payer] = accounts;

  const calls = Object.fromEntries(
    ["/window", "/bucket", "/credits", "/shared", "/task"].map((path) => [path, { passed: 0, cut: 0 }]),
  );
  const [deposits, settlements, strange] = [[], [], []];
  const call = async (path, { key }) => {
    const answer = await gateway.call(path, { key }).catch((error) => {
      calls[path].cut++;
      throw error;
    });
    if (answer.status === 200) calls[path].passed++;
    else if (answer.status !== 429 && answer.status !== 402) strange.push(answer.text);
    return answer;
  };
  const record = async (list, what, body) => {
    const entry = { what, body, acknowledged: false };
    list.push(entry);
    await gateway.must("POST", `${payer.path}/${what}`, body);
    entry.acknowledged = true;
  };
  const task = async () => {
    const { id } = (await call("/task", payer)).body;
    await record(settlements, "settlements", { kind: "task", id, cost: { money: ACTUAL } });
  };
  const jobs = [
    ...["/window", "/bucket", "/credits"].flatMap((path) => Array(2).fill(() => call(path, payer))),
    ...accounts.map((account) => () => call("/shared", account)),
    task,
    task,
    () => record(deposits, "deposits", { id: `deposit-${deposits.length}`, amount: 1 }),
  ];

  for (let kill = 0; kill < KILLS; kill++) {
    // Each job runs until the kill breaks its connection.
    const running = jobs.map(async (job) => {
      for (let round = 0; round < 1000; round++) await job();
    });
    const stopped = Promise.allSettled(running);
    await sleep(250 + ((kill * 137) % 400));
    await gateway.kill();
    await stopped;
    gateway = await start();
  }

  const usage = async (name, { path } = payer) => (await gateway.must("GET", path)).limits[name];
  const reached = (path) => origin.calls.filter(({ url }) => url === path).length;
  const platform = async () => (await gateway.must("GET", "/platform")).limits.platform.used;
  const ownTotal = (await Promise.all(accounts.map((account) => usage("own", account)))).reduce(
    (sum, { used }) => sum + used,
    0,
  );
  await expect.poll(platform, { timeout: 30_000 }).toBe(ownTotal);
  await expect.poll(async () => (await usage("slots")).used, { timeout: 30_000 }).toBe(0);
  const counted = {
    "/window": (await usage("window")).used,
    "/bucket": (await usage("bucket")).used,
    "/credits": (await usage("credits")).used,
    "/shared": ownTotal,
  };
  for (const [path, used] of Object.entries(counted)) {
    expect(used, path).toBeGreaterThanOrEqual(reached(path));
    expect(used, path).toBeLessThanOrEqual(calls[path].passed + calls[path].cut);
    if (path !== "/credits") expect(used, path).toBe(CAP);
  }

  for (const { what, body, acknowledged } of [...deposits, ...settlements]) {
    const { repeated, status } = await gateway.must("POST", `${payer.path}/${what}`, body);
    if (acknowledged) expect(repeated ?? status === "repeated", JSON.stringify(body)).toBe(true);
  }
  const { limit, used, held } = await usage("balance");
  expect([limit, used, strange]).toEqual([1e9 + deposits.length, settlements.length * ACTUAL, []]);
  expect(held).toBeGreaterThanOrEqual((reached("/task") - settlements.length) * ESTIMATE);
  expect(held).toBeLessThanOrEqual(calls["/task"].cut * ESTIMATE);
  console.log({ ...calls, deposits: deposits.length, settlements: settlements.length });
});
