import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { fileOf, operatorOf, POLICY } from "./operator.ts";

const gateway = sharedGateway(POLICY);
const { run, json } = operatorOf(gateway);
const account = (id) => gateway.must("GET", `/accounts/${id}`);

test("an account's rows are merged, and a second run changes nothing", async () => {
  const file = await fileOf(
    `account,key,sha256,id,plan,team,billing day,credits used,region\nacme,sk_one,,first,,red,,,weur\nacme,,${hash("sha256", "sk_two")},,pro,,15,"1,200",\nsolo,sk_three\n`,
  );
  expect(await json("keys", "import", file, "--dry-run")).toMatchObject({ keys: 3, imported: 0 });
  expect(await json("keys", "import", file)).toMatchObject({ imported: 3, new_accounts: 2, settings_left_alone: [] });
  expect((await gateway.call("/", { key: "sk_two" })).status).toBe(200);
  expect((await run("keys", "import", file)).stdout).toMatch(/left alone for 1 account that had a key already: acme/);
  expect(await account("acme")).toMatchObject({
    plan: "pro",
    billing_day: 15,
    keys: [{ id: "first", team: "red" }, { team: null }],
    limits: { monthly: { used: 1201 } },
  });
});

test("it takes a file as a spreadsheet saves it", async () => {
  const file = await fileOf(
    '\uFEFFKeys of March;;\r\n\r\n Account ID ;API-Key;Notes;PLAN;Credits_Used\r\n;;;;\r\n sheet ;"sk_sheet";"two\r\nlines; ""quoted""";Pro;12 345,00\r\n',
  );
  expect(await json("keys", "import", file)).toMatchObject({ imported: 1, ignored_columns: ["Notes"] });
  expect(await account("sheet")).toMatchObject({ plan: "pro", limits: { monthly: { used: 12_345 } } });
});

test.each([
  ["is repeated in another case", "account,key\njoined,sk_first\nAccount,KEY\njoined,sk_second"],
  ["has headings for groups of columns", "Customer,,Key\naccount,plan,api key\njoined,,sk_first\njoined,,sk_second"],
])("a header that %s is no key", async (_, contents) => {
  expect(await json("keys", "import", await fileOf(contents), "--dry-run")).toMatchObject({ keys: 2, accounts: 1 });
});

test("every bad row is named by line, no key is printed, and nothing is sent", async () => {
  const rows = [
    ["good;sk_secret_good;pro", undefined],
    ["good;sk_secret_more;;;pending", "does not say whether the key works"],
    ["1.2E+15;sk_secret_a", 'account "1.2E+15" was rounded'],
    ["b;sk_secret b", "the key must be"],
    ["c;sk_secret_c;;1.234", '"1.234" could be 1234'],
    ["d;sk_secret_good", "line 2 has the same key with another account"],
    ["e;x;sk_secret_in_the_wrong_column", "the plan is not in"],
    ["f;sk_secret_f;;5", undefined],
    ["f;sk_secret_g;;6", "credits used 6 here and 5 on line 9"],
    ['g;"sk_secret_h', "never closed"],
    [";sk_secret_i", "account is empty"],
    ["h;sk_secret_j;;;;extra", "more cells"],
  ];
  const file = await fileOf(["account;key;plan;credits used;status", ...rows.map(([row]) => row)].join("\n"));
  const { code, stdout, stderr } = await run("keys", "import", file);
  expect(code).toBe(1);
  for (const [index, [, cause]] of rows.entries()) {
    const told = stderr.split("\n").find((line) => line.startsWith(`${file}:${index + 2}:`));
    expect(told).toEqual(cause && expect.stringContaining(cause));
  }
  expect(stdout + stderr).not.toContain("secret");
  expect((await gateway.call("/", { key: "sk_secret_good" })).status).toBe(401);
});

test("--thousands settles an ambiguous number", async () => {
  await run("keys", "import", await fileOf("account;key;credits used\ndots;sk_dots;1.234"), "--thousands", ".");
  expect((await account("dots")).limits.monthly.used).toBe(1234);
});

test("a key that another account has is named, and the rest are imported", async () => {
  await gateway.must("POST", "/accounts/owner/keys", { key: "sk_taken" });
  const { code, stdout } = await run("keys", "import", await fileOf("account,key\nx,sk_taken\ny,sk_free"), "--json");
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ imported: 1, problems: [{ line: 2 }] });
});

test("a row whose values spell the names of columns is no header", async () => {
  const keys = ["sk_live_HnvRcYdFs6JuQwErTyUiOpA", "sk_9f3a2041c7", "sk_live_abcdefgh20240001"];
  const rows = [...keys.map((key) => `globex,${key},API key,user`), "user,sk_live_0a1b2c3d4e,token,"];
  const file = await fileOf(["account,key,name,scopes", ...rows].join("\n"));
  expect(await json("keys", "import", file)).toMatchObject({ imported: 4 });
});

test("a 503 is tried again", async () => {
  await gateway.faults({ object: "account:shaky", op: "addKey", kind: "throw", overloaded: true, times: 2 });
  expect(await json("keys", "import", await fileOf("account,key\nshaky,sk_shaky"))).toMatchObject({ imported: 1 });
  expect((await gateway.counts("account:shaky")).calls).toBe(3);
});

test.each([
  [Buffer.from("\uFEFFaccount,key\na,b", "utf16le"), "not UTF-8"],
  [Buffer.from("account,key\nJosé,b", "latin1"), "not UTF-8"],
  ["acme,sk_secret", "no header"],
  ["account,key,Key\na,b,c", "two columns"],
  ["account,key\n", "no keys"],
  ["account,key\na,sk_a\nkey,account\nsk_b,b", "Lines 1 and 3 are headers with different columns"],
  ["account,key,notes\na,sk_a,\nkey,account,notes 2026\nsk_b,b,", "Lines 1 and 3 are headers with different columns"],
  ...["oauth2ClientName", "2FA", "notes 2026-01-31"].map((name) => [
    `account,key,notes\na,sk_a,\nkey,account,${name}\nsk_b,b,`,
    "Lines 1 and 3 are headers with different columns",
  ]),
  [
    "account,key,email,created at,used 2026-01-31\na,sk_a,,,\naccount,key,email,plan\nb,sk_b,,pro",
    "Lines 1 and 3 are headers with different columns",
  ],
  ["account,key\na,sk_a\ntoken,customer\nsk_b,b", "Lines 1 and 3 are headers with different columns"],
  ["account,key\na,sk_a\naccount,key,plan\nb,sk_b,pro", "Lines 1 and 3 are headers with different columns"],
])("a file that cannot be read says why (%#)", async (contents, cause) => {
  expect(await run("keys", "import", await fileOf(contents))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
});
