import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { esclusa, run, scratch, serve } from "../support/command.ts";
import { ownGateway } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { json, startOrigin } from "../support/origin.ts";

const NPM_START = ["npm", "start", "--ignore-scripts", "--silent", "--"];

const policy = `
  routes = [
    { paths = ["/paid"], limits = ["balance"], drain = "2s", cost = { money = { estimate = 100, actual = { json = "/cost" } } } },
    { paths = ["/task"], limits = ["balance"], cost = { money = 100 }, hold = { kind = "task", id = { json = "/id" }, ttl = "1h" } },
    { paths = ["/plain"], limits = ["rate"] },
  ]
  [limits]
  balance = { type = "balance" }
  rate = { type = "token-bucket", limit = 1000, window = "1s" }
`;

/** A gateway and a funded account, in front of an origin that leaves its responses in `waiting`. */
async function setUp({ args = [], command } = {}) {
  const waiting = [];
  const origin = await startOrigin((_, response) => waiting.push(response));
  onTestFinished(origin.close);
  const directory = await scratch();
  const [file, state] = [join(directory, "policy.toml"), join(directory, "state")];
  await writeFile(file, policy);
  const gateway = await serve(["--policy", file, "--origin", origin.url, "--state", state, "--json", ...args], {
    command,
  });
  const { key, path } = await gateway.account({ funds: 1000 });
  return {
    gateway,
    key,
    state,
    waiting,
    arrived: (count) => expect.poll(() => waiting.length).toBe(count),
    storedBalance: async () => (await (await ownGateway(policy, { state })).must("GET", path)).limits.balance,
  };
}

const turnsAway = (gateway) => expect.poll(async () => (await gateway.call("/_esclusa/status")).status).toBe(503);

async function workerdOf({ pid }) {
  const { stdout } = await run("ps", ["-A", "-o", "ppid=,pid=,comm="]);
  return Number(new RegExp(`^ *${pid} +(\\d+) .*workerd`, "m").exec(stdout)[1]);
}

test.each([
  { name: "SIGTERM", signal: "SIGTERM" },
  { name: "SIGHUP", signal: "SIGHUP" },
  { name: "SIGTERM to the process group", signal: "SIGTERM", group: true },
  { name: "Ctrl-C", signal: "SIGINT", group: true },
  { name: "Ctrl-C under npm start", signal: "SIGINT", group: true, command: NPM_START },
  { name: "the end of npm start", signal: "SIGTERM", command: NPM_START },
])("on $name, ten requests in flight finish and are settled", async ({ signal, group, command }) => {
  const { gateway, key, waiting, arrived, storedBalance } = await setUp({ command });
  const statuses = race(10, () => gateway.call("/paid", { key }));
  await arrived(10);
  process.kill(group ? -gateway.pid : gateway.pid, signal);
  await turnsAway(gateway);
  expect(await gateway.call("/plain", { key })).toMatchObject({ status: 503, headers: { "retry-after": "1" } });
  for (const [index, response] of waiting.entries()) json(response, { cost: 7 }, index < 6 ? 200 : 500);

  expect(await statuses).toEqual({ 200: 6, 500: 4 });
  const code = await gateway.closed;
  // The exit code of npm says only how npm itself was ended.
  if (!command) expect(code).toBe(0);
  expect(gateway.logs()).toEqual([{ event: "draining", cause: expect.any(String), seconds: 30 }, { event: "stopped" }]);
  expect(await storedBalance()).toMatchObject({ remaining: 1000 - 6 * 7 });
});

test("a request whose client has left is still refunded", async () => {
  const { gateway, key, waiting, arrived, storedBalance } = await setUp();
  const { leave } = gateway.open("/task", { key });
  await arrived(1);
  leave();
  process.kill(gateway.pid, "SIGTERM");
  await turnsAway(gateway);
  // Long enough for a gateway that waits only for open connections to have exited.
  await sleep(500);
  json(waiting[0], {}, 400);
  expect(await gateway.closed).toBe(0);
  expect(await storedBalance()).toMatchObject({ remaining: 1000 });
});

test.each(["/plain", "/paid"])("idle connections and clients that left %s do not hold up a stop", async (path) => {
  const { gateway, key, waiting, arrived } = await setUp({ args: ["--drain", "10"] });
  await (await fetch(`${gateway.url}/_esclusa/status`)).text();
  const midway = gateway.open(path, { key });
  await arrived(1);
  waiting[0].write("{");
  await midway.response;
  const early = gateway.open(path, { key });
  await arrived(2);
  midway.leave();
  early.leave();
  process.kill(gateway.pid, "SIGTERM");
  expect(await gateway.closed).toBe(0);
});

test("a stream that the gateway only passes on is sent to its end", async () => {
  const { gateway, key, waiting, arrived } = await setUp();
  const { response } = gateway.open("/plain", { key });
  await arrived(1);
  waiting[0].write("first, ");
  const body = text(await response);
  process.kill(gateway.pid, "SIGTERM");
  await sleep(1000);
  waiting[0].end("last");
  expect({ body: await body, code: await gateway.closed }).toEqual({ body: "first, last", code: 0 });
});

test("the demo API's event stream finishes, and is billed by its tokens", async () => {
  const args = ["--state", await scratch(), "--json"];
  const gateway = await serve(args);
  const { key, path } = await gateway.account({ funds: 1000 });
  const response = await gateway.open("/demo/chat", { key, body: {} }).response;
  process.kill(-gateway.pid, "SIGINT");
  expect({ body: await text(response), code: await gateway.closed }).toEqual({
    body: expect.stringContaining("[DONE]"),
    code: 0,
  });
  const { limits } = await (await serve(args)).must("GET", path);
  expect(limits).toMatchObject({ balance: { remaining: 1000 - 12 - 9 * 3 }, streams: { remaining: 2 } });
});

test.each([
  { cause: "requests were still in flight after 1 s", args: ["--drain", "1"] },
  {
    cause: "a second signal, SIGINT",
    // A signal that follows the first at once is taken for a copy of it.
    interrupt: (gateway) => sleep(600).then(() => process.kill(gateway.pid, "SIGINT")),
  },
  {
    cause: "workerd was ended by SIGKILL",
    interrupt: async (gateway) => process.kill(await workerdOf(gateway), "SIGKILL"),
  },
])("a drain is cut short, with exit code 1: $cause", async ({ cause, args, interrupt }) => {
  const { gateway, key, arrived } = await setUp({ args });
  const { response } = gateway.open("/paid", { key });
  await arrived(1);
  process.kill(gateway.pid, "SIGTERM");
  if (interrupt) await turnsAway(gateway).then(() => interrupt(gateway));
  expect({ code: await gateway.closed, last: gateway.logs().at(-1) }).toEqual({
    code: 1,
    last: { event: "error", error: "the gateway stopped before it had drained", cause },
  });
  await expect(response).rejects.toThrow();
});

test("one Ctrl-C that arrives twice still drains", async () => {
  const { gateway, key, waiting, arrived } = await setUp();
  const answer = gateway.call("/plain", { key });
  await arrived(1);
  process.kill(gateway.pid, "SIGINT");
  await sleep(20);
  process.kill(gateway.pid, "SIGINT");
  await turnsAway(gateway);
  json(waiting[0], {});
  expect({ status: (await answer).status, code: await gateway.closed }).toEqual({ status: 200, code: 0 });
});

test.each(["0", "1.5", "soon", "3601"])("--drain %s is refused", async (seconds) => {
  expect(await esclusa(["serve", "--drain", seconds])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("from 1 to 3600"),
  });
});

test("each time workerd dies it is logged, and the gateway goes on at the same port", async () => {
  const gateway = await serve(["--state", await scratch(), "--json"]);
  const { key } = await gateway.account();
  const restart = { event: "restart", cause: "workerd was ended by SIGKILL" };
  for (const logs of [[restart], [restart, restart]]) {
    process.kill(await workerdOf(gateway), "SIGKILL");
    await expect.poll(gateway.logs).toEqual(logs);
    expect((await gateway.call("/hello", { key })).status).toBe(200);
  }
  process.kill(gateway.pid, "SIGTERM");
  expect(await gateway.closed).toBe(0);
});

test("when workerd cannot be restarted, serve says why and exits", async () => {
  const { gateway, state } = await setUp();
  const workerd = await workerdOf(gateway);
  await rm(state, { recursive: true });
  await writeFile(state, "");
  process.kill(workerd, "SIGKILL");
  expect({ code: await gateway.closed, last: gateway.logs().at(-1) }).toEqual({
    code: 1,
    last: { event: "error", error: "workerd could not be restarted", cause: expect.stringContaining(state) },
  });
});
