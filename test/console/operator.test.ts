import { createHash } from "node:crypto";
import { beforeEach, expect, test } from "vitest";
import { defaultPolicy, ownGateway, sharedGateway } from "../support/gateway.ts";
import { customerOf, meterOf, operatorOf, ROOT } from "./visitor.ts";

const gateway = sharedGateway(defaultPolicy);
let operator;
beforeEach(async () => {
  operator = await operatorOf(gateway);
});

const follow = (answer) => operator.follow(answer);
const find = (text) => operator.post("/operator", { text });
const more = ({ text }, list) =>
  operator.get(new RegExp(`href="([^"#]*)[^"]*">More ${list}`).exec(text)[1].replaceAll("&amp;", "&"));

test("an account is found by its id, its start, a key or a key's hash", async () => {
  const { key } = await gateway.must("POST", "/accounts/find-one/keys", { id: "main" });
  await gateway.must("POST", "/accounts/find-two/keys");
  const hash = createHash("sha256").update(key).digest("hex");
  expect((await find(" find-one ")).headers.location).toBe(`${ROOT}/operator/account?account=find-one`);
  expect((await follow(await find("find-"))).words).toMatch(/find-one find-two/);
  for (const text of [key, hash, hash.toUpperCase()])
    expect((await find(text)).headers.location).toBe(`${ROOT}/operator/key?account=find-one&key=main`);
});

test("a search that finds nothing does not repeat what may be a key", async () => {
  const { status, headers, text, words } = await find("esk_mistyped");
  expect([status, headers.location]).toEqual([404, undefined]);
  expect(words).toContain("No id has that in it");
  expect(text).not.toContain("esk_mistyped");
});

test("ids with markup and slashes stay text on every page", async () => {
  const id = `a/../"><b id='x'>&amp;?#%2F+ñ</title>`;
  const { key } = await gateway.must("POST", `/accounts/${encodeURIComponent(id)}/keys`, { id, team: id });
  const pages = [
    await follow(await find(id)),
    await follow(await find(key)),
    await operator.get("/operator/search", { text: id }),
    await operator.get("/operator/team", { team: id }),
    await operator.get("/operator/revoke", { account: id, key: id }),
    await operator.get("/operator/limit", { account: id, name: "read" }),
    await operator.get("/operator/audit", { account: id }),
    await operator.get("/operator/edit-key", { account: id, key: id }),
    await (await customerOf(gateway, key)).get(""),
    await operator.get("/operator/account", { account: `no ${id}` }),
  ];
  expect(pages.map(({ status }) => status)).toEqual([...Array(9).fill(200), 404]);
  for (const { text } of pages) {
    expect(text).toContain("&gt;&lt;b id=");
    expect(text).not.toContain("<b id");
  }
});

test("a raised limit is in force at once, and removing the override puts the old one back", async () => {
  const { id: account, key, path } = await gateway.account();
  const inForce = async () => (await gateway.call("/v1/models", { key })).headers["x-ratelimit-limit"];
  const fields = { account, name: "read", limit: "5,000", window: "", until: "2200-01-01T09:30" };
  const page = await follow(await operator.post("/operator/limit", fields));
  expect(page.words).toMatch(/override was saved.* read 5,000 1 Jan 2200, 09:30 UTC/);
  expect((await gateway.must("GET", path)).overrides).toEqual({
    read: { limit: 5000, until: "2200-01-01T09:30:00.000Z" },
  });
  expect(await inForce()).toBe("5000");
  expect((await operator.get("/operator/limit", { account, name: "read" })).text).toContain('value="2200-01-01T09:30"');
  await operator.post("/operator/remove-override", { account, name: "read" });
  expect(await inForce()).toBe("1000");
});

test("a key's, a team's and a size's limits can be changed too", async () => {
  const { id: account, keyId } = await gateway.account({ team: "blue" });
  for (const [fields, terms] of [
    [{ account, key: keyId, name: "key-daily", limit: "700" }, "Spend up to 700.00 USD per day"],
    [{ team: "blue", name: "team-daily", limit: "900" }, "Spend up to 900.00 USD per day"],
    [{ account, name: "pending-bytes", limit: "5GiB" }, "5 GiB pending"],
    [{ account, name: "credits", limit: "unlimited" }, "Unlimited"],
  ])
    expect(meterOf(await follow(await operator.post("/operator/limit", fields)), fields.name)).toContain(terms);
  expect((await operator.get("/operator/account", { account })).words).toContain("key-daily: 0.00 USD of 700.00 USD");
});

test("a bad override changes nothing, and says why", async () => {
  const { id: account, path } = await gateway.account();
  for (const [fields, cause] of [
    [{ limit: "1,5" }, "is ambiguous: in “1,5”"],
    [{ limit: "-1" }, "cannot be negative"],
    [{ limit: "10000000000000000" }, "is too large: the most is 999,999,999,999,999"],
    [{ limit: "1GiB" }, "must be a whole number, or “Unlimited”"],
    [{ name: "credits" }, "credits needs a limit, or another of its numbers"],
    [{ limit: "5", until: "soon" }, "must be a time"],
    [{ limit: "5", until: "2020-01-01T00:00" }, "is in the past"],
    [{ name: "balance", limit: "5" }, "only deposits change"],
  ]) {
    const answer = await operator.post("/operator/limit", { account, name: "read", ...fields });
    expect(answer).toMatchObject({ status: 400, words: expect.stringContaining(cause) });
  }
  expect(await operator.post("/operator/limit", { account, name: "nothing", limit: "5" })).toMatchObject({
    status: 404,
    words: expect.stringContaining("no limit named"),
  });
  expect((await gateway.must("GET", path)).overrides).toEqual({});
});

test("a key is revoked only once that is confirmed", async () => {
  const { id: account, key, keyId } = await gateway.account();
  expect((await operator.get("/operator/revoke", { account, key: keyId })).words).toContain("cannot be undone");
  expect((await gateway.call("/anything", { key })).status).toBe(200);
  expect((await follow(await operator.post("/operator/revoke", { account, key: keyId }))).words).toContain("Revoked");
  expect((await gateway.call("/anything", { key })).status).toBe(401);
});

test("accounts, keys and holds come in pages that miss nothing", async () => {
  const { id: account, key, path } = await gateway.account({ funds: 10_000 });
  for (let index = 10; index < 40; index++) {
    await gateway.must("POST", `/accounts/paged-${index}/keys`);
    await gateway.must("POST", `${path}/keys`, { id: `extra-${index}` });
    const headers = { "x-body": JSON.stringify({ data: { taskId: `job-${index}` } }) };
    await gateway.call("/api/v1/jobs/createTask", { key, method: "POST", headers });
  }
  const page = await operator.get("/operator/account", { account });
  for (const [first, list, pattern] of [
    [await operator.get("/operator/search", { text: "aged-" }), "accounts", /paged-\d+/g],
    [page, "keys", /extra-\d+/g],
    [page, "holds", /job-\d+/g],
  ]) {
    const pages = [first, await more(first, list)].map(({ words }) => words.match(pattern));
    expect([pages[0].length, pages[1].length, new Set(pages.flat()).size]).toEqual([25, 5, 30]);
  }
  expect((await gateway.must("GET", `${path}/holds?limit=30`)).next).toBeUndefined();
  expect(meterOf(await operator.get("/operator/platform"), "platform-daily")).toContain("Held 0.003 USD");
});

test("the policy page shows the one in force, and every page warns of shadow", async () => {
  const own = await ownGateway({
    limits: { workers: { type: "capacity", limit: 5 } },
    routes: [{ paths: ["/*"], limits: ["workers"] }],
  });
  const { id: account, key: secret, keyId: key } = await own.account({ team: "blue" });
  const visitor = await operatorOf(own);
  expect((await visitor.get("/operator/policy")).words).toMatch(
    /Enforcing .* deployed file .* workers capacity platform/,
  );
  const pushed = {
    shadow: true,
    limits: { calls: { type: "token-bucket", limit: 9, window: "1s" } },
    plans: { pro: { calls: { burst: 90 } } },
    routes: [{ paths: ["/*"], limits: ["calls"] }],
  };
  await own.must("PUT", "/policy", pushed, { "Content-Type": "application/json" });
  expect((await visitor.get("/operator/policy")).words).toMatch(
    /Shadow .* Pushed .* 9 per second .* pro calls: burst 90/,
  );
  await own.must("PATCH", `/accounts/${account}`, { overrides: { calls: { limit: 1, window: "1h" } } });
  await own.statuses(2, "/anything", { key: secret });
  expect((await visitor.get("/operator/key", { account, key })).words).toMatch(/Status Active .* Used up/);
  for (const [page, query] of Object.entries({
    account: { account },
    key: { account, key },
    team: { team: "blue" },
    platform: {},
  }))
    expect((await visitor.get(`/operator/${page}`, query)).words, page).toContain("The policy is in shadow");
});

test("a quota's form sets its overage and starts from the present one, and a rate's has no such field", async () => {
  const { id: account, path } = await gateway.account();
  const form = async (name) => (await operator.get("/operator/limit", { account, name })).text;
  const page = await follow(await operator.post("/operator/limit", { account, name: "credits", overage: "5,000" }));
  expect(page.words).toContain("credits overage up to 5,000 No end");
  expect((await gateway.must("GET", path)).overrides).toEqual({ credits: { overage: 5000 } });
  expect(await form("credits")).toMatch(/name="overage"[^>]*value="5,000"/);
  expect(await form("read")).not.toContain('name="overage"');
  const refused = await operator.post("/operator/limit", { account, name: "credits", overage: "lots" });
  expect(refused).toMatchObject({ status: 400, words: expect.stringContaining("This must be a whole number") });
});
