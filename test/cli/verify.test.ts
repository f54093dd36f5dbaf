import { spawn } from "node:child_process";
import { once } from "node:events";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { programBundle } from "../support/bundles.ts";
import { inTurn } from "../support/command.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { json, obedient, startOrigin } from "../support/origin.ts";

const WEBHOOK_SECRET = `whsec_${"c2VjcmV0".repeat(4)}`;
const ORIGIN_SECRET = "the-origin-secret";
const ACCOUNT = "account:esclusa-verify-";
const RUN = `/verify/${"a".repeat(32)}`;

/** Nothing in it may sway a run: it refuses nobody, has a full fair share and no catch-all, and takes no bearer key. */
const POLICY = `
shadow = true
on_failure = "allow"
identity = { headers = ["x-token"], jwt = { issuer = "i", audience = "a", jwks_url = "http://127.0.0.1/keys" } }
[limits]
credits = { type = "quota", limit = 1, period = "month", alert_at = [50], always = true }
share = { type = "fair-share", limit = 1, window = "1s", always = true }
[[routes]]
paths = ["/chat"]
origin = "provider"
[[routes]]
paths = ["/hello"]
`;

const [receiver, provider] = [await startOrigin(), await startOrigin()];
const gateway = sharedGateway(POLICY, {
  variables: {
    ORIGIN_SECRET,
    ORIGIN_PROVIDER: provider.url,
    ORIGIN_PROVIDER_CREDENTIAL: "sk-costs-money",
    WEBHOOK_URL: receiver.url,
    WEBHOOK_SECRET,
  },
});
const answering = (status, body) => (_, response) => response.writeHead(status).end(body);
const guarded = ({ headers }, response) => json(response, {}, headers["esclusa-secret"] === ORIGIN_SECRET ? 404 : 403);

beforeEach(() => {
  for (const server of [receiver, provider, gateway.origin]) Object.assign(server, { calls: [], handler: obedient });
});
afterAll(() => {
  for (const server of [receiver, provider]) server.close();
});

const command = (args, url = gateway.url, token = ADMIN_TOKEN) =>
  inTurn(["verify", "--url", url, "--token", token, ...args]);

/** The details of the checks that failed, by name. */
async function failures(args = [], url) {
  const { code, stdout } = await command(["--json", ...args], url);
  const { ok, checks } = JSON.parse(stdout);
  expect({ code, ok }).toEqual({ code: 1, ok: false });
  return Object.fromEntries(checks.filter((check) => !check.ok).map(({ name, detail }) => [name, detail]));
}

/** Every row and alarm of every object, and every key in KV. */
async function stored() {
  await gateway.must("GET", "/accounts");
  const objects = {};
  for (const name of (await gateway.called()).filter((each) => each !== "kv")) {
    const { rows, alarm } = await gateway.object(name, "dump");
    if (alarm !== null || Object.keys(rows).length > 0) objects[name] = { rows, alarm };
  }
  const { keys } = await (await gateway.miniflare.getKVNamespace("CACHE")).list({ prefix: "key/" });
  return { objects, keys };
}

/** A proxy in front of the gateway. `edit` may change the answer, or give one of its own in place of `forward`'s. */
async function proxied(edit) {
  const proxy = await startOrigin(async (call, response) => {
    const { method, url, headers } = call;
    const forward = () => gateway.call(url, { method, headers: { Authorization: headers.authorization } });
    const answer = await edit(call, forward);
    response.writeHead(answer.status, answer.headers).end(answer.text);
  });
  onTestFinished(proxy.close);
  return proxy.url;
}

test("two runs at once pass under a policy that enforces nothing, and leave nothing", async () => {
  gateway.origin.handler = guarded;
  const before = await stored();
  const [plain, asJson] = await Promise.all([command([]), command(["--json", "--origin", gateway.origin.url])]);

  expect(plain).toMatchObject({ code: 0, stderr: "" });
  expect(plain.stdout).toMatch(/^ok +latency +A decision took \d+ ms at the median/);
  expect(plain.stdout).toMatch(/^skip +origin-secret +Give --origin/m);
  expect(plain.stdout).toContain(`No check failed at ${new URL(gateway.url).origin}.`);
  const { ok, checks, ...rest } = JSON.parse(asJson.stdout);
  expect({ code: asJson.code, ok, rest }).toEqual({ code: 0, ok: true, rest: {} });
  expect(checks.filter((check) => check.ok && !check.skipped).map(({ name }) => name)).toEqual([
    ...["latency", "exactness", "retry-after", "hold", "revocation", "alarm", "webhook"],
    ...["origin ORIGIN_PROVIDER", "origin ORIGIN", "origin-secret", "clean-up"],
  ]);

  expect(await stored()).toEqual(before);
  expect(await gateway.must("GET", "/traffic")).toMatchObject({ admitted: 0, accounts: [], routes: [] });
  expect(gateway.logs()).toEqual([]);
  const events = receiver.calls.map(({ body, headers }) => new Webhook(WEBHOOK_SECRET).verify(body, headers));
  expect(events).toEqual(Array(2).fill({ type: "webhook.test", timestamp: expect.any(String), data: {} }));
  expect(provider.calls.map(({ method, url }) => `${method} ${url}`)).toEqual(["GET /", "GET /"]);
  expect(JSON.stringify(provider.calls)).not.toMatch(/sk-costs-money|secret|esclusa-account/);
});

const garble = (op, from, to) => ({ object: ACCOUNT, op, kind: "garbled-call", from, to });

test("each wrong count fails its check, as do a lost alarm, a receiver that is gone, and a dead or open origin", async () => {
  const before = await stored();
  await gateway.faults(
    garble("admit", '"limit":20\\b', '"limit":21'),
    garble("settle", '"money":12', '"money":13'),
    garble("changeKey", '"revoked":true', '"revoked":false'),
    { object: "value:", kind: "lost-alarm" },
  );
  // A 410 to a real event would pause all events.
  receiver.handler = answering(410);
  provider.handler = answering(530);
  expect(await failures(["--alarm-wait", "1ms", "--origin", gateway.origin.url])).toEqual({
    exactness: expect.stringMatching(/limit of 20, 21 passed, 29 got 429.*Finish any gradual deploy/),
    hold: expect.stringMatching(/settled twice at 12, which charged 13.*report this/),
    revocation: expect.stringMatching(/its next call got 200.*report this/),
    alarm: expect.stringMatching(/had not fired.*--alarm-wait 90s/),
    webhook: expect.stringMatching(/the receiver answered 410\. Check WEBHOOK_URL/),
    "origin ORIGIN_PROVIDER": expect.stringMatching(/Cloudflare answered 530.*Check its address/),
    "origin-secret": expect.stringMatching(/with no secret got 200.*Have the origin answer 401 or 403/),
  });
  expect(await stored()).toEqual(before);
});

test("a Retry-After that is too short fails, as do an origin on the same zone and one that takes any secret", async () => {
  const url = await proxied(async (_, forward) => {
    const answer = await forward();
    if (answer.status === 429) answer.headers["retry-after"] = "1";
    return answer;
  });
  // However slowly this test runs, the bucket has no token a second later.
  await gateway.faults(garble("admit", '"windowMs":2000\\b', '"windowMs":60000'));
  provider.handler = answering(404, "error code: 1042");
  gateway.origin.handler = ({ headers }, response) => json(response, {}, headers["esclusa-secret"] ? 200 : 401);
  expect(await failures(["--origin", gateway.origin.url], url)).toEqual({
    "retry-after": expect.stringMatching(/said to wait 1 s, and a call after that got 429/),
    "origin ORIGIN_PROVIDER": expect.stringMatching(/error 1042\. Make it a service binding/),
    "origin-secret": expect.stringMatching(/with a wrong secret got 200/),
  });
});

test("a proxy that drops Retry-After or bars the clean-up is named, and a later run erases what was left", async () => {
  const before = await stored();
  const url = await proxied(async ({ method }, forward) => {
    const answer = method === "DELETE" ? { status: 405, headers: {} } : await forward();
    delete answer.headers["retry-after"];
    return answer;
  });
  provider.handler = (_, response) => response.destroy();
  gateway.origin.handler = answering(403);
  expect(await failures(["--origin", gateway.origin.url], url)).toEqual({
    "retry-after": expect.stringMatching(/had no Retry-After\. Let that header through/),
    "origin ORIGIN_PROVIDER": expect.stringMatching(/could not be reached\. Check its address/),
    "origin-secret": expect.stringMatching(/so was the gateway's GET \/\. Check that it has the same ORIGIN_SECRET/),
    "clean-up": expect.stringMatching(/Run `esclusa accounts erase esclusa-verify-\w{32}/),
  });

  await gateway.faults({ object: ACCOUNT, op: "addKey", kind: "throw", times: 1 });
  expect((await gateway.admin("PUT", `/verify/${"c".repeat(32)}`)).status).toBe(503);
  await gateway.clock(Date.now() + 601_000);
  await gateway.must("PUT", RUN);
  await gateway.must("DELETE", RUN);
  expect(await stored()).toEqual(before);
});

test("objects that fail from the start fail the first check, and leave no half-made account", async () => {
  const before = await stored();
  for (const fault of [{ op: "deposit", kind: "failed-write" }, { kind: "throw" }]) {
    await gateway.faults({ object: ACCOUNT, ...fault });
    expect(await failures()).toEqual({ account: expect.stringMatching(/An object failed.*Check the Worker's log/) });
    expect(await stored()).toEqual(before);
  }
});

test("a limiter that is slow and then fails, broken origins and paused events fail their checks", async () => {
  const routes = [
    { paths: ["/a"], origin: "unset" },
    { paths: ["/b"], origin: "hung", origin_timeout: "50ms" },
    { paths: ["/c"], origin: "down" },
    { paths: ["/d"] },
  ].map((route) => ({ ...route, limits: [] }));
  const other = await ownGateway(
    { limiter_timeout: "10ms", routes },
    {
      variables: {
        ORIGIN_HUNG: provider.url,
        ORIGIN_DOWN: `${provider.url}/down`,
        WEBHOOK_URL: receiver.url,
        WEBHOOK_SECRET,
      },
    },
  );
  provider.handler = ({ url }, response) => url === "/down/" && json(response, {}, 503);
  other.origin.handler = answering(403);
  await other.run("undelivered", { op: "pause", paused: true });
  await other.faults(
    { object: ACCOUNT, op: "admit", kind: "late-reply", ms: 15, times: 10 },
    { object: ACCOUNT, op: "admit", kind: "throw" },
  );
  const undecided = expect.stringMatching(/did not decide a call \(.*injected.*Check the Worker's log/);
  expect(await failures(["--origin", other.origin.url], other.url)).toEqual({
    latency: expect.stringMatching(/limiter_timeout is 10 ms: raise it/),
    ...{ exactness: undecided, "retry-after": undecided, hold: undecided, revocation: undecided },
    webhook: expect.stringMatching(/Run `esclusa events resend`/),
    "origin ORIGIN_UNSET": expect.stringMatching(/ORIGIN_UNSET is not set.*Set it/),
    "origin ORIGIN_HUNG": expect.stringMatching(/did not answer in 50 ms\. Check its address/),
    "origin ORIGIN_DOWN": expect.stringMatching(/with 503\. Check that the API/),
    "origin-secret": expect.stringMatching(/no secret to send\. Set ORIGIN_SECRET/),
  });
  expect(receiver.calls).toEqual([]);
});

test("Ctrl-C with a hold open and an origin that hangs leaves nothing, and bills nobody", async () => {
  const before = await stored();
  provider.handler = () => {};
  const url = await proxied(async (call, forward) => {
    if (!call.url.endsWith("/settlement")) return forward();
    child.kill("SIGINT");
    await vi.waitFor(() => expect(stderr).toContain("Cleaning up"), 10_000);
    return { status: 502 };
  });
  const args = [await programBundle("src/tools/cli/bin.ts"), "verify", "--url", url, "--token", ADMIN_TOKEN];
  const child = spawn(process.execPath, args);
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  expect(await once(child, "close")).toEqual([1, null]);
  expect(stderr).toContain("Stopped before the end. The run's account is erased");
  expect(await stored()).toEqual(before);
  expect(receiver.calls.map(({ body }) => JSON.parse(body).type)).toEqual(["webhook.test"]);
});

test("an older gateway, another server, a wrong token and a low role each get a plain message", async () => {
  const older = await proxied(() => gateway.admin("PUT", "/not-in-this-release"));
  const { token } = await gateway.must("POST", "/tokens", { name: "ann", role: "billing" });
  for (const [url, given, message] of [
    [older, ADMIN_TOKEN, "of an older release"],
    [gateway.origin.url, ADMIN_TOKEN, "did not answer as a gateway does"],
    [gateway.url, "wrong", "did not take the admin token. Check ADMIN_TOKEN"],
    [gateway.url, token, "role is billing, and gateway.verify needs admin"],
  ])
    expect(await command([], url, given)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
});

test("the gateway's own address cannot pass for a guarded origin", async () => {
  expect(await command(["--origin", new URL("/hello", gateway.url).href])).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("--origin is the gateway's address"),
  });
});

test("the gateway's side serves only an admin's open run, and spares a customer with an id like a run's", async () => {
  const steps = ["POST /calls/exact", "PUT /alarm", "POST /origins/ORIGIN", "POST /webhook", "POST /settlement"];
  const statuses = (call) =>
    Promise.all(steps.map((step) => step.split(" ")).map(async ([method, path]) => (await call(method, path)).status));
  const customer = `/accounts/esclusa-verify-${"b".repeat(32)}`;
  const { key } = await gateway.must("POST", `${customer}/keys`, {});
  await gateway.must("PUT", `${customer}-keyless`);
  await gateway.must("PATCH", `${customer}-keyless`, { billing_day: 2 });
  const before = await stored();
  expect(await statuses((method, path) => gateway.admin(method, RUN + path))).toEqual([401, 404, 404, 404, 404]);

  await gateway.clock(Date.now() + 601_000);
  const opened = await gateway.admin("PUT", RUN);
  expect(opened.text).not.toContain("esk_");
  const headers = { Authorization: `Bearer ${key}` };
  const asCustomer = (method, path) => gateway.call(`/_esclusa${RUN}${path}`, { method, headers });
  expect(await statuses(asCustomer)).toEqual(Array(5).fill(401));
  expect((await gateway.admin("POST", `${RUN}/calls/hello`)).status).toBe(404);
  expect((await gateway.admin("POST", `${RUN}/origins/ORIGIN_SECRET`)).status).toBe(404);
  await gateway.must("DELETE", RUN);
  expect([...gateway.origin.calls, ...receiver.calls]).toEqual([]);
  expect(await stored()).toEqual(before);
});

test("only so many runs can be open at once", async () => {
  const open = (index) => gateway.admin("PUT", `/verify/${String(index).padStart(32, "0")}`);
  await Promise.all(Array.from({ length: 10 }, (_, index) => open(index)));
  expect(await open(10)).toMatchObject({ status: 409, body: { error: expect.stringContaining("10 runs") } });
});
