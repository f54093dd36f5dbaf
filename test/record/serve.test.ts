import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { esclusa, scratch, serve } from "../support/command.ts";
import { ADMIN_TOKEN, race } from "../support/http.ts";
import { startReceiver } from "./setting.ts";

const POLICY = `
  routes = [{ paths = ["/*"], limits = ["balance"], cost = { money = 10 } }]
  limits.balance = { type = "balance", alert_below = 700 }
`;

test("`serve` takes the webhook from the environment, and SIGKILL loses no cost, request or event", async () => {
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  const directory = await scratch();
  await writeFile(join(directory, "policy.toml"), POLICY);
  const start = () => serve(["--json"], { cwd: directory, env: { ADMIN_TOKEN, ...receiver.variables } });
  receiver.answer = () => {};
  const first = await start();
  const { key, path, id } = await first.account({ funds: 1000 });
  expect(await race(40, () => first.call("/", { key }))).toEqual({ 200: 40 });
  await expect.poll(() => receiver.calls).toHaveLength(1);
  await first.kill();

  receiver.accept();
  const second = await start();
  await expect.poll(() => receiver.calls.length, { timeout: 30_000 }).toBe(2);
  const [before, { headers, body }] = receiver.calls;
  expect(headers["webhook-id"]).toBe(before.headers["webhook-id"]);
  expect(new Webhook(receiver.secret).verify(body, headers)).toMatchObject({
    type: "balance.low",
    data: { account: id, remaining: 690 },
  });
  const list = async (what) => (await second.must("GET", `${path}/${what}`)).items;
  expect({
    money: (await list("usage")).reduce((sum, { cost }) => sum + cost.money, 0),
    requests: (await list("requests")).length,
  }).toEqual({ money: 400, requests: 40 });
});

const GOOD = { WEBHOOK_URL: "http://127.0.0.1/hook", WEBHOOK_SECRET: `whsec_${"A".repeat(32)}` };

test.each([
  ["WEBHOOK_SECRET", ""],
  ["WEBHOOK_SECRET", "whsec_c2hvcnQ="],
  ["WEBHOOK_URL", "localhost:3000/private"],
  ["WEBHOOK_URL", "http://user:private@127.0.0.1/"],
])("`serve` refuses %s=%s, and does not print it", async (name, value) => {
  const env = { ...GOOD, [name]: value };
  const { code, stderr } = await esclusa(["serve", "--port", "0"], { cwd: await scratch(), env, timeout: 30_000 });
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(`${name} must be`) });
  expect(stderr).not.toMatch(/private|c2hvcnQ/);
});
