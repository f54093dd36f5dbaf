import { describe, expect, test } from "vitest";
import { KeyFile } from "../../src/tools/cli/key-import/file.ts";
import { sharedGateway } from "../support/gateway.ts";
import { fileOf, operatorOf, POLICY } from "./operator.ts";

describe("at the gateway", () => {
  const gateway = sharedGateway(POLICY);
  const { run, json } = operatorOf(gateway);
  const statusOf = async (key, path = "/") => (await gateway.call(path, { key })).status;
  const importing = async (text, ...args) => run("keys", "import", await fileOf(text), ...args);

  test("a key is imported as expired and read-only", async () => {
    const { code, stdout } = await importing(
      "account,key,id,name,expires_at,scope\nro,sk_old,old,,2020-01-01,read\nro,sk_read,new,CI,2099-01-01,read\nro,sk_any,any,,,",
    );
    expect({
      code,
      old: await statusOf("sk_old"),
      read: await statusOf("sk_read"),
      write: await statusOf("sk_read", "/write"),
      any: await statusOf("sk_any", "/write"),
    }).toEqual({ code: 0, old: 401, read: 200, write: 403, any: 200 });
    expect((await gateway.must("GET", "/accounts/ro/keys")).keys).toMatchObject([
      { id: "any", scopes: null },
      { id: "new", name: "CI", expires_at: "2099-01-01T00:00:00.000Z", scopes: ["read"] },
      { id: "old", expired: true, scopes: ["read"] },
    ]);
    expect(stdout).toContain("2 keys of 1 account in place");
    expect(stdout).toContain("1 key expired or disabled: old of ro (line 2)");
    expect(stdout).toContain("Every scope goes to 1 key");
  });

  test("two spellings of an account are named by both lines, and so is one that the gateway has", async () => {
    await gateway.must("POST", "/accounts/Bolt%20Ltd/keys");
    const { code, stderr } = await importing("account,key\nAcme Ltd,sk_a\nAcme\u00a0Ltd,sk_b\nBolt\u00a0Ltd,sk_c");
    expect({ code, first: await statusOf("sk_a") }).toEqual({ code: 1, first: 401 });
    expect(stderr).toMatch(/:3: the account looks like the one on line 2.*character 5 is U\+00A0 here and U\+0020/);
    expect(stderr).toMatch(/:4: the account looks like one that the gateway has/);
  });

  test("a key that the gateway has revoked or rotated is named so, and not as in place", async () => {
    for (const id of ["gone", "turned"]) await gateway.must("POST", "/accounts/past/keys", { id, key: `sk_${id}` });
    await gateway.must("DELETE", "/accounts/past/keys/gone");
    const { key } = await gateway.must("POST", "/accounts/past/keys/turned/rotate", { grace: "0s" });
    const { code, stdout } = await importing("account,key,revoked\npast,sk_gone,no\npast,sk_turned,yes");
    expect(stdout).toMatch(/^0 keys .* in place.*\n1 key revoked: gone of past \(line 2\)\n1 key rotated out.*line 3/);
    expect({ code, gone: await statusOf("sk_gone"), successor: await statusOf(key) }).toEqual({
      code: 0,
      gone: 401,
      successor: 200,
    });
  });

  test("a revoked row never works, even if the import stops before it is revoked", async () => {
    const file = await fileOf("account,key,id,status,expiry\nhalf,sk_half,k,Revoked,2099-01-01");
    const state = () => gateway.must("GET", "/accounts/half/keys/k");
    await gateway.faults({ object: "account:half", op: "changeKey", kind: "throw", overloaded: true });
    const { code } = await run("keys", "import", file);
    expect({ code, status: await statusOf("sk_half") }).toEqual({ code: 1, status: 401 });
    expect(await state()).toMatchObject({ expired: true, revoked: false });
    await gateway.faults();
    expect((await json("keys", "import", file)).out_of_use).toEqual([
      { line: 2, account: "half", id: "k", state: "revoked" },
    ]);
    expect(await state()).toMatchObject({ revoked: true });
  });

  test("a key that is there is revoked by its row, or named if it is less restricted", async () => {
    for (const id of ["a", "b", "c"]) await gateway.must("POST", "/accounts/lax/keys", { id, key: `sk_lax_${id}` });
    await gateway.must("POST", "/accounts/lax/keys", { id: "d", key: "sk_lax_d", scopes: ["read"] });
    const { code, stderr } = await importing(
      "account,key,status,scopes,expires\nlax,sk_lax_a,revoked\nlax,sk_lax_b,,read,2099-01-01\nlax,sk_lax_c,disabled\nlax,sk_lax_d,,read write",
    );
    expect({ code, revoked: await statusOf("sk_lax_a") }).toEqual({ code: 1, revoked: 401 });
    expect(stderr.trim().split("\n")).toEqual([
      expect.stringMatching(/:3: key b .*less restricted.*never expires, and has the scopes: all/),
      expect.stringMatching(/:4: key c .*less restricted/),
    ]);
  });

  test("the options name a column to pass over and the order of a date, and a `keys` token may import", async () => {
    const { token } = await gateway.must("POST", "/tokens", { name: "importer", role: "keys" });
    const text = "account,key,id,Allowed IPs,Valid until\nopts,sk_opts,k,192.0.2.1,01/02/2099";
    expect((await importing(text)).stderr).toMatch(/--ignore-column "Allowed IPs"\n.*--date-order dmy/);
    const { stdout } = await importing(text, "--ignore-column", "allowed_ips", "--date-order", "dmy", "--token", token);
    expect(stdout).toContain("1 key of 1 account in place; 1 account new");
    expect((await gateway.must("GET", "/accounts/opts/keys/k")).expires_at).toBe("2099-02-01T00:00:00.000Z");
  });
});

describe("in the file", () => {
  const read = async (text, options) => KeyFile.read(await fileOf(text), { plans: [], scopes: ["read"], ...options });
  const withCell = (column, cell) => read(`account\tkey\t${column}\nacme\tsk_a\t${cell}`);
  const DAY = Date.UTC(2027, 0, 31);

  test.each([
    ["expires_at", "2027-01-31T02:00:00+02:00", { expiry: DAY }],
    ["Expiry", "2027-01-31 00:00:00+00", { expiry: DAY }],
    ["Expiration Date", "1/31/2027 12:00 AM", { expiry: DAY }],
    ["Valid until", "31.01.2027", { expiry: DAY }],
    ["expires", "Jan 31, 2027", { expiry: DAY }],
    ["expires", "31-Jan-27", { expiry: DAY }],
    ["expires", "20270131", { expiry: DAY }],
    ["expires", "46418", { expiry: DAY }],
    ["expires", "46418,375", { expiry: DAY + 9 * 3_600_000 }],
    ["expires", "2958465", { expiry: undefined }],
    ["revoked_at", "43952.41667", { state: "revoked" }],
    ["exp", DAY / 1000, { expiry: DAY }],
    ["expiresAt", DAY, { expiry: DAY }],
    ["expires", "Never", { expiry: undefined }],
    ["expires", "9999-12-31", { expiry: undefined }],
    ["scopes", "write, Read", { scopes: ["read", "write"] }],
    ["Permissions", '["read","repo:status"]', { scopes: ["read", "repo:status"] }],
    ["scope", "{read,write}", { scopes: ["read", "write"] }],
    ["scope", "[]", { scopes: [] }],
    ["scope", "*", { scopes: undefined }],
    ["status", "Active", { state: "active" }],
    ["status", "blocked", { state: "disabled" }],
    ["deleted_at", "2020-05-01 10:00:00", { state: "revoked" }],
    ["is_revoked", "t", { state: "revoked" }],
    ["revoked\tdeleted", "false\ttrue", { state: "revoked" }],
    ["active\tenabled", "1\t0", { state: "disabled" }],
    ["status\tblocked", "active\tyes", { state: "disabled" }],
    ["Email\tcreated_at\tNotes\tallowed_ips", "a@example.com\t2020\thello\tNULL", { state: "active" }],
  ])("%j with %j is read", async (column, cell, row) => {
    const { problems, keys } = await withCell(column, cell);
    expect({ problems, rows: [...keys.values()] }).toMatchObject({ problems: [], rows: [row] });
  });

  test.each([
    ["expires", "01/02/2027", "day or the month first"],
    ["expires", "86400", "must be a time"],
    ["expires", "0", "must be a time"],
    ["expires", "2027-02-30", "must be a time"],
    ["scopes", '{"write": false}', "must be a list"],
    ["scopes", "all except write", "must be a list"],
    ["status", "pending", "does not say whether"],
    ["active", "FALSCH", "true or false"],
    ["active", "", "is empty"],
    ["revoked_at", "2999-01-01", "in the future"],
    ["name", "sk_a", "the key is also"],
    ["read_only", "true", '--ignore-column "read_only"'],
    ["rate_limit_per_minute", "5", '--ignore-column "rate_limit_per_minute"'],
    ["expires\tvalid until", "never\t2020-01-01", '--ignore-column "valid until"'],
    ["\tnotes", "revoked", '--ignore-column "column 3"'],
    ["status", "active\nacme\tsk_a\trevoked", "line 2 has the same key with another state"],
  ])("%j with %j stops the import", async (column, cell, cause) => {
    expect((await withCell(column, cell)).problems).toMatchObject([{ message: expect.stringContaining(cause) }]);
  });

  test.each([
    ["Acme Ltd", "Acme  Ltd"],
    ["Acme Ltd", "Acme\u3000Ltd"],
    ["Acme", "Acme\u200b"],
    ["Ac\u00adme", "Acme"],
    ["Jos\u00e9", "Jose\u0301"],
    ["Acme", "\uff21cme"],
  ])("%j and %j look alike, as accounts and as teams", async (one, other) => {
    const { problems } = await read(`account,key,team\n${one},a\n${other},b\nx,c,${one}\nx,d,${other}`);
    expect(problems).toEqual([
      { line: 3, message: expect.stringContaining("account looks like the one on line 2") },
      { line: 5, message: expect.stringContaining("team looks like the one on line 4") },
    ]);
  });

  test("--ignore-column takes a known column too, and refuses one that the file lacks", async () => {
    const text = "account,key,State\nacme,sk_a,Ohio";
    expect((await read(text, { ignoreColumn: ["state"] })).problems).toEqual([]);
    await expect(read(text, { ignoreColumn: ["country"] })).rejects.toThrow("columns are account, key, State");
  });
});
