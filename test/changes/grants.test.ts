import { expect, onTestFinished, test } from "vitest";
import { backUp, restore, viewsOf } from "../backup/setting.ts";
import { startReceiver } from "../record/setting.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { AS_JSON, DAY, iso, quota, renamed } from "./setting.ts";

const FEBRUARY = Date.UTC(2100, 1);
const policy = {
  limits: { credits: quota(), trial: quota({ limit: 10, shadow: true }) },
  plans: { pro: { credits: { limit: 2000 } } },
  routes: [{ paths: ["/*"], limits: ["credits", "trial"], cost: { credits: { query: "n" } } }],
};

test("grants go on through a rename and a restore, and periods and events have the plan's present name", async () => {
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  const [source, target] = [await ownGateway(policy, { variables: receiver.variables }), await ownGateway(policy)];
  await source.clock(T0);
  const { key, path, object } = await source.account({ account: { plan: "pro" } });
  const post = (gateway, body) => gateway.must("POST", `${path}/deposits`, body);
  const pack = { id: "pack", amount: 500, expires_at: "never" };
  await post(source, { ...pack, limit: "credits" });
  await post(source, { id: "dated", limit: "credits", amount: 300, expires_at: FEBRUARY + DAY });
  await post(source, { id: "unspent", limit: "trial", amount: 5, expires_at: "never" });
  await source.call("/?n=2100", { key });

  await source.must("PUT", "/policy", renamed(policy, "2"), AS_JSON);
  expect(await post(source, { ...pack, limit: "credits2" })).toMatchObject({ repeated: true });
  await source.call("/?n=50", { key });
  for (const at of [FEBRUARY, FEBRUARY + 5000]) {
    await source.clock(at);
    while (await source.object(object, "wakeIfDue"));
  }
  const january = { limit: "credits2", plan: "pro2", used: 2150, included: 2150, granted: 150, overage: 0 };
  await expect.poll(() => receiver.events()).toMatchObject([{ type: "period.closed", data: january }]);
  const paths = [path, `${path}/deposits`, `${path}/periods`];
  const before = await viewsOf(source, paths);
  expect(before[`${path}/periods`].items).toContainEqual(expect.objectContaining(january));
  expect(before[path].details).toMatchObject({
    credits2: { grants: [{ id: "dated", remaining: 150, expires_at: iso(FEBRUARY + DAY) }, { remaining: 500 }] },
    // Use in shadow is never billed, so it spends no grant.
    trial2: { grants: [{ id: "unspent", remaining: 5 }] },
  });

  await target.clock(FEBRUARY + 5000);
  await restore(target, await backUp(source));
  expect(await viewsOf(target, paths)).toEqual(before);
  await target.clock(FEBRUARY + DAY);
  expect(await post(target, { ...pack, limit: "credits2" })).toMatchObject({ repeated: true });
  expect((await target.call("/?n=2200", { key })).status).toBe(200);
  expect(await post(target, { id: "refund", reverses: "pack", limit: "credits2" })).toMatchObject({
    amount: -300,
    limits: { credits2: { limit: 2200, remaining: 0 } },
  });
});
