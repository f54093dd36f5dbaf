import * as v from "valibot";
import { expect, test } from "vitest";
import * as views from "../../src/admin/api/views.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { customerAt, DAY, iso, pagesOf, paidRoutes } from "./setting.ts";

const gateway = sharedGateway({
  identity: { query: "api_key" },
  models: { small: { input: 1_000_000, output: 2_000_000, max_output: 100 } },
  limits: { balance: { type: "balance" }, credits: { type: "quota", limit: 1000, period: "day" } },
  routes: [
    ...paidRoutes(["balance", "credits"]),
    { paths: ["/flat"], limits: ["balance"], cost: { money: 1 } },
    { paths: ["/v1/chat/completions"], limits: ["balance"], usage: "openai" },
    { paths: ["/free"], limits: ["credits"] },
  ],
});
const funded = () => customerAt(gateway, T0, { funds: 100_000 });
const idOf = ({ headers }) => headers["x-request-id"];
const shown = ({ path }, response) => gateway.must("GET", `${path}/requests/${idOf(response)}`);

test("paid requests come the newest first, over many pages, and each once while new ones arrive", async () => {
  const { call, path, object } = await funded();
  const ids = [];
  for (let round = 0; round < 30; round++) {
    await gateway.clock(T0 + round);
    const responses = await Promise.all(Array.from({ length: 10 }, () => call("/flat")));
    ids.push(...responses.map(idOf).sort());
  }
  await call("/free");
  await gateway.evict(object);
  const pages = await pagesOf(gateway, `${path}/requests?limit=50`);
  expect(pages.map((page) => page.length)).toEqual([50, 50, 50, 50, 50, 50]);
  expect(pages.flat().map((each) => each.request_id)).toEqual(ids.toReversed());

  const { next } = await gateway.must("GET", `${path}/requests?limit=1`);
  await gateway.clock(T0 + 100);
  await call("/flat");
  const { items } = await gateway.must("GET", `${path}/requests?limit=1000&after=${next}`);
  expect(items).toEqual(pages.flat().slice(1));
});

test("a request is found by its id, at its actual cost, and marked where that is an estimate", async () => {
  const customer = await funded();
  const [priced, unpriced] = [await customer.pay(7), await customer.pay()];
  await expect
    .poll(() => shown(customer, priced))
    .toEqual({
      request_id: idOf(priced),
      at: iso(T0),
      key: customer.keyId,
      route: "* /paid",
      cost: { money: 7, credits: 1 },
      estimated: false,
    });
  await expect.poll(() => shown(customer, unpriced)).toMatchObject({ cost: { money: 100 }, estimated: true });
  await gateway.must("POST", `${customer.path}/settlements`, { request_id: idOf(unpriced), cost: { money: 9 } });
  expect(await shown(customer, unpriced)).toMatchObject({ cost: { money: 9 }, estimated: false });
});

test("a call to a model names it", async () => {
  const customer = await funded();
  const response = await gateway.call("/v1/chat/completions", {
    key: customer.key,
    body: { model: "small", messages: [] },
    headers: { "x-body": JSON.stringify({ usage: { prompt_tokens: 10, completion_tokens: 3 } }) },
  });
  await expect
    .poll(() => shown(customer, response))
    .toMatchObject({ model: "small", cost: { money: 16 }, estimated: false });
});

test("a hold shows what it has set aside, then its estimate, then its settlement", async () => {
  const customer = await funded();
  const response = await customer.task("one");
  const state = async () => {
    const { cost, held, estimated } = await shown(customer, response);
    return { money: cost.money, held: held?.money, estimated };
  };
  expect(await state()).toEqual({ money: 0, held: 100, estimated: false });
  await gateway.clock(T0 + 3 * DAY);
  expect(await state()).toEqual({ money: 100, estimated: true });
  await customer.settle("one", 40);
  expect(await state()).toEqual({ money: 40, estimated: false });
});

test("a request that cost no money, is another account's, or is 35 days old is 404", async () => {
  const [customer, other] = [await funded(), await funded()];
  const [paid, free] = [await customer.call("/flat"), await customer.call("/free")];
  const status = async ({ path }, id) => (await gateway.admin("GET", `${path}/requests/${id}`)).status;
  await gateway.clock(T0 + 35 * DAY - 1);
  expect({
    paid: await status(customer, idOf(paid)),
    free: await status(customer, idOf(free)),
    foreign: await status(other, idOf(paid)),
    unknown: await status(customer, "x"),
  }).toEqual({ paid: 200, free: 404, foreign: 404, unknown: 404 });
  await gateway.clock(T0 + 35 * DAY);
  expect({ paid: await status(customer, idOf(paid)), list: await customer.list("requests") }).toEqual({
    paid: 404,
    list: [],
  });
});

test("deposits come the newest first, and a repeat is listed once", async () => {
  const { deposit, path } = await customerAt(gateway, T0);
  await deposit("z/1", 500);
  await gateway.clock(T0 + 1);
  await deposit("é 2", 20, "credits");
  await gateway.clock(T0 + 2);
  await deposit("a", -100);
  await deposit("z/1", 500);
  expect(await pagesOf(gateway, `${path}/deposits?limit=2`)).toEqual([
    [
      { id: "a", limit: "balance", amount: -100, at: iso(T0 + 2) },
      { id: "é 2", limit: "credits", amount: 20, at: iso(T0 + 1), expires_at: iso(T0 + DAY), remaining: 20 },
    ],
    [{ id: "z/1", limit: "balance", amount: 500, at: iso(T0) }],
  ]);
});

/** A customer with something in each list, and the paths of those lists. */
async function customerWithHistory() {
  const customer = await funded();
  const response = await customer.task("one");
  await customer.settle("one", 5);
  await gateway.clock(T0 + DAY);
  return { ...customer, lists: ["usage?by=key", "periods?limit=5", "requests?limit=5", `requests/${idOf(response)}?`] };
}

test("/me gives what the operator sees, for a key in a header or in the query, and spends nothing", async () => {
  const { key, call, path, lists, list } = await customerWithHistory();
  for (const what of lists) {
    const expected = await gateway.must("GET", `${path}/${what}`);
    expect(expected.items ?? [expected]).toHaveLength(1);
    expect((await call(`/_esclusa/me/${what}`)).body).toEqual(expected);
    expect((await gateway.call(`/_esclusa/me/${what}&api_key=${key}`)).body).toEqual(expected);
  }
  expect(await list("usage")).toMatchObject([{ admitted: 1, refused: 0 }]);
  expect((await call("/_esclusa/me/usage?by=account")).status).toBe(400);
});

test("/me refuses no key, a wrong key, a suspended account and a revoked key, and shows no other account", async () => {
  const { key, keyId, path, patch, lists } = await customerWithHistory();
  const statuses = (given) =>
    Promise.all(lists.map(async (what) => (await gateway.call(`/_esclusa/me/${what}`, { key: given })).status));
  expect(await statuses(undefined)).toEqual([401, 401, 401, 401]);
  expect(await statuses("wrong")).toEqual([401, 401, 401, 401]);
  expect(await statuses((await gateway.account()).key)).toEqual([200, 200, 200, 404]);
  expect((await gateway.call(`/_esclusa${path}/usage`, { key })).status).toBe(401);
  await patch({ suspended: true });
  expect(await statuses(key)).toEqual([403, 403, 403, 403]);
  await patch({ suspended: false });
  await gateway.must("DELETE", `${path}/keys/${keyId}`);
  expect(await statuses(key)).toEqual([401, 401, 401, 401]);
});

test("the OpenAPI document has each call of the record, and the answers fit its schemas", async () => {
  const { paths } = (await gateway.call("/_esclusa/openapi.json")).body;
  const parameters = (path) => paths[path].get.parameters.map(({ name }) => name);
  expect(parameters("/accounts/{id}/usage")).toEqual(["id", "from", "to", "by", "after", "limit"]);
  expect(parameters("/events")).toEqual(["account", "id", "after", "limit"]);
  expect(parameters("/me/requests/{requestId}")).toEqual(["requestId"]);
  expect(paths["/events/resend"]).toHaveProperty("post.requestBody");
  const { path } = await customerWithHistory();
  const schemas = {
    usage: views.usageList,
    periods: views.periods,
    requests: views.requests,
    deposits: views.deposits,
  };
  for (const [what, schema] of Object.entries(schemas)) {
    const answer = await gateway.must("GET", `${path}/${what}`);
    expect(v.parse(schema, answer)).toEqual(answer);
    const described = paths[`/accounts/{id}/${what}`].get.responses[200].content["application/json"].schema;
    expect(Object.keys(answer.items[0])).toEqual(expect.arrayContaining(described.properties.items.items.required));
    if (what !== "deposits") expect(paths[`/me/${what}`].get.security).toEqual([{ apiKey: [] }]);
  }
});
