import { expect, test } from "vitest";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { DAY_MS, POLICY, refuseKeys, usedAccount } from "./history-account.ts";
import { customerOf, operatorOf, ROOT, visitorOf, withCurrency } from "./visitor.ts";

const gateway = sharedGateway(POLICY);

const follow = (visitor, { text }, name) =>
  visitor.get(new RegExp(`href="([^"#]*)[^"]*"[^>]*>${name}<`).exec(text)[1].replaceAll("&amp;", "&"));
const barsOf = ({ text }) => [...text.matchAll(/<g><title>(.*?)<\/title>/g)].map(([, title]) => title);
const linesOf = ({ text }) => text.split("\r\n");

async function customer() {
  const account = await usedAccount(gateway);
  return { ...account, visitor: await customerOf(gateway, account.key) };
}

test("the charts, totals and table of days agree, for a customer and an operator", async () => {
  const { id, visitor } = await customer();
  const operator = await operatorOf(gateway);
  const pages = [
    await follow(visitor, await visitor.get(""), "History"),
    await follow(operator, await operator.get("/operator/account", { account: id }), "History"),
  ];
  for (const page of pages) {
    expect(page.words).toContain("1 Jan 2100 to 31 Jan 2100 Admitted 8 Refused 1 Credits 6 Money 200");
    expect(page.words).toContain("12 Jan 2100 3 1 1 200 10 Jan 2100 5 0 5 0");
    expect(barsOf(page)).toEqual([
      "10 Jan 2100: 5",
      "12 Jan 2100: 1",
      "10 Jan 2100: 5 admitted, 0 refused",
      "12 Jan 2100: 3 admitted, 1 refused",
    ]);
  }
  expect(barsOf(await follow(visitor, pages[0], "Money"))[0]).toBe("12 Jan 2100: 200");
});

test("a range is chosen by name or by its days, and a bad one says why", async () => {
  const { visitor } = await customer();
  const page = await visitor.get("/usage");
  expect((await follow(visitor, page, "Last month")).words).toContain(
    "no usage on record for 1 Dec 2099 to 31 Dec 2099",
  );
  expect((await follow(visitor, page, "30 days")).words).toContain("14 Dec 2099 to 12 Jan 2100 Admitted 8");
  for (const [query, status, words] of [
    [{ from: "2100-01-11", to: "" }, 200, "11 Jan 2100 to 12 Jan 2100 Admitted 3"],
    [{ to: "2100-01-10" }, 200, "1 Jan 2100 to 10 Jan 2100 Admitted 5"],
    [{ from: "0001-01-01", to: "9999-12-31", unit: "constructor" }, 200, "Admitted 8"],
    [{ from: "2100-01-12", to: "2100-01-11" }, 400, "This day comes after the last day, 11 Jan 2100"],
    [{ from: '"><b>', to: "2100-02-30" }, 400, "This must be a day"],
    [{ by: "team" }, 400, "must be key or route"],
    [{ by: "key", after: "99" }, 200, "No more keys"],
  ]) {
    const answer = await visitor.get("/usage", query);
    expect(answer).toMatchObject({ status, words: expect.stringContaining(words) });
    expect(answer.text).not.toMatch(/NaN|<b>/);
  }
});

test("keys and routes are summed over the days, with the largest first", async () => {
  const { visitor } = await customer();
  const keys = await visitor.get("/usage", { by: "key" });
  expect(keys.words).toContain("web 5 0 5 0 batch 3 1 1 200");
  expect((await follow(visitor, keys, "Refused")).words).toContain("batch 3 1 1 200 web 5 0 5 0");
  expect((await follow(visitor, keys, "By route")).words).toMatch(/\/search 6 1 6 0 .*\/paid 2 0 0 200/);
});

test("5,000 keys come 25 to a page, and all in the file, whose units may first show on its last page", async () => {
  const { visitor, ...account } = await customer();
  await refuseKeys(gateway, account, T0, 5000);
  const first = await visitor.get("/usage", { by: "key", order: "refused" });
  expect(first.words).toMatch(/Refused 12,502,501 .* Keys 1 to 25 of 5,002 .* Money k4999 0 5,000 /);
  expect((await follow(visitor, first, "More keys")).words).toMatch(/Keys 26 to 50 of 5,002 .* Money k4974 /);
  const lines = linesOf(await follow(visitor, first, "Download CSV"));
  expect({ count: lines.length, start: lines.slice(0, 2), end: lines.slice(-3) }).toEqual({
    count: 5004,
    start: ["\uFEFFday,key,admitted,refused,cost_credits,cost_money", "2100-01-10,k0,0,1,0,0"],
    end: ["2100-01-10,web,5,0,5,0", "2100-01-12,batch,3,1,1,200", ""],
  });
  expect(lines.filter((line) => line.includes("\uFEFF"))).toHaveLength(1);
});

test("a download that fails partway is an error page, and no file", async () => {
  const { visitor, ...account } = await customer();
  await refuseKeys(gateway, account, T0, 1500);
  await gateway.faults(
    { object: account.object, op: "usage", kind: "late-call", ms: 0, times: 1 },
    { object: account.object, op: "usage", kind: "throw" },
  );
  const { status, headers } = await visitor.get("/usage.csv", { by: "key" });
  expect({ status, file: headers["content-disposition"] }).toEqual({ status: 503, file: undefined });
});

test("ids stay text in a page, a spreadsheet and the file's name", async () => {
  await gateway.clock(T0);
  const [account, id] = ['../"ñ<b>', '=HYPERLINK("x"),<b>'];
  const { key } = await gateway.must("POST", `/accounts/${encodeURIComponent(account)}/keys`, { id });
  await gateway.call("/search", { key });
  const operator = await operatorOf(gateway);
  const page = await operator.get("/operator/usage", { account, by: "key" });
  expect(page.text).not.toContain("<b>");
  const file = await follow(operator, page, "Download CSV");
  expect(linesOf(file)[1]).toBe(`2100-01-10,"'=HYPERLINK(""x""),<b>",1,0,1`);
  expect(file.headers).toMatchObject({
    "content-disposition": 'attachment; filename="_b_-usage-by-key-2100-01-01-to-2100-01-31.csv"',
    "content-length": String(file.bytes.length),
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
  });
});

test("an ended period shows what was included and the overage, and links to its days", async () => {
  const { key } = await usedAccount(gateway);
  await gateway.clock(T0 + 30 * DAY_MS);
  const visitor = await customerOf(gateway, key);
  const page = await visitor.get("/periods");
  expect(page.words).toContain("From grants Overage 1 Jan 2100 to 31 Jan 2100 credits credits None 6 4 0 2");
  expect((await follow(visitor, page, "1 Jan 2100 to 31 Jan 2100")).words).toContain("Credits 6");
  expect(linesOf(await follow(visitor, page, "Download CSV"))[1]).toBe(
    "credits,,credits,2100-01-01T00:00:00.000Z,2100-02-01T00:00:00.000Z,6,4,2,1,,0",
  );
});

test("paid requests come in pages, are found by id, and are marked while held and once estimated", async () => {
  const { key, visitor } = await customer();
  await gateway.statuses(25, "/paid", { key });
  const { headers } = await gateway.call("/task", { key, headers: { "x-body": '{"id":"t1"}' } });
  const id = headers["x-request-id"];
  const first = await visitor.get("/requests");
  const pages = [first, await follow(visitor, first, "More requests")];
  expect(pages.map(({ text }) => text.match(/<time/g).length)).toEqual([25, 3]);
  expect((await visitor.get("/requests", { id: ` ${id} ` })).words).toMatch(/UTC Held .* money: 300 held/);
  const lines = linesOf(await visitor.get("/requests.csv"));
  expect({ header: lines[0], count: lines.length, held: lines.find((line) => line.startsWith(id)) }).toEqual({
    header: "\uFEFFrequest_id,at,key,route,model,estimated,cost_money,held_money",
    count: 30,
    held: expect.stringMatching(/,false,0,300$/),
  });
  await gateway.clock(T0 + 2 * DAY_MS + 2 * 3_600_000);
  expect((await visitor.get("/requests", { id })).words).toMatch(/UTC Estimated .* money: 300 /);

  const other = await customerOf(gateway, (await gateway.account()).key);
  for (const unknown of [id, "x".repeat(300)])
    expect(await other.get("/requests", { id: unknown })).toMatchObject({
      status: 404,
      words: expect.stringContaining("No paid request has that id"),
    });
});

test("deposits are for the operator alone", async () => {
  const { id: account, path, visitor } = await customer();
  await gateway.must("POST", `${path}/deposits`, { id: "refund", amount: -50 });
  const operator = await operatorOf(gateway);
  const page = await operator.get("/operator/deposits", { account });
  expect(page.words).toMatch(/refund funds -50 .* first funds 100,000/);
  expect(linesOf(await follow(operator, page, "Download CSV"))[1]).toBe("refund,2100-01-12T00:00:00.000Z,funds,-50,,,");
  const statusOf = async (path) => (await visitor.get(path, { account })).status;
  expect({
    page: await statusOf("/deposits"),
    file: await statusOf("/deposits.csv"),
    operators: await statusOf("/operator/deposits.csv"),
  }).toEqual({ page: 404, file: 404, operators: 401 });
});

test("a customer reads only their own history, and only while their key works", async () => {
  const { id: account } = await usedAccount(gateway);
  const { key, keyId, path } = await gateway.account();
  const visitor = await customerOf(gateway, key);
  expect((await visitor.get("/usage", { account })).words).toContain("no usage on record");
  expect((await visitor.get("/usage.csv", { account })).text).toBe("\uFEFFday,admitted,refused\r\n");
  expect((await visitorOf(gateway).get("/usage.csv")).status).toBe(401);
  await gateway.must("DELETE", `${path}/keys/${keyId}`);
  expect(await visitor.get("/usage.csv")).toMatchObject({
    status: 401,
    words: expect.stringContaining("no longer works"),
  });
});

test("a list that is too long is refused with days that fit, and long lists are throttled", async () => {
  const { visitor, ...account } = await customer();
  for (let daysAgo = 1; daysAgo <= 41; daysAgo++) await refuseKeys(gateway, account, T0 - daysAgo * DAY_MS, 5000);
  const tooMany = { by: "key", from: "2099-11-30", to: "2100-01-09" };
  for (const path of ["/usage", "/usage.csv"])
    expect(await visitor.get(path, tooMany)).toMatchObject({
      status: 413,
      words: expect.stringContaining("Choose fewer days, such as 30 Nov 2099 to 7 Jan 2100."),
    });
  const december = { by: "key", from: "2099-12-01", to: "2099-12-31" };
  expect(linesOf(await visitor.get("/usage.csv", december))).toHaveLength(31 * 5000 + 2);
  const { status, headers } = await visitor.get("/usage", december);
  expect({ status, wait: headers["retry-after"] }).toEqual({ status: 429, wait: "10" });
  expect((await visitor.get("/usage", { by: "key", from: "2100-01-10" })).status).toBe(200);
}, 120_000);

test("a customer who signs in again returns to the page, also after a wrong key, and never leaves the console", async () => {
  const { key } = await gateway.account();
  const visitor = visitorOf(gateway);
  const { next } = await visitor.open("/usage.csv", { by: "key" });
  const again = await visitor.post("/sign-in", { credential: "esk_wrong", next });
  expect(again.text).toContain(`name="next" value="${ROOT}/usage?by=key"`);
  const landing = async (next) => (await visitor.post("/sign-in", { credential: key, next })).headers.location;
  expect({ own: await landing(next), foreign: await landing("//elsewhere.invalid") }).toEqual({
    own: `${ROOT}/usage?by=key`,
    foreign: ROOT,
  });
});

test("a customer's periods have no empty page where those in shadow are", async () => {
  const daily = { type: "quota", limit: 9, period: "day" };
  const own = await ownGateway({
    limits: { a: { ...daily, shadow: true }, b: daily, c: { ...daily, shadow: true } },
    routes: [{ paths: ["/*"], limits: ["a", "b", "c"] }],
  });
  await own.clock(T0);
  const { key, path } = await own.account();
  for (const day of [1, 2]) {
    await own.call("/anything", { key });
    await own.clock(T0 + day * DAY_MS);
  }
  const pageOf = async (query) => JSON.parse((await own.call(`/_esclusa/me/periods?limit=1${query}`, { key })).text);
  const first = await pageOf("");
  const second = await pageOf(`&after=${encodeURIComponent(first.next)}`);
  expect({
    all: (await own.must("GET", `${path}/periods`)).items.length,
    first: first.items.length,
    second: second.items.length,
    next: second.next,
  }).toEqual({ all: 6, first: 1, second: 1, next: undefined });
});

test("a chart of money has its axis in the currency", async () => {
  const own = await ownGateway(withCurrency(POLICY, { code: "USD", decimals: 6 }));
  const { key } = await usedAccount(own);
  const { words } = await (await customerOf(own, key)).get("/usage", { unit: "money" });
  expect(words).toContain("USD by day 0 0.00005 0.0001 0.00015 0.0002");
});
