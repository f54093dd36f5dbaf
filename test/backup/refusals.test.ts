import { readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { openBackup } from "../../src/tools/cli/backup/file.ts";
import { fileOf, operatorOf } from "../cli/operator.ts";
import { esclusa, scratch } from "../support/command.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { tally } from "../support/http.ts";
import { backUp, depositsOf, enlarge, intercepted, limitOf, POLICY, push, restore } from "./setting.ts";

const source = sharedGateway(POLICY);
const failure = async (gateway, ...args) => {
  const { code, stderr } = await operatorOf(gateway, esclusa).run(...args);
  expect(code).toBe(1);
  return stderr;
};

test("a file that is cut, changed, empty or newer is refused before the gateway is called", async () => {
  await source.account({ funds: 12345 });
  const text = await readFile(await backUp(source), "utf8");
  const gateway = await intercepted(source, () => 400);
  const file = await fileOf("");
  const opened = (contents) => writeFile(file, contents).then(() => openBackup(file, () => {}));
  const lines = text.split(/(?<=\n)/);
  for (const [contents, message] of [
    ["", "is empty"],
    ["account,key\n", "is not a backup"],
    [lines.slice(0, -1).join(""), "is cut short"],
    [text.replace("12345", "92345"), "its checksum does not match"],
    [text + text, "it goes on after its end"],
    [text.replace(/"stored_format":\d+/, '"stored_format":99'), "is from a newer release"],
  ])
    await expect(opened(contents)).rejects.toThrow(message);
  expect(await failure(gateway, "restore", await fileOf(text.slice(0, -1)))).toContain("is cut short");
  expect(gateway.calls).toEqual([]);

  const bytes = Buffer.from(text);
  const end = Array.from({ length: lines.at(-1).length }, (_, back) => bytes.length - 1 - back);
  const places = [...Array.from({ length: Math.floor(bytes.length / 97) }, (_, index) => index * 97), ...end];
  for (const at of places) {
    for (const contents of [bytes.subarray(0, at), bytes.with(at, bytes[at] ^ 1)])
      await expect(opened(contents), `byte ${at}`).rejects.toThrow(/ is (empty|not|cut|dam|from)/);
  }
});

test("a gateway that is not empty is refused and left as it was, and one with only public traffic is not", async () => {
  await source.account({ team: "red" });
  const [file, target] = [await backUp(source), await ownGateway(POLICY)];
  const expectRefusal = async (why) => {
    const stored = async () => ({ ...(await target.object("directory", "dump")).rows, policy: undefined });
    const [before, policy] = [await stored(), await target.must("GET", "/policy")];
    expect(await failure(target, "restore", file)).toContain(`The gateway is not empty: ${why}`);
    expect({ rows: await stored(), policy: await target.must("GET", "/policy") }).toEqual({ rows: before, policy });
  };
  const { path } = await target.account();
  await expectRefusal("it has accounts");
  await target.must("DELETE", path);
  await push(target, POLICY.replace("200000", "300000"));
  await expectRefusal("another policy has been pushed");
  await push(target, POLICY);
  await target.must("PATCH", "/teams/red", { overrides: { "team-total": { limit: 5 } } });
  await expectRefusal("team:red has data");
  await target.must("PATCH", "/teams/red", { overrides: { "team-total": null } });
  expect((await target.call("/public")).status).toBe(200);
  const pages = Array.from({ length: 600 }, (_, index) => [`page/stale/${index}`, "[]"]);
  await target.object("platform", "load", Object.fromEntries(pages));
  await restore(target, file);
  expect(await target.must("GET", "/accounts")).toEqual(await source.must("GET", "/accounts"));
  expect(await target.object("platform", "rowCount")).toBeLessThan(5);
});

test("a restore that breaks off goes on, and no run overwrites what has changed since", async () => {
  const [source, target] = [await ownGateway(POLICY), await ownGateway(POLICY)];
  const [large, kept, erased] = [await source.account(), await source.account({ funds: 50 }), await source.account()];
  await enlarge(source, large);
  const token = await source.must("POST", "/tokens", { name: "old", role: "read" });
  const [file, other] = [await backUp(source), await backUp(source)];
  const breaking = await intercepted(target, async ({ body }) => {
    if (body.object !== large.object || body.page !== 1) return;
    await vi.waitUntil(async () => (await target.must("GET", "/accounts")).accounts.length === 2, { timeout: 20_000 });
    return 400;
  });
  expect(await failure(breaking, "restore", file)).toContain("Run the same command again");

  await target.evict(large.object);
  expect({
    half: await target.run(large.object, { op: "ping" }),
    halfKey: (await target.call("/api", { key: large.key })).status,
    wholeKey: (await target.call("/paid", { key: kept.key })).status,
    newKey: (await target.admin("POST", "/accounts/new/keys", {})).status,
    newToken: await target.run("directory", { op: "register", account: "new" }),
    newTeam: (await target.admin("PATCH", "/teams/new", { overrides: {} })).status,
    backup: (await target.admin("POST", "/backups")).status,
  }).toMatchObject({
    half: { outcome: "unavailable", overloaded: true },
    halfKey: 401,
    wholeKey: 200,
    newKey: 503,
    newToken: { outcome: "unavailable", overloaded: true },
    newTeam: 503,
    backup: 409,
  });
  expect(await failure(target, "restore", other)).toContain("in the middle of restoring another backup");
  await target.must("DELETE", erased.path);

  const beforeEnd = await intercepted(target, ({ url }) => (url.endsWith("/end") ? 400 : undefined));
  await failure(beforeEnd, "restore", file);
  await target.must("DELETE", `/tokens/${token.id}`);
  expect(await restore(target, file)).toMatchObject({ accounts: 3, skipped: 3, repeated: false });
  expect(await depositsOf(target, large)).toEqual({ funds: 2100, sum: 2100, unindexed: 0 });
  await target.must("DELETE", large.path);
  expect(await restore(target, file)).toMatchObject({ repeated: true });
  expect({
    accounts: (await target.must("GET", "/accounts")).accounts.map(({ id }) => id),
    used: (await limitOf(target, kept.path, "funds")).used,
    platform: (await limitOf(target, "/platform", "all-total")).used,
    tokens: (await target.must("GET", "/tokens")).items,
    entries: (await target.must("GET", "/audit")).items.filter((each) => each.action === "backup.restore").length,
    newKey: (await target.admin("POST", "/accounts/new/keys", {})).status,
  }).toEqual({ accounts: [kept.id], used: 7, platform: 7, tokens: [], entries: 1, newKey: 201 });
});

test("a restore is the same if the answer to each call is lost once, and objects crash", async () => {
  const [source, target] = [await ownGateway(POLICY), await ownGateway(POLICY)];
  const account = await source.account({ team: "red" });
  await enlarge(source, account);
  await source.call("/paid", { key: account.key });
  await target.faults(
    { object: account.object, op: "rejoin", kind: "crash", times: 1 },
    { object: "team:", op: "report", kind: "lost-reply", times: 1 },
    { object: "directory", op: "restoreKeys", kind: "lost-reply", times: 1 },
    { object: "directory", op: "load", kind: "failed-write", times: 1 },
  );
  const seen = new Set();
  const losing = await intercepted(target, ({ url, body }) => {
    const call = `${url} ${body.object} ${body.page}`;
    return body.dry_run || seen.has(call) ? undefined : seen.add(call) && "lose";
  });
  await restore(losing, await backUp(source));
  expect({
    ...(await depositsOf(target, account)),
    team: (await limitOf(target, "/teams/red", "team-total")).used,
  }).toEqual({ funds: 2100, sum: 2100, unindexed: 0, team: 7 });
});

test("a backup that fails leaves no file, and one that exists is replaced only if asked", async () => {
  const { object } = await source.account();
  const failing = await intercepted(source, ({ url }) => (url.includes(object) ? 400 : undefined));
  const directory = await scratch();
  expect(await failure(failing, "backup", join(directory, "new"))).toContain(`was not written. ${object}:`);
  expect(await readdir(directory)).toEqual([]);

  const file = await fileOf("the only copy", "old");
  expect(await failure(source, "backup", file)).toContain("exists already");
  await failure(failing, "backup", file, "--overwrite");
  expect(await readFile(file, "utf8")).toBe("the only copy");
  expect(await operatorOf(source).json("backup", file, "--overwrite")).toMatchObject({ file });
  expect(await readdir(dirname(file))).toEqual(["old"]);
});

test("each call needs the role admin, and no page is stored outside a restore", async () => {
  const { token } = await source.must("POST", "/tokens", { name: "billing", role: "billing" });
  const { paths } = (await source.call("/_esclusa/openapi.json")).body;
  const calls = Object.entries(paths).filter(([path]) => /^\/(backups|restores)/.test(path));
  const statuses = calls.map(async ([path, operations]) => {
    const method = Object.keys(operations)[0].toUpperCase();
    return (await source.admin(method, path.replace("{id}", "x"), undefined, { Authorization: `Bearer ${token}` }))
      .status;
  });
  expect(tally(await Promise.all(statuses))).toEqual({ 403: 9 });
  const page = (fields) =>
    source.admin("POST", "/restores/x/pages", { object: "account:new", page: 0, last: true, rows: [], ...fields });
  expect({
    unbegun: (await page({})).status,
    address: (await page({ object: "ip:192.0.2.1" })).status,
    notJson: (await page({ rows: [["head", "{"]] })).status,
  }).toEqual({ unbegun: 409, address: 400, notJson: 400 });
});
