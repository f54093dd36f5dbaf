import { expect, test } from "vitest";
import { isRemoteStep } from "../../src/core/protocol/commands.ts";
import { MAX_ROW_CHARS } from "../../src/core/store/rows.ts";
import { Random } from "../simulation/random.ts";
import { ledgerOf } from "../support/ledger.ts";

const DAY = 86_400_000;
const START = 20_000 * DAY;
const dayOf = (at) => Math.floor(at / DAY);
const daily = { type: "quota", limit: "unlimited", period: "day" };
const rowsOf = ({ store }, prefix) => store.list({ start: prefix, end: `${prefix}~` });

/** Repeats a command while a backlog makes it wait. */
function run(account, at, command) {
  for (;;) {
    const result = account.run(at, command);
    if (!isRemoteStep(result)) return result;
  }
}

function listAll(account, at, command, limit = 1000) {
  const items = [];
  let after;
  do {
    const page = run(account, at, { ...command, limit, after });
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}

const usageOf = (account, at, by, limit) => listAll(account, at, { op: "usage", from: 0, to: Infinity, by }, limit);
const from = (account, key, route) => ({ caller: { account: "a", key }, limits: { ...account.limits, route } });

/** Adds up entries that have the same label, and leaves out those with nothing. */
function sums(entries, labelOf) {
  const totals = {};
  for (const entry of entries) {
    const { admitted = 0, refused = 0, cost = {} } = entry;
    const figures = [admitted, refused, cost.credits ?? 0, cost.money ?? 0];
    totals[labelOf(entry)] = figures.map((figure, index) => figure + (totals[labelOf(entry)]?.[index] ?? 0));
  }
  return Object.fromEntries(Object.entries(totals).filter(([, figures]) => figures.some(Boolean)));
}

test.each([1, 2, 3, 4, 5, 6])("seed %d: days, keys, routes and periods all add up to a model's figures", (seed) => {
  const random = new Random(seed);
  const account = ledgerOf({
    daily: { ...daily, limit: 1_000_000 },
    keyed: { ...daily, per: "key" },
    cap: { type: "spend", limit: "unlimited", period: "total" },
  });
  const keys = [undefined, ...Array.from({ length: random.pick([3, 60, 400]) }, (_, index) => `key/${index}`)];
  const routes = [undefined, "GET /a", "* /b /c", "POST /é"];
  /** One entry for each request, as it stands. */
  const model = [];
  let [now, open, hasFolded] = [START, [], false];
  const change = (request, command, entry) => {
    expect(run(account, now, command).outcome).toBe("done");
    Object.assign(request.entry, entry);
    open = open.filter((each) => each !== request);
  };

  for (let step = 0; step < 5000; step++) {
    now += random.chance(0.002) ? random.between(1, 2 * DAY) : random.between(0, 20);
    // A hold that runs out is charged its estimate, and can still be settled.
    for (const { admission, at, entry } of open) if (admission.hold && now >= at + DAY) entry.cost = admission.cost;
    open = open.filter(({ admission, at }) => now < at + (admission.hold ? 20 * DAY : 50_000));
    const [roll, request] = [random.fraction(), random.pick(open)];
    const cost = { credits: random.between(0, 50), money: random.between(0, 900) };
    if (roll < 0.7 || !request) {
      const [key, route, isRefused] = [random.pick(keys), random.pick(routes), random.chance(0.15)];
      const hold = random.chance(0.2) ? { kind: "task", ttlMs: DAY, onExpiry: "charge" } : undefined;
      const admission = account.admission(isRefused ? { credits: 2e6 } : cost, { ...from(account, key, route), hold });
      expect(run(account, now, admission).outcome).toBe(isRefused ? "refused" : "admitted");
      const entry = { day: dayOf(now), key, route, ...(isRefused ? { refused: 1 } : { admitted: 1 }) };
      if (!isRefused && !hold) entry.cost = cost;
      model.push(entry);
      if (!isRefused) open.push({ admission, at: now, entry });
    } else if (roll < 0.74) change(request, { op: "cancel", id: request.admission.id }, { admitted: 0, cost: {} });
    else if (roll < 0.98 && request.admission.hold)
      change(request, { op: "settle", target: { requestId: request.admission.id }, cost, waitMs: 0 }, { cost });
    else if (roll < 0.98) {
      const { admission, at } = request;
      const [before, after] = [admission.cost, cost].map((each) => ({ cost: each, uncounted: [] }));
      change(request, { op: "update", admission, at, step: 1, before, after }, { cost });
    } else {
      // Any write stores the counts. A crash without one may lose the refusals since the last.
      run(account, now, { op: "ping" });
      account.restart();
    }
    hasFolded ||= rowsOf(account, "day-keys/").length > 0;
  }

  const byDay = ({ day }) => day;
  const expected = sums(model, byDay);
  expect(sums(usageOf(account, now, undefined, 3), byDay)).toEqual(expected);
  for (const by of ["key", "route"]) {
    const items = usageOf(account, now, by, random.between(20, 200));
    expect(sums(items, byDay)).toEqual(expected);
    expect(sums(items, ({ day, name }) => `${day} ${name}`)).toEqual(
      sums(model, (each) => `${each.day} ${each[by] ?? null}`),
    );
  }
  const credits = (entries) => entries.map(({ day, key, cost }) => ({ day, key, cost: { credits: cost?.credits } }));
  const ended = credits(model.filter(({ day }) => day < dayOf(now)));
  const periods = listAll(account, now, { op: "periods" }, 97).map(({ start, key, used }) => ({
    day: dayOf(start),
    key,
    cost: { credits: used },
  }));
  const [byKey, hasKey] = [({ day, key }) => `${day} ${key}`, ({ key }) => key !== undefined];
  expect(
    sums(
      periods.filter((each) => !hasKey(each)),
      byDay,
    ),
  ).toEqual(sums(ended, byDay));
  expect(sums(periods.filter(hasKey), byKey)).toEqual(sums(ended.filter(hasKey), byKey));
  expect(account.meters(now).cap.used).toBe(sums(model, () => "all").all[3]);
  expect(hasFolded).toBe(true);
});

test("a crash loses at most the last seconds of the counts, and no cost", () => {
  const account = ledgerOf({ daily: { ...daily, limit: 10 } });
  account.admit(START, { credits: 10 });
  const written = account.rowsWritten;
  for (let ms = 0; ms < 63_000; ms += 10) account.admit(START + ms);
  expect(account.rowsWritten - written).toBeLessThan(20);
  account.restart();
  const [{ admitted, refused, cost }] = usageOf(account, START + 63_000);
  expect({ admitted, cost }).toEqual({ admitted: 1, cost: { credits: 10 } });
  expect(refused).toSatisfy((count) => count >= 5800 && count <= 6300);
});

test("a lease enters the history when it is back, however late, and under the day of its grant", () => {
  const account = ledgerOf({ daily: { ...daily, limit: 1000, lease: true } });
  const at = START + DAY - 100;
  account.run(at, { op: "lease", id: "one", ...from(account, "k", "r"), want: { credits: 50 }, least: {} });
  account.restart();
  expect(usageOf(account, at + 10_000)).toEqual([]);
  for (let copy = 0; copy < 2; copy++)
    account.run(at + 20_000, { op: "return", id: "one", used: { credits: 6 }, requests: 3 });
  expect(usageOf(account, at + 20_000, "key")).toEqual([
    { day: dayOf(at), name: "k", admitted: 3, refused: 0, cost: { credits: 6 } },
  ]);
  expect(listAll(account, at + 20_000, { op: "periods" })).toMatchObject([{ used: 6 }]);
});

test("a day with more keys than a row can hold keeps its sum, with the last keys under null", () => {
  const account = ledgerOf({ daily });
  const key = (index) => String(index).padStart(200, "k");
  for (let index = 0; index < 6000; index++) account.admit(START, { credits: 2 }, from(account, key(index), "r"));
  const items = usageOf(account, START, "key");
  expect(sums(items, () => "all")).toEqual({ all: [6000, 0, 12_000, 0] });
  expect(items[0]).toMatchObject({ name: null });
  expect(items.find(({ name }) => name === key(0))).toMatchObject({ admitted: 1 });
  expect(Math.max(...rowsOf(account, "").map(([, text]) => text.length))).toBeLessThanOrEqual(MAX_ROW_CHARS);
});

test("the periods of many keys close, and are swept, in bounded steps", () => {
  const account = ledgerOf({ keyed: { ...daily, per: "key" } });
  for (let index = 0; index < 1000; index++) account.admit(START, {}, from(account, `key-${index}`));
  const mostRowsUntil = (at, isDone) => {
    let most = 0;
    while (!isDone()) {
      const before = account.rowsWritten;
      account.run(at, { op: "ping" });
      most = Math.max(most, account.rowsWritten - before);
    }
    return most;
  };
  const periods = () => rowsOf(account, "period/").length;
  expect(mostRowsUntil(START + DAY, () => periods() === 1000)).toBeLessThan(300);
  expect(mostRowsUntil(START + 410 * DAY, () => periods() === 0)).toBeLessThan(300);
  expect(rowsOf(account, "day")).toEqual([]);
});

test("an account that is used every day keeps at most a week more than 400 days", () => {
  const account = ledgerOf({ daily });
  let now = START;
  for (; now < START + 900 * DAY; now += DAY)
    for (const key of ["a", "b", "c"]) run(account, now, account.admission({}, from(account, key)));
  expect({
    days: usageOf(account, now).length,
    periods: listAll(account, now, { op: "periods" }).length,
  }).toEqual({ days: 400, periods: 400 });
  for (const prefix of ["day-keys/", "day-routes/", "period/"])
    expect(rowsOf(account, prefix).length).toBeLessThanOrEqual(408);
});
