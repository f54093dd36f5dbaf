import { beforeEach, expect, test } from "vitest";
import { operatorOf as commandLineOf } from "../cli/operator.ts";
import { defaultPolicy, ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { json } from "../support/origin.ts";
import { customerOf, fieldsOf, operatorOf, ROOT, TAB, visitorOf, withCurrency } from "./visitor.ts";

const gateway = sharedGateway(withCurrency(defaultPolicy, { code: "USD", decimals: 2 }));
let operator;
beforeEach(async () => {
  await gateway.clock(T0);
  operator = await operatorOf(gateway);
});

const change = async (form, query, fields) =>
  operator.follow(await operator.submit(`/operator/${form}`, query, fields));
const secretOf = ({ text }) => /esk_\w+/.exec(text)?.[0];
const statusOf = async (key) => (await gateway.call("/anything", { key })).status;

test("a new account's form that is sent twice makes one key, and shows its secret both times", async () => {
  const fields = {
    account: "Fresh Co",
    plan: "pro",
    name: "Main",
    team: "red",
    scopes: "read, write",
    expires_at: "2101-01-01T00:00",
  };
  const form = { ...(await operator.open("/operator/new-account")), ...fields };
  const answers = await Promise.all([1, 2].map(() => operator.post("/operator/new-account", form)));
  const [made, again] = answers.map(secretOf);
  expect({ again, works: await statusOf(made) }).toEqual({ again: made, works: 200 });
  expect((await operator.post("/operator/new-account", { ...form, account: "Other" })).status).toBe(409);
  expect(await gateway.must("GET", "/accounts/Fresh%20Co")).toMatchObject({
    plan: "pro",
    keys: [{ name: "Main", team: "red", scopes: ["read", "write"], expires_at: "2101-01-01T00:00:00.000Z" }],
  });
  expect(await operator.submit("/operator/new-account", undefined, fields)).toMatchObject({
    status: 400,
    words: expect.stringContaining("is the id of an account already"),
  });
  expect((await operator.post("/operator/new-key", { account: "nobody", form_id: "x" })).status).toBe(404);
});

test("a rotation happens once, and the note of its form goes with the session", async () => {
  const { id: account, key: old, keyId: key } = await gateway.account();
  const form = { ...(await operator.open("/operator/rotate", { account, key })), grace: "1h" };
  const secret = secretOf(await operator.post("/operator/rotate", form));
  expect(secretOf(await operator.post("/operator/rotate", form))).toBe(secret);
  expect(JSON.stringify(await gateway.object("directory", "dump"))).not.toContain(secret.slice(4));
  await gateway.clock(T0 + 61_000);
  const late = await operator.post("/operator/rotate", form);
  expect({ status: late.status, secret: secretOf(late) }).toEqual({ status: 409, secret: undefined });
  expect((await operator.get("/operator/key", { account, key })).words).toContain(
    "old secret works until 10 Jan 2100, 01:00",
  );
  await gateway.clock(T0 + 9 * 3_600_000);
  expect({ old: await statusOf(old), secret: await statusOf(secret) }).toEqual({ old: 401, secret: 200 });
  await gateway.object("directory", "wakeIfDue");
  const { rows } = await gateway.object("directory", "dump");
  expect(Object.keys(rows).filter((row) => row.startsWith("form/"))).toEqual([]);
});

test("editing a key changes only the fields that were edited", async () => {
  const kept = { expires_at: "2101-01-01T00:00:30.000Z", scopes: [] };
  const { id: account, keyId: key, path } = await gateway.account({ team: "old", ...kept });
  const fields = { name: "CI", team: "", scopes: "None", expires_at: "2101-01-01T00:00" };
  expect((await change("edit-key", { account, key }, fields)).words).toMatch(/key was saved.* Name CI Scopes None/);
  expect(await gateway.must("GET", `${path}/keys/${key}`)).toMatchObject({ name: "CI", team: null, ...kept });
  const past = await operator.submit("/operator/edit-key", { account, key }, { expires_at: "2099-01-01T00:00" });
  expect(past).toMatchObject({ status: 400, text: expect.stringMatching(/value="2099-01-01T00:00".*is in the past/) });
});

test("a key's page tells of its account's throttling and suspension, which a reset and a resumption end", async () => {
  const { id: account, key: secret, keyId: key, path, usage } = await gateway.account();
  const words = async () => (await operator.get("/operator/key", { account, key })).words;
  await gateway.must("PATCH", path, { overrides: { requests: { limit: 1 } } });
  await gateway.statuses(2, "/anything", { key: secret });
  expect(await words()).toMatch(/Now the account.{1,5}s limit requests has 0 .* Status Throttled/);
  expect(await words()).not.toContain("refused now");
  expect((await operator.submit("/operator/reset", { account })).words).toContain("Choose at least one limit");
  await change("reset", { account }, { "reset:requests": "on" });
  expect({ requests: (await usage("requests")).used, credits: (await usage("credits")).used }).toEqual({
    requests: 0,
    credits: 1,
  });
  await change("suspend", { account });
  expect({ status: await statusOf(secret), words: await words() }).toEqual({
    status: 403,
    words: expect.stringContaining("Status Account suspended"),
  });
  await operator.post("/operator/resume", { account });
  expect(await words()).toContain("Status Active");
});

test("a plan holds from now, as a trial, or from the period's end", async () => {
  const { id: account, path } = await gateway.account();
  const planAfter = async (fields) => {
    await change("plan", { account }, fields);
    const { plan, plan_until, next_plan } = await gateway.must("GET", path);
    return { plan, plan_until, next_plan };
  };
  expect(await planAfter({ plan: "pro", when: "trial", plan_until: "2100-01-20T00:00" })).toEqual({
    plan: "pro",
    plan_until: "2100-01-20T00:00:00.000Z",
    next_plan: null,
  });
  expect(await planAfter({ plan: "pro", when: "now" })).toEqual({ plan: "pro" });
  const [, when] = /name="when" value="(2[^"]*)"/.exec((await operator.get("/operator/plan", { account })).text);
  expect(await planAfter({ plan: "", when })).toEqual({
    plan: "pro",
    plan_until: "2100-02-01T00:00:00.000Z",
    next_plan: null,
  });
  await operator.post("/operator/end-plan", { account });
  expect((await gateway.must("GET", path)).plan).toBe(null);
  for (const [fields, cause] of [
    [{ when: "trial", plan_until: "" }, "This is needed for a trial"],
    [{ when: "now", plan_until: "2100-01-20T00:00" }, "This is only for a trial"],
    [{ plan: "gone" }, "The policy has no plan named gone"],
  ])
    expect((await operator.submit("/operator/plan", { account }, fields)).words).toContain(cause);
});

test("a timed override lies over the standing one, and can be ended early", async () => {
  const { id: account, path } = await gateway.account();
  const query = { account, name: "read" };
  await change("limit", query, { limit: "2,000", burst: "50", window: "per minute" });
  expect((await operator.get("/operator/limit", query)).text).toContain('value="2,000"');
  const timed = await change("limit", query, { limit: "9,000", until: "2100-01-11T00:00" });
  expect(timed.words).toMatch(
    /The burst stays.* read 9,000 11 Jan 2100.* End now read 2,000 per minute, burst 50 Comes back/,
  );
  const under = await change("limit", { ...query, layer: "standing" }, { limit: "3,000", burst: "" });
  expect(under.words).toContain("The timed one lies over it");
  await operator.post("/operator/end-override", query);
  expect((await gateway.must("GET", path)).overrides).toEqual({ read: { limit: 3000, window: "1m" } });
});

test("clearing a timed override's end ends it, and any numbers that are left stay for good", async () => {
  const { id: account, path } = await gateway.account();
  const query = { account, name: "read" };
  await change("limit", query, { limit: "2,000" });
  for (const [limit, notice, standing] of [
    ["", "The timed override was ended", 2000],
    ["9,000", "The override was saved", 9000],
  ]) {
    await change("limit", query, { limit: "9,000", until: "2100-01-11T00:00" });
    expect((await change("limit", query, { limit, until: "" })).words).toContain(notice);
    expect((await gateway.must("GET", path)).overrides).toEqual({ read: { limit: standing } });
  }
});

test("money is typed in the currency, and is offered no size", async () => {
  const { id: account, keyId: key, path } = await gateway.account();
  const query = { account, key, name: "key-daily" };
  await change("limit", query, { limit: "1,250.5" });
  expect((await gateway.must("GET", `${path}/keys/${key}`)).overrides).toEqual({ "key-daily": { limit: 125_050 } });
  const { text, words } = await operator.get("/operator/limit", query);
  expect(text).toContain('value="1,250.50 USD"');
  expect(words).not.toContain("GiB");
  expect((await operator.submit("/operator/limit", query, { limit: "1GiB" })).status).toBe(400);
});

test("a deposit that is sent twice, or again after a failure, is made once", async () => {
  const { id: account, object, usage } = await gateway.account();
  const form = { ...(await operator.open("/operator/deposit", { account })), amount: "12.50 USD" };
  await gateway.faults({ object, kind: "throw" });
  expect((await operator.post("/operator/deposit", form)).status).toBe(503);
  await gateway.faults();
  await Promise.all([1, 2].map(() => operator.post("/operator/deposit", form)));
  expect((await operator.follow(await operator.post("/operator/deposit", form))).words).toContain("deposit was made");
  expect((await operator.post("/operator/deposit", { ...form, amount: "1" })).status).toBe(409);
  await change("deposit", { account }, { amount: "-2.5", id: "refund 1" });
  expect((await usage("balance")).remaining).toBe(1000);
  expect((await operator.get("/operator/audit", { account })).words).toContain(
    "id: refund 1 limit: balance amount: -2.50 USD",
  );
});

test("a notice shows once, only on its page, and never by a link", async () => {
  const { id: account } = await gateway.account();
  const answer = await operator.submit("/operator/limit", { account, name: "read" }, { limit: "5" });
  const isShown = ({ words }) => words.includes("was saved");
  expect({
    elsewhere: isShown(await operator.get("/operator")),
    first: isShown(await operator.follow(answer)),
    second: isShown(await operator.follow(answer)),
    linked: isShown(await operator.get("/operator/account", { account, done: "saved" })),
  }).toEqual({ elsewhere: false, first: true, second: false, linked: false });
});

test("a change returns to its page and never out of the console, and a spent cursor to the first page", async () => {
  const { id: account, path } = await gateway.account({ id: "a" });
  await gateway.must("POST", `${path}/keys`, { id: "b" });
  const { text } = await operator.get("/operator/account", { account, keys_after: "a" });
  const form = await operator.open(/href="([^"]*\/revoke[^"]*)"/.exec(text)[1].replaceAll("&amp;", "&"));
  const page = `${ROOT}/operator/account?account=${account}`;
  const landing = async (fields) => (await operator.post("/operator/revoke", fields)).headers.location;
  expect({
    own: await landing(form),
    foreign: await landing({ ...form, back: "//elsewhere.invalid" }),
    spent: (await operator.get("/operator/account", { account, keys_after: "b" })).headers.location,
  }).toEqual({
    own: `${page}&keys_after=a#keys`,
    foreign: `${ROOT}/operator/key?account=${account}&key=b`,
    spent: page,
  });
});

test("a form whose session has ended or been replaced leads back to its page", async () => {
  const { id: account } = await gateway.account();
  const page = `${ROOT}/operator/suspend?account=${account}`;
  const form = await operator.open(page);
  const stranger = visitorOf(gateway);
  const [, next] = /name="next" value="([^"]*)"/.exec((await stranger.post("/operator/suspend", form)).text);
  expect((await stranger.post("/operator/sign-in", { credential: ADMIN_TOKEN, next })).headers.location).toBe(page);
  expect(await stranger.post("/operator/suspend", form)).toMatchObject({
    status: 403,
    text: expect.stringContaining(`href="${page}"`),
  });
});

test("a link from another site is asked for again, and shows and sets nothing", async () => {
  const page = `${ROOT}/operator/account?account=a`;
  const { headers, text } = await visitorOf(gateway, { ...TAB, "Sec-Fetch-Site": "cross-site" }).get(page);
  expect({ refresh: headers.refresh, cookie: headers["set-cookie"], hasForm: text.includes("<form") }).toEqual({
    refresh: `0; url=${page}`,
    cookie: undefined,
    hasForm: false,
  });
});

test.each([
  ["read", []],
  ["keys", ["new-key", "revoke"]],
  ["billing", ["deposit", "limit", "plan", "remove-override", "reset", "suspend"]],
])("the role %s is offered, and may post, only its own changes", async (role, offered) => {
  const { id: account, keyId: key, path } = await gateway.account();
  await gateway.must("PATCH", path, { overrides: { read: { limit: 5 } } });
  const named = await operatorOf(gateway, (await gateway.must("POST", "/tokens", { name: role, role })).token);
  const { text } = await named.get("/operator/account", { account });
  for (const form of ["new-key", "revoke", "deposit", "limit", "plan", "remove-override", "reset", "suspend"]) {
    const fields = { account, key: form === "revoke" ? key : "", name: "read" };
    expect({
      form,
      isOffered: text.includes(`/operator/${form}`),
      isAllowed: (await named.post(`/operator/${form}`, fields)).status !== 403,
    }).toEqual({ form, isOffered: offered.includes(form), isAllowed: offered.includes(form) });
  }
});

test("a named token is the audit log's actor, and revoking it ends its session", async () => {
  const { id: account, path } = await gateway.account();
  const { id, token } = await gateway.must("POST", "/tokens", { name: "support desk", role: "billing" });
  const named = await operatorOf(gateway, token);
  await named.submit("/operator/suspend", { account });
  for (const query of [{ account }, undefined])
    expect((await named.get("/operator/audit", query)).words).toContain(
      `support desk account.update ${account} suspended: false → true`,
    );
  await gateway.must("DELETE", `/tokens/${id}`);
  expect(await named.post("/operator/resume", { account })).toMatchObject({
    status: 401,
    words: expect.stringContaining("was revoked"),
  });
  expect((await gateway.must("GET", path)).suspended).toBe(true);
});

test("what a deploy has orphaned heads every page until it is dismissed", async () => {
  const policy = (name) => ({
    limits: { [name]: { type: "balance" } },
    routes: [{ paths: ["/*"], limits: [name], cost: { money: 1 } }],
  });
  const own = await ownGateway(policy("wallet"));
  const { id: account } = await own.account({ funds: 700 });
  await own.restart(policy("funds"));
  const visitor = await operatorOf(own);
  for (const page of ["", "/platform", "/policy", "/audit", `/usage?account=${account}`])
    expect((await visitor.get(`/operator${page}`)).words, page).toContain("A deploy has orphaned the limit wallet");
  await visitor.post("/operator/dismiss", { name: "wallet" });
  const { words } = await visitor.get("/operator/account", { account });
  expect(words).toContain("wallet (balance): 700 deposited");
  expect(words).not.toContain("A deploy has orphaned");
});

test.each(["key-daily", "team-daily"])("an account's cap on %s is set, and refuses its calls", async (name) => {
  const { id: account, key, path } = await gateway.account({ funds: 1000, team: `team-of-${name}` });
  expect((await change("limit", { account, name }, { limit: "0.50 USD" })).words).toContain("The override was saved");
  expect({
    overrides: (await gateway.must("GET", path)).overrides,
    status: (await gateway.call("/api/v1/jobs/createTask", { key, body: {} })).status,
    platform: (await operator.get("/operator/limit", { account, name: "platform-daily" })).status,
  }).toEqual({ overrides: { [name]: { limit: 50 } }, status: 402, platform: 404 });
});

test("a form changes only what its user edited, and not what was changed elsewhere since", async () => {
  const { id: account, keyId: key, path } = await gateway.account();
  const keyPath = `${path}/keys/${key}`;
  const form = await operator.untouched("/operator/edit-key", { account, key });
  const elsewhere = { scopes: ["read"], expires_at: "2101-01-01T00:00:30.000Z" };
  await gateway.must("PATCH", keyPath, elsewhere);
  const clash = await operator.post("/operator/edit-key", { ...form, scopes: "write" });
  expect(clash).toMatchObject({ status: 409, words: expect.stringContaining("changed elsewhere") });
  expect(fieldsOf(clash.text)).toMatchObject({ scopes: "write", expires_at: "2101-01-01T00:00" });
  await operator.post("/operator/edit-key", { ...form, name: "CI" });
  expect(await gateway.must("GET", keyPath)).toMatchObject({ name: "CI", ...elsewhere });

  const until = "2100-01-11T00:00:30.000Z";
  await gateway.must("PATCH", path, { overrides: { read: { limit: 5, until } } });
  const limit = await operator.untouched("/operator/limit", { account, name: "read" });
  await gateway.must("PATCH", path, { overrides: { read: { limit: 7, until } } });
  await operator.post("/operator/limit", { ...limit, burst: "3" });
  expect((await gateway.must("GET", path)).overrides).toEqual({ read: { limit: 7, burst: 3, until } });
});

test.each([
  ["remove-override", { overrides: { read: { limit: 5 } } }, { overrides: { read: { limit: 9, until: T0 + 60_000 } } }],
  ["end-plan", { plan: "pro", plan_until: T0 + 60_000 }, { plan_until: T0 + 120_000 }],
])("a stale button %s does nothing, and a fresh one works", async (action, first, second) => {
  const { id: account, path } = await gateway.account();
  const button = async () => {
    const { text } = await operator.get("/operator/account", { account });
    return fieldsOf(new RegExp(`/${action}".*?</form>`, "s").exec(text)[0]);
  };
  await gateway.must("PATCH", path, first);
  const stale = await button();
  const before = await gateway.must("PATCH", path, second);
  expect((await operator.follow(await operator.post(`/operator/${action}`, stale))).words).toContain(
    "Nothing was done",
  );
  expect(await gateway.must("GET", path)).toEqual(before);
  await operator.post(`/operator/${action}`, await button());
  expect(await gateway.must("GET", path)).toMatchObject({ plan: null, overrides: {} });
});

test("an untouched form changes nothing, and a trial needs a plan", async () => {
  const { id: account, keyId: key, path } = await gateway.account();
  const trial = { plan: "pro", plan_until: T0 + 90_000, overrides: { read: { limit: 5, until: T0 + 90_000 } } };
  const before = await gateway.must("PATCH", path, trial);
  for (const [form, query] of Object.entries({ plan: {}, limit: { name: "read" }, "edit-key": { key } })) {
    const fields = await operator.untouched(`/operator/${form}`, { account, ...query });
    const { words } = await operator.follow(await operator.post(`/operator/${form}`, fields));
    expect(words, form).toContain("Nothing was changed");
  }
  const form = await operator.untouched("/operator/plan", { account });
  expect((await operator.post("/operator/plan", { ...form, plan: "" })).words).toContain("A trial needs a plan");
  expect(await gateway.must("GET", path)).toEqual(before);
  await operator.post("/operator/plan", { ...form, when: "now" });
  expect((await gateway.must("GET", path)).plan_until).toBeUndefined();
});

test("a period is closed once, by a double click and by a second tab", async () => {
  const { id: account } = await gateway.account();
  const open = async () => ({ ...(await operator.untouched("/operator/plan", { account })), close_period: "on" });
  const [form, otherTab] = [await open(), await open()];
  const answers = await Promise.all([1, 2].map(() => operator.post("/operator/plan", form)));
  answers.push(await operator.post("/operator/plan", otherTab));
  const { items } = await gateway.must("GET", `/audit?account=${account}`);
  expect(answers.map(({ status }) => status)).toEqual([303, 303, 409]);
  expect(items.filter(({ after }) => after.close_period)).toHaveLength(1);
});

test("a key's form that met an outage halfway gives one key when it is sent again", async () => {
  const form = { ...(await operator.untouched("/operator/new-account")), account: "halfway" };
  await gateway.faults({ object: "account:halfway", kind: "throw" });
  expect((await operator.post("/operator/new-account", form)).status).toBe(503);
  await gateway.faults();
  expect(await statusOf(secretOf(await operator.post("/operator/new-account", form)))).toBe(200);
  expect((await gateway.must("GET", "/accounts/halfway")).keys).toHaveLength(1);
});

test("a withdrawal of more than the allowance is refused, and keeps its input", async () => {
  const { id: account } = await gateway.account();
  const typed = { amount: "-25,000", id: "oops" };
  const { status, text, words } = await operator.submit("/operator/deposit", { account, name: "credits" }, typed);
  expect({ status, fields: fieldsOf(text) }).toMatchObject({ status: 400, fields: typed });
  expect(words).toMatch(/is more than can be taken away.* 20,000 credits per month/);
});

test("an account or a team whose id looks like another's is made only after a question", async () => {
  await gateway.must("POST", "/accounts/Acme%20Corp/keys", { team: "Équipe" });
  const ask = (fields) => operator.submit("/operator/new-account", undefined, fields);
  expect((await ask({ account: "other", team: "equipe" })).words).toContain("The team “Équipe” exists already");
  expect((await ask({ account: "ACME-corp" })).status).toBe(409);
  const asked = await ask({ account: "acme corp" });
  expect(asked.words).toContain("The account “Acme Corp” exists already");
  expect((await gateway.admin("GET", "/accounts/acme%20corp")).status).toBe(404);
  const ticked = fieldsOf(asked.text.replace('name="confirmed"', "$& checked"));
  expect((await operator.post("/operator/new-account", { ...ticked, account: "acmecorp" })).status).toBe(409);
  expect(await statusOf(secretOf(await operator.post("/operator/new-account", ticked)))).toBe(200);
});

test("a secret that was rotated away is found as such, and the audit log tells of the rotation", async () => {
  const { id: account, key: first, keyId, path } = await gateway.account();
  const rotate = async (grace) => (await gateway.must("POST", `${path}/keys/${keyId}/rotate`, { grace })).key;
  const find = async (text) => (await operator.follow(await operator.post("/operator", { text }))).words;
  const [second, third] = [await rotate("0s"), await rotate("1h")];
  expect(await find(first)).toContain("The secret that you looked for no longer works");
  expect(await find(second)).toContain("works only until its grace ends");
  expect(await find(third)).not.toContain("you looked for");
  expect((await operator.get("/operator/audit", { account })).words).toMatch(
    /The secret was replaced grace_until.* The secret was replaced, and the old one stopped working at once/,
  );
});

test.each([
  ["key-daily", /The key Web.{1,5}s key-daily : Used up/],
  ["team-daily", /The team spent.{1,5}s team-daily : Used up/],
])("an account whose only key has used up %s is throttled, though nothing was refused", async (cap, cause) => {
  const team = cap === "team-daily" ? "spent" : undefined;
  const { id: account, key, path } = await gateway.account({ funds: 1000, name: "Web", team });
  await gateway.must("PATCH", path, { overrides: { [cap]: { limit: 100 } } });
  await gateway.call("/api/v1/jobs/createTask", { key, body: {}, headers: { "x-body": '{"data":{"taskId":"t"}}' } });
  const words = async () => (await operator.get("/operator/account", { account })).words;
  expect(await words()).toMatch(cause);
  expect(await words()).toContain("Status Throttled Plan");
  await gateway.must("POST", `${path}/keys`, {});
  expect(await words()).toContain("Status Some keys throttled");
});

test("a chat that is still running is marked, and is found by a pasted header in both searches", async () => {
  const { id: account, key } = await gateway.account({ funds: 1_000_000 });
  const arrived = new Promise((resolve) => {
    gateway.origin.handler = (_, response) => resolve(response);
  });
  const chat = gateway.call("/demo/chat", { key, body: { messages: [] } });
  const response = await arrived;
  const [{ request_id: id }] = (await gateway.must("GET", `/accounts/${account}/requests`)).items;
  const text = `X-Request-Id: ${id}`;
  const found = await operator.follow(await operator.post("/operator", { text }));
  expect(found.words).toContain(`UTC Running ${id}`);
  expect((await operator.get("/operator/requests.csv", { account })).text).toMatch(/,running\r\n.*,true\r\n$/);
  json(response, { usage: { prompt_tokens: 1, completion_tokens: 1 } });
  await chat;
  const words = async () => (await operator.get("/operator/requests", { account, id: text })).words;
  await expect.poll(words).toContain(`UTC ${id}`);
  expect((await operator.post("/operator", { text: `req_${"0".repeat(32)}` })).words).toContain("No paid request");
});

test("periods that bill come before keys' daily counts, keys have names, and files have money as decimals", async () => {
  const { id: account, key, path } = await gateway.account({ funds: 100_000, name: "Web" });
  await gateway.must("POST", `${path}/deposits`, { id: "back", amount: -5 });
  await statusOf(key);
  for (const day of [22, 23]) {
    await gateway.clock(T0 + day * 86_400_000);
    const headers = { "x-body": '{"usage":{"prompt_tokens":4,"completion_tokens":1}}' };
    await gateway.call("/demo/chat", { key, body: { messages: [] }, headers });
  }
  await gateway.clock(T0 + 25 * 86_400_000);
  const visitor = await customerOf(gateway, key);
  expect((await visitor.get("/periods")).words).toMatch(
    /Overage 1 Jan 2100 to 31 Jan 2100 credits .* key-daily \w+ Web/,
  );
  expect((await visitor.get("/usage", { by: "key" })).words).toContain("Web");
  expect((await visitor.get("/usage.csv")).text).toMatch(/cost_money,cost_money_usd,.*2100-02-01,1,0,7,0\.07,/s);
  expect((await visitor.get("/periods.csv")).text).toMatch(
    /granted,used_usd,included_usd,overage_usd,granted_usd\r\n.*,0\.07,unlimited,0\.00,0\.00\r\n.*credits.*,,,,\r\n/s,
  );
  const deposits = await (await operatorOf(gateway)).get("/operator/deposits.csv", { account });
  expect(deposits.text).toMatch(/reverses,amount_usd,remaining_usd\r\n.*,-5,,,,-0\.05,\r\n/s);
  const exported = ["usage", "export", "--from", "2100-02-01", "--to", "2100-02-28", "--account", account];
  const { stdout } = await commandLineOf(gateway).run(...exported);
  expect(stdout).toMatch(/,credits,money,money_usd,.*,14,0\.14,/s);
});
