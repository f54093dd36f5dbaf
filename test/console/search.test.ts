import { expect, test } from "vitest";
import { operatorOf as commandLineOf } from "../cli/operator.ts";
import { defaultPolicy, ownGateway, sharedGateway } from "../support/gateway.ts";
import { meterOf, operatorOf, ROOT, withCurrency } from "./visitor.ts";

const gateway = sharedGateway(withCurrency(`${defaultPolicy}\n[plans.small]\nteam-daily = { limit = 100 }`));

const addKey = (account, body) => gateway.must("POST", `/accounts/${encodeURIComponent(account)}/keys`, body);
const search = (query, own = gateway) => own.must("GET", `/search?${new URLSearchParams(query)}`);
const idsOf = async (query) => (await search(query)).items.map(({ id }) => id);

test("a search ignores case, accents and kinds of space, and matches anywhere in an id", async () => {
  for (const id of ["Acme\u00a0Corp", "María", "Søren Straße", "İstanbul"]) await addKey(id);
  for (const [text, id] of [
    ["acme corp", "Acme\u00a0Corp"],
    ["CORP", "Acme\u00a0Corp"],
    ["maria", "María"],
    ["MARI\u0301A", "María"],
    ["soren  strasse", "Søren Straße"],
    ["istanbul", "İstanbul"],
  ])
    expect(await idsOf({ text }), text).toEqual([id]);
  expect(await idsOf({ text: "\u200b" })).toEqual([]);
  expect(await commandLineOf(gateway).json("accounts", "search", "acme")).toEqual({
    matches: [{ id: "Acme\u00a0Corp" }],
  });
});

test("keys are found by id, once each and in pages that show no hash", async () => {
  for (const account of ["c", "a", "b"]) await addKey(account, { id: "Deploy-Bot" });
  await gateway.must("POST", "/accounts/a/keys/Deploy-Bot/rotate");
  const first = await search({ kind: "key", text: "deploy", limit: 2 });
  const keyOf = (account) => ({ id: "Deploy-Bot", account });
  expect(first).toEqual({ items: [keyOf("a"), keyOf("b")], next: "b\tDeploy-Bot" });
  expect(await search({ kind: "key", text: "deploy", limit: 1, after: first.next })).toEqual({ items: [keyOf("c")] });
});

test("the console goes straight to the only key or team that matches", async () => {
  await addKey("lone", { id: "Night-Job", team: "Named Only" });
  await gateway.must("PATCH", `/teams/${encodeURIComponent("Équipe")}`, { overrides: { "team-daily": { limit: 5 } } });
  const operator = await operatorOf(gateway);
  for (const [text, page] of [
    ["night", "key?account=lone&key=Night-Job"],
    ["Named Only", "team?team=Named+Only"],
    ["equipe", "team?team=%C3%89quipe"],
  ])
    expect((await operator.post("/operator", { text })).headers.location).toBe(`${ROOT}/operator/${page}`);
});

test("a team lists its members and their caps, and a key's page meets its account's cap", async () => {
  const small = await gateway.account({ team: "capped", funds: 1000, account: { plan: "small" } });
  const [own, free] = [await gateway.account({ team: "capped" }), await gateway.account({ team: "capped" })];
  await gateway.must("PATCH", own.path, { overrides: { "team-daily": { limit: 900 } } });
  const task = { key: small.key, method: "POST", headers: { "x-body": '{"data":{"taskId":"t"}}' } };
  const statuses = await gateway.statuses(2, "/api/v1/jobs/createTask", task);
  expect(statuses.map((status) => status === 200)).toEqual([true, false]);
  const capsOf = async () =>
    Object.fromEntries(
      (await commandLineOf(gateway).json("teams", "members", "capped")).members.map(({ id, caps }) => [id, caps]),
    );
  expect(await capsOf()).toEqual({
    [small.id]: { "team-daily": { limit: 100, source: "plan" } },
    [own.id]: { "team-daily": { limit: 900, source: "account" } },
    [free.id]: {},
  });
  const operator = await operatorOf(gateway);
  expect((await operator.get("/operator/team", { team: "capped" })).words).toContain(
    `their requests are refused: ${small.id} : team-daily: 100 of 100, from the plan small`,
  );
  expect(meterOf(await operator.get("/operator/team", { team: "capped" }), "team-daily")).toContain(
    "except for the members with a cap",
  );
  expect((await operator.get("/operator/key", { account: small.id, key: small.keyId })).words).toMatch(
    /team.{1,5}s limit team-daily has no room .* Status Throttled/,
  );
  expect((await operator.get("/operator/account", { account: small.id })).words).toContain("Throttled capped");
  await gateway.must("PATCH", "/teams/capped", { overrides: { "team-daily": { limit: 5000 } } });
  expect(await capsOf()).toEqual({ [small.id]: {}, [own.id]: {}, [free.id]: {} });
});

test("a search of a large directory says that it stopped early, goes on, and finds an exact id", async () => {
  const own = await ownGateway(defaultPolicy);
  await own.must("POST", "/accounts/zebra/keys");
  await own.must("POST", "/accounts/zebu/keys");
  const ids = Array.from({ length: 100_000 }, (_, index) => `n${index}`);
  await own.object("directory", "load", Object.fromEntries(ids.map((id) => [`account/${id}`, JSON.stringify({ id })])));
  const first = await search({ text: "zeb" }, own);
  expect(first).toEqual({ items: [], next: "n99999", stopped_early: true });
  expect(await search({ text: "zeb", after: first.next }, own)).toEqual({ items: [{ id: "zebra" }, { id: "zebu" }] });
  expect((await (await operatorOf(own)).get("/operator/search", { text: "zebu" })).words).toMatch(
    /stopped before it had read every .* zebu Search further/,
  );
});

test("a team is found by a part of its name once a key names it", async () => {
  await addKey("teamed", { id: "k", team: "Purple One" });
  await gateway.must("PATCH", "/accounts/teamed/keys/k", { team: "Purple Two" });
  expect(await idsOf({ kind: "team", text: "purple" })).toEqual(["Purple One", "Purple Two"]);
});
