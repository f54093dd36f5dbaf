import { lstat, readdir, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import stringWidth from "string-width";
import { beforeAll, expect, test } from "vitest";
import { scratch } from "../support/command.ts";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { fileOf, operatorOf } from "./operator.ts";

const POLICY = `
[limits]
monthly = { type = "quota", limit = 20, period = "month" }
eastern = { type = "quota", unit = "plan", limit = 9, period = "month", time_zone = "America/New_York" }
balance = { type = "balance" }
[plans.pro]
monthly = { overage = 20 }
[[routes]]
paths = ["/paid"]
limits = ["balance"]
cost = { money = 100 }
[[routes]]
paths = ["/eastern"]
limits = ["eastern"]
cost = { plan = 1 }
[[routes]]
paths = ["/*"]
limits = ["monthly"]
cost = { credits = 10 }
`;
const DAY_MS = 86_400_000;
const JANUARY = ["--from", "2100-01-01", "--to", "2100-01-31"];
const WIDE = "東京\u202e";

const gateway = sharedGateway(POLICY);
const { run, json } = operatorOf(gateway);
const linesOf = (csv) => csv.split("\r\n").slice(0, -1);
const exported = async (...args) => linesOf((await run("usage", "export", ...JANUARY, ...args)).stdout);
const inFebruary = () => gateway.clock(T0 + 30 * DAY_MS);

beforeAll(async () => {
  await gateway.clock(T0);
  const keyOf = async (account, id, more) =>
    (await gateway.must("POST", `/accounts/${encodeURIComponent(account)}/keys`, { id, ...more })).key;
  const [one, two] = [await keyOf("acme", "one", { account: { plan: "pro" } }), await keyOf("acme", WIDE)];
  await keyOf("idle", "one");
  await gateway.must("POST", "/accounts/acme/deposits", { id: "invoice-1", amount: 5000 });
  await gateway.statuses(2, "/", { key: one });
  await gateway.statuses(5, "/", { key: await keyOf('=José,"x"', "one") });
  await gateway.call("/eastern", { key: await keyOf("top", "one") });
  await gateway.clock(T0 + DAY_MS);
  await gateway.call("/", { key: two });
  await gateway.statuses(3, "/paid", { key: one });
});

test("an account's usage is a table by day, with totals", async () => {
  await inFebruary();
  expect((await run("usage", "acme", "--to", "2100-01-31")).stdout.split("\n")).toEqual([
    "Account acme, from 2100-01-02 to 2100-01-31",
    "",
    "Day         Admitted  Refused  credits  money",
    "2100-01-10         2        0       20      0",
    "2100-01-11         4        0       10    300",
    "Total              6        0       30    300",
    "",
  ]);
  expect(await json("usage", "--from", "2100-01-11", "--to", "2100-01-11", "acme", "--by", "route")).toMatchObject({
    items: [{ cost: { credits: 10 } }, { route: expect.stringContaining("/paid") }],
    total: { admitted: 4, cost: { credits: 10, money: 300 } },
  });
});

test("wide names keep the columns straight, and marks that reorder a line are escaped", async () => {
  await inFebruary();
  const table = (await run("usage", "acme", ...JANUARY, "--by", "key")).stdout.trimEnd().split("\n").slice(2);
  expect(table).toContainEqual(expect.stringMatching(/^Total +東京\\u202e +1 +0 +10 +0$/));
  expect(new Set(table.map((line) => stringWidth(line))).size).toBe(1);
});

test("an account that is named like a command is reached with `show`", async () => {
  await inFebruary();
  expect(await json("usage", "show", "top", ...JANUARY)).toMatchObject({ account: "top", total: { admitted: 1 } });
});

test("periods, paid requests and deposits are listed", async () => {
  await inFebruary();
  expect((await run("accounts", "periods", "acme")).stdout).toMatch(
    /monthly .*2100-02-01\S+ +pro +30 +20 +0 +10 +credits/,
  );
  expect((await run("accounts", "deposits", "acme")).stdout).toMatch(/invoice-1 +2100-01-10\S+ +balance +5,000/);
  const [some, all] = [
    await json("accounts", "requests", "acme", "--count", "2"),
    await json("accounts", "requests", "acme"),
  ];
  expect(some).toEqual({ requests: all.requests.slice(0, 2), more: true });
  expect({ count: all.requests.length, more: all.more }).toEqual({ count: 3, more: false });
  const { request_id } = all.requests[2];
  expect((await run("accounts", "requests", "acme", request_id)).stdout).toMatch(
    new RegExp(`${request_id} .*money=100`),
  );
});

test("the export has a row for each account, and no name can run as a formula", async () => {
  await inFebruary();
  expect(await exported("--with-plan")).toEqual([
    "\uFEFFaccount,plan,admitted,refused,credits,money,plan (unit)",
    `"'=José,""x""",,2,3,20,0,0`,
    "acme,pro,6,0,30,300,0",
    "idle,,0,0,0,0,0",
    "top,,1,0,0,0,1",
  ]);
  expect((await json("usage", "export", ...JANUARY)).rows[0]).toEqual({
    account: '=José,"x"',
    admitted: 2,
    refused: 3,
    cost: { credits: 20 },
  });
});

test.each([
  ["day", ["acme,2100-01-10,2,0,20,0,0", "acme,2100-01-11,4,0,10,300,0"]],
  ["key", ["acme,one,5,0,20,300,0", `acme,${WIDE},1,0,10,0,0`]],
  ["route", ["acme,* /*,3,0,30,0,0", "acme,* /paid,3,0,0,300,0"]],
])("the export is split by %s", async (by, rows) => {
  await inFebruary();
  expect(await exported("--by", by, "--account", "acme", "--account", "acme", "--account", "idle")).toEqual([
    `\uFEFFaccount,${by},admitted,refused,credits,money,plan (unit)`,
    ...rows,
  ]);
});

test("a period is exported with the month of its last day, in its own time zone", async () => {
  await inFebruary();
  expect(await exported("--periods", "--account", "acme", "--account", "top")).toEqual([
    "\uFEFFaccount,limit,key,unit,start,end,used,included,overage,revision,plan,granted",
    "acme,monthly,,credits,2100-01-01T00:00:00.000Z,2100-02-01T00:00:00.000Z,30,20,10,1,pro,0",
    "top,eastern,,plan,2100-01-01T05:00:00.000Z,2100-02-01T05:00:00.000Z,1,9,0,1,,0",
  ]);
  expect((await json("usage", "export", "--periods", "--from", "2100-02-01", "--to", "2100-02-28")).rows).toEqual([]);
});

test("--output replaces the file behind a link, and keeps it private", async () => {
  await inFebruary();
  const directory = await scratch();
  const [file, link] = [join(directory, "january.csv"), join(directory, "latest.csv")];
  await writeFile(file, "old", { mode: 0o600 });
  await symlink(file, link);
  expect(await json("usage", "export", ...JANUARY, "--output", link)).toMatchObject({ accounts: 4, rows: 4 });
  expect({
    lines: linesOf(await readFile(file, "utf8")).length,
    mode: (await stat(file)).mode & 0o777,
    isLink: (await lstat(link)).isSymbolicLink(),
    files: await readdir(directory),
  }).toEqual({ lines: 5, mode: 0o600, isLink: true, files: ["january.csv", "latest.csv"] });
});

test("`usage top` ranks accounts by admissions, by each unit and by refusals", async () => {
  await inFebruary();
  expect(await json("usage", "top", ...JANUARY, "--count", "1")).toMatchObject({
    accounts: 4,
    admitted: { total: 9, top: [{ account: "acme", amount: 6 }] },
    refused: { total: 3, top: [{ account: '=José,"x"', amount: 3 }] },
    cost: { credits: { total: 50, top: [{ account: "acme", amount: 30 }] } },
  });
  expect((await run("usage", "top", ...JANUARY)).stdout).toMatch(/Used, in credits: 50\n +acme +30 +60\.0%\n +=José/);
});

test("overage is set as an override, and shown with its limit", async () => {
  await inFebruary();
  const { stdout } = await run("accounts", "update", "idle", "--overage", "monthly=unlimited");
  expect(stdout).toContain("Override of monthly: overage unlimited");
  expect((await run("accounts", "reset", "idle", "monthly=25")).stdout).toContain("overage 5 of unlimited");
  const explained = await run("explain", "GET", "/", "--policy", await fileOf(POLICY, "p.toml"), "--plan", "pro");
  expect(explained.stdout).toContain("20 credits a month, overage 20");
});

test("an app has no list of accounts, so they are named", async () => {
  const app = await ownGateway({}, { entry: "test/middleware/app.ts" });
  const operator = operatorOf(app);
  await app.clock(T0);
  await app.call("/api/a", { headers: { "x-caller": '"ann"' } });
  expect(await operator.run("usage", "export", ...JANUARY)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("--accounts-file"),
  });
  const file = await fileOf("\uFEFFann\r\n\r\n anne \r\n");
  expect(await operator.run("usage", "export", ...JANUARY, "--accounts-file", file)).toEqual({
    code: 0,
    stdout: "\uFEFFaccount,admitted,refused,credits\r\nann,1,0,1\r\nanne,0,0,0\r\n",
    stderr: expect.stringContaining("1 named account had nothing to export: anne"),
  });
});

test.each([
  [["usage", "acme", "--from", "2100-02-30"], "Give a day such as"],
  [["usage", "acme", "--from", "2100-02-01", "--to", "2100-01-01"], "after the last day"],
  [["usage", "export", "--from", "2100-01-01"], "--to"],
  [["usage", "export", ...JANUARY, "--output", "nowhere/out.csv"], "directory does not exist"],
  [["usage", "export", ...JANUARY, "--output", "test"], "not a plain file"],
  [["usage", "top", "--account", "a\x1b[2J"], "a\\u001b[2J"],
  [["usage", "top", "--token", "wrong"], "did not take the admin token"],
])("%j fails with its cause", async (args, cause) => {
  expect(await run(...args)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
});
