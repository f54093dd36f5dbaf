import { spawn } from "node:child_process";
import { once } from "node:events";
import stringWidth from "string-width";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { percentText, shareStateOf } from "../../src/admin/reports/traffic.ts";
import { screenLines } from "../../src/tools/cli/top/screen.ts";
import { operatorOf as commandLineOf } from "../cli/operator.ts";
import { operatorOf } from "../console/visitor.ts";
import { programBundle } from "../support/bundles.ts";
import { sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const HEAVY = `<img src=x>${"界".repeat(40)}`;
const DOWN = { object: "traffic", op: "read", kind: "throw" };
const gateway = sharedGateway({
  limits: {
    calls: { type: "sliding-window", limit: 3, window: "1h" },
    origin: { type: "fair-share", limit: 400, window: "1s", slow: "500ms" },
  },
  plans: { large: { origin: { weight: 0.25 } } },
  routes: [{ paths: ["/*"], limits: ["calls", "origin"] }],
});
const { run, json } = commandLineOf(gateway);
const traffic = () => gateway.must("GET", "/traffic");
let operator;
let quiet;

beforeAll(async () => {
  operator = await operatorOf(gateway);
  quiet = { page: await operator.get("/operator"), traffic: await traffic() };
  const keyOf = (id) => gateway.must("POST", `/accounts/${encodeURIComponent(id)}/keys`, {});
  await gateway.statuses(8, "/a", await keyOf(HEAVY));
  await gateway.statuses(2, "/a", await keyOf("light"));
  await vi.waitUntil(async () => (await traffic()).admitted === 5, 15_000);
});

test("a quiet gateway says so", () => {
  expect(quiet.page.words).toContain("No requests in the last minute");
  expect(screenLines(quiet.traffic, "1m", { width: 80, height: 24 })[1]).toMatch(/^No requests/);
});

test("the first page has the culprit as text, and refreshes until it is paused", async () => {
  const { words, text, headers } = await operator.get("/operator", { last: "1h" });
  expect(words).toMatch(/Heaviest account &lt;img src=x&gt;界+ 80% of requests, .* 63% refused Refused 50%/);
  expect(words).toMatch(/Origin p99 [\d.]+ m?s p50 .* Limiter p99 [\d.]+ m?s p50 .* origin: Room for all/);
  expect(words).toContain("rate_limit_exceeded 5 100%");
  expect(text).not.toMatch(/<img|NaN/);
  expect([headers.refresh, headers["set-cookie"]]).toEqual(["5", undefined]);
  const paused = await operator.get("/operator", { paused: "1", last: "constructor" });
  expect([paused.status, paused.headers.refresh]).toEqual([200, undefined]);
});

test("the first page opens while the traffic object is down", async () => {
  await gateway.faults(DOWN);
  const { status, words, headers } = await operator.get("/operator");
  expect([status, headers.refresh]).toEqual([200, "5"]);
  expect(words).toMatch(/not available just now.*Find an account/);
});

test("top prints once into a pipe", async () => {
  const { code, stdout } = await run("top", "--last", "5m");
  expect(code).toBe(0);
  expect(stdout).toMatch(/^Last 5m.*\nRefused: 50% .*\nOrigin p99: .*\nLimiter p99: .*\nHeaviest account: <img/);
  expect((await json("top", "--last", "5m")).accounts[0]).toEqual({ account: HEAVY, admitted: 3, refused: 5 });
});

test.each([
  [80, 24],
  [40, 8],
  [3, 1],
])("top fits %i columns and %i rows, whatever the names", async (width, height) => {
  const names = Array.from({ length: 50 }, () => `\x1b[2J\n\u202e${HEAVY}`);
  const shown = {
    ...(await traffic()),
    accounts: names.map((account) => ({ account, admitted: 1, refused: 1 })),
    routes: names.map((route) => ({ route, admitted: 1, refused: 1 })),
  };
  const lines = screenLines(shown, "1m", { width, height });
  expect(lines).toHaveLength(height);
  expect(lines.filter((line) => stringWidth(line) > width || /[\p{Cc}\u202e]/u.test(line))).toEqual([]);
});

test("on a terminal, top outlasts a failing poll, and Ctrl-C gives the screen back", async () => {
  const asTerminal = "data:text/javascript,process.stdout.isTTY=true";
  const child = spawn(process.execPath, ["--import", asTerminal, await programBundle("src/tools/cli/bin.ts"), "top"], {
    env: { ESCLUSA_URL: gateway.url, ADMIN_TOKEN },
  });
  onTestFinished(() => child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (chunk) => {
    output += chunk;
  });
  const screen = () => output.split("\x1b[H").at(-1);
  await expect.poll(screen).toContain("Refused: 50%");
  await gateway.faults(DOWN);
  await expect.poll(screen).toMatch(/Not up to date.*Refused: 50%/s);
  await gateway.faults();
  await expect.poll(screen).not.toContain("Not up to date");
  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([0, null]);
  expect(output.endsWith("\x1b[?1049l")).toBe(true);
});

test.each([
  [{ level: 12.3, demand: 900 }, /^Shedding.* ask for 900 .* are held to 12 a second/],
  [{ level: 12.3, shadow: true }, /^Would shed.* sheds nothing.* would be held/],
  [{ total: 20, overloaded: true }, /overloaded.* at most 20, in place of 400/],
  [{ total: 200 }, /recovering/],
])("a fair share with %j says how it stands", (status, words) => {
  const { state, text } = shareStateOf({ ...quiet.traffic.shares[0], ...status });
  expect(`${state}. ${text}`).toMatch(words);
});

test("a few refusals are not rounded to none, nor nearly all to all", () => {
  expect([0, 1, 250, 9999, 10_001].map((part) => percentText(part, 10_000))).toEqual([
    "0%",
    "<0.1%",
    "2.5%",
    ">99%",
    "100%",
  ]);
});

test("a weight is set on the command line, and changed and removed in the console", async () => {
  const subject = { account: "light", name: "origin" };
  const overrides = async () => (await gateway.must("GET", "/accounts/light")).overrides;
  expect((await run("accounts", "update", "light", "--weight", "origin=0.05")).stdout).toContain("origin: weight 0.05");
  expect((await operator.get("/operator/account", subject)).words).toMatch(
    /Set weight.*origin weight 0.05 No end Edit/,
  );

  for (const weight of ["heavy", "0"]) {
    const { status, words } = await operator.submit("/operator/limit", subject, { weight });
    expect([status, words]).toEqual([400, expect.stringContaining("must be a number from 0.001")]);
  }
  await operator.submit("/operator/limit", subject, { weight: "4", until: "2200-01-01T00:00" });
  expect(await overrides()).toMatchObject({ origin: { weight: 4, standing: { weight: 0.05 } } });
  await operator.post("/operator/end-override", subject);
  await operator.submit("/operator/limit", subject, { weight: "" });
  expect(await overrides()).toEqual({});
});

test("the policy page lists fair shares and the plans' weights", async () => {
  expect((await operator.get("/operator/policy")).words).toMatch(
    /origin fair-share all accounts, by weight 400 per second, less while .* 500ms.* large origin: weight 0.25/,
  );
});
