import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { ownGateway, T0 } from "../support/gateway.ts";
import { operatorOf } from "./operator.ts";

const POLICY = `
[limits]
monthly = { type = "quota", limit = 1, period = "month", alert_at = [100] }
[[routes]]
paths = ["/*"]
limits = ["monthly"]
`;
/** More than one page of events covers. */
const ACCOUNTS = 23;
const PATIENCE = { timeout: 20_000 };

test("undelivered events are listed, and sent again by id, by account and all at once", async () => {
  let isUp = false;
  const delivered = new Set();
  const receiver = createServer((request, response) => {
    if (isUp) delivered.add(request.headers["webhook-id"]);
    response.writeHead(isUp ? 204 : 500).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => receiver.close());
  const variables = {
    WEBHOOK_URL: `http://127.0.0.1:${receiver.address().port}`,
    WEBHOOK_SECRET: `whsec_${Buffer.alloc(32, 1).toString("base64")}`,
  };
  const gateway = await ownGateway(POLICY, { variables });
  const { run, json } = operatorOf(gateway);
  // The clock stands still, so an event is tried only when it is due and its object is woken.
  await gateway.clock(T0);
  const accounts = [];
  while (accounts.length < ACCOUNTS) accounts.push(await gateway.account());
  const wake = () => Promise.all(accounts.map(({ object }) => gateway.object(object, "wakeIfDue")));
  const deliveries = () => wake().then(() => delivered.size);
  for (const { key } of accounts) await gateway.call("/", { key });
  const listed = async () => (await json("events", "list")).events;
  await expect.poll(() => wake().then(listed), PATIENCE).toHaveLength(ACCOUNTS);

  const all = await listed();
  const [first, last] = [all[0], all.at(-1)];
  expect((await run("events", "list", "--account", first.data.account)).stdout).toMatch(
    new RegExp(`^Event.*\n${first.id} +limit.reached +account ${first.data.account} .*the receiver answered 500\n$`),
  );
  isUp = true;
  expect((await run("events", "resend", "--id", last.id)).stdout).toContain("Sending 1 event again");
  await run("events", "resend", "--account", first.data.account);
  await expect.poll(deliveries, PATIENCE).toBe(2);
  expect(delivered).toEqual(new Set([first.id, last.id]));
  await run("events", "resend");
  await expect.poll(deliveries, PATIENCE).toBe(ACCOUNTS);
  await expect.poll(listed, PATIENCE).toEqual([]);
  expect(await run("events", "resend", "--id", last.id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("No undelivered event has the id"),
  });
}, 90_000);
