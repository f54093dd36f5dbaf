import { expect, test } from "vitest";
import { ownGateway, T0 } from "../support/gateway.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];

const policyWith = ({ period = "total", zone, limit = 100, name = "credits", per = "account" } = {}) => `
  routes = [{ paths = ["/*"], limits = ["${name}"], public = ${per === "ip"} }]
  limits.other = { type = "spend", limit = 1, period = "day" }
  [limits.${name}]
  type = "quota"
  per = "${per}"
  limit = ${limit}
  period = "${period}"
  ${zone ? `time_zone = "${zone}"` : ""}
`;
const [TOTAL, MONTHLY] = [policyWith(), policyWith({ period: "month" })];

/** A gateway at `T0` with an account, and an isolate of its first file. */
async function deployed(file) {
  const gateway = await ownGateway(file, { entry: "test/gateway/deploys-worker.ts" });
  await gateway.clock(T0);
  let started = 0;
  function isolate(text) {
    const headers = { "x-isolate": ++started, "x-file": encodeURIComponent(text) };
    const admin = (method, path, body) =>
      gateway.must(method, path, body, { ...headers, "Content-Type": "application/toml" });
    const sentDates = async () => {
      const { definitions } = (await gateway.call("/__limits")).body;
      return Object.fromEntries(definitions.map(({ name, calendarSince }) => [name, calendarSince]));
    };
    return {
      admin,
      check: () => admin("GET", "/policy"),
      push: (policy, drop = "") => admin("PUT", `/policy?drop=${drop}`, policy),
      /** The `calendarSince` of each limit, as a request through this isolate brings them to an object. */
      async dates() {
        expect((await gateway.call("/", { key: "acme-key", headers })).status).toBe(200);
        return sentDates();
      },
      async depositDates() {
        await admin("POST", "/accounts/acme/deposits", { id: "extra", amount: 1, limit: "credits" });
        return sentDates();
      },
    };
  }
  const first = isolate(file);
  await first.admin("POST", "/accounts/acme/keys", { key: "acme-key" });
  const row = async (name) => JSON.parse((await gateway.object("directory", "dump")).rows[name]);
  const deploy = (text) => gateway.deploy(text).then(() => isolate(text));
  return { gateway, isolate, deploy, first, row };
}

test("a push dates a changed period or zone, and no other push moves that date", async () => {
  const { gateway, first } = await deployed(TOTAL);
  const dates = { atFirst: (await first.dates()).credits };
  const pushes = {
    limit: { limit: 200 },
    period: { period: "month" },
    unrelated: { period: "month", limit: 300 },
    zone: { period: "month", zone: "Europe/Madrid" },
  };
  for (const [index, [step, settings]] of Object.entries(pushes).entries()) {
    await gateway.clock(T0 + (index + 1) * DAY);
    await first.push(policyWith(settings));
    dates[step] = (await first.dates()).credits;
  }
  expect(dates).toEqual({
    atFirst: undefined,
    limit: undefined,
    period: T0 + 2 * DAY,
    unrelated: T0 + 2 * DAY,
    zone: T0 + 4 * DAY,
  });
  expect(await first.depositDates()).toStrictEqual({ credits: T0 + 4 * DAY, other: undefined });
});

test("an address's limit carries its date too", async () => {
  const { gateway, first } = await deployed(policyWith({ per: "ip" }));
  await gateway.clock(T0 + DAY);
  await first.push(policyWith({ per: "ip", period: "day" }));
  expect(await first.dates()).toEqual({ credits: T0 + DAY });
});

test("a deploy dates the change for old isolates too, and the next deploy keeps that date", async () => {
  const { gateway, deploy, first } = await deployed(TOTAL);
  await gateway.clock(T0 + DAY);
  const dates = { credits: T0 + DAY };
  expect({ next: await (await deploy(MONTHLY)).dates(), old: await first.dates() }).toEqual({
    next: dates,
    old: dates,
  });
  await gateway.clock(T0 + 9 * DAY);
  expect(await (await deploy(policyWith({ period: "month", limit: 700 }))).dates()).toEqual(dates);
});

test("a deploy that ends a push is compared with the push, and a rollback is a change of its own", async () => {
  const { gateway, deploy, first } = await deployed(TOTAL);
  await gateway.clock(T0 + DAY);
  await first.push(MONTHLY);
  await gateway.clock(T0 + 2 * DAY);
  const deployDates = await (await deploy(MONTHLY)).dates();
  await gateway.clock(T0 + 3 * DAY);
  expect({ deploy: deployDates, rollback: await (await deploy(TOTAL)).dates() }).toEqual({
    deploy: { credits: T0 + DAY },
    rollback: { credits: T0 + 3 * DAY },
  });
});

test("a limit that was dropped, and comes back with another period, is dated by its return", async () => {
  const { gateway, first } = await deployed(TOTAL);
  await first.push(policyWith({ name: "interim" }), "credits");
  await gateway.clock(T0 + DAY);
  await first.push(MONTHLY, "interim");
  expect(await first.dates()).toEqual({ credits: T0 + DAY });
});

test("a new isolate has the date from KV while the directory is down", async () => {
  const { gateway, isolate, first } = await deployed(policyWith({ per: "ip" }));
  await gateway.clock(T0 + DAY);
  await first.push(policyWith({ per: "ip", period: "month" }));
  await gateway.faults({ object: "directory", kind: "throw" });
  expect(await isolate(policyWith({ per: "ip" })).dates()).toEqual({ credits: T0 + DAY });
});

test("the directory remembers a bounded number of limits, and checks write nothing", async () => {
  const { gateway, first, row } = await deployed(TOTAL);
  for (let push = 0; push < 7; push++) {
    const slots = (_, index) => `limits.s${push}-${index} = { type = "concurrency", limit = 1 }`;
    await first.push(Array.from({ length: 190 }, slots).join("\n") + MONTHLY);
  }
  const before = await gateway.counts("directory");
  await gateway.clock(T0 + MINUTE);
  await first.check();
  expect({
    remembered: (await row("renames")).limits.filter(({ inForce }) => !inForce).length,
    writes: (await gateway.counts("directory")).rows - before.rows,
    dates: await first.dates(),
  }).toEqual({ remembered: 1000, writes: 0, dates: { credits: T0 } });
});
