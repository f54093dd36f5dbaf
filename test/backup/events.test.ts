import { afterAll, expect, test } from "vitest";
import { operatorOf } from "../cli/operator.ts";
import { operatorOf as signedInOperator } from "../console/visitor.ts";
import { customerAt, DAY, SECOND, startReceiver } from "../record/setting.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { backUp } from "./setting.ts";

const policy = {
  limits: { credits: { type: "quota", limit: 100, period: "day", alert_at: [80] } },
  routes: [{ paths: ["/*"], limits: ["credits"], cost: { credits: { query: "n" } } }],
};
const receiver = await startReceiver();
const { variables } = receiver;
afterAll(receiver.close);

test("after a restore, events wait until they are resent, and the command, the status and the console say so", async () => {
  const [source, target] = [await ownGateway(policy, { variables }), await ownGateway(policy, { variables })];
  const [failing, quiet, late] = [
    await customerAt(source, T0),
    await customerAt(source, T0),
    await customerAt(source, T0),
  ];
  await target.clock(T0);
  receiver.fail();
  await failing.spend("/", 80);
  for (const { spend } of [quiet, late]) await spend("/", 1);
  const listed = async (gateway) => (await gateway.must("GET", "/events")).items;
  await expect.poll(() => listed(source)).toHaveLength(1);
  const [alert] = await listed(source);
  receiver.accept();

  const { run } = operatorOf(target);
  expect((await run("restore", await backUp(source))).stdout).toContain("esclusa events resend");
  expect(await listed(target)).toEqual([{ ...alert, next_attempt_at: null }]);
  const wake = async (at, ...accounts) => {
    for (const instant of [at, at + 5 * SECOND]) {
      await target.clock(instant);
      for (const { object } of accounts) while (await target.object(object, "wakeIfDue"));
    }
  };
  await wake(T0 + 40 * DAY, failing, quiet);
  await target.must("DELETE", quiet.path);
  await wake(T0 + 41 * DAY, { object: `erased:${quiet.id}` });
  expect({ calls: receiver.calls.length, listed: (await listed(target)).length }).toEqual({ calls: 1, listed: 3 });
  expect(await target.must("GET", "/status")).toMatchObject({ status: "ok", events: "paused" });
  const visitor = await signedInOperator(target);
  expect((await visitor.get("/operator")).text).toContain("Events are paused");

  await run("events", "resend");
  await expect.poll(() => listed(target)).toEqual([]);
  // This account had no event at the time of the resend.
  await wake(T0 + 42 * DAY, late);
  await wake(T0 + 43 * DAY, late);
  const sent = ({ id }) =>
    receiver
      .events({ account: id })
      .map(({ type }) => type)
      .sort();
  expect([failing, quiet, late].map(sent)).toEqual([
    ["limit.reached", "limit.reached", "period.closed"],
    ["period.closed"],
    ["period.closed"],
  ]);
  expect(await target.must("GET", "/status")).not.toHaveProperty("events");
  expect((await visitor.get("/operator")).text).not.toContain("Events are paused");
});
