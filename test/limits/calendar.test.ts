import * as fc from "fast-check";
import { Temporal } from "temporal-polyfill";
import { create } from "temporal-polyfill/fns/ZonedDateTime";
import { expect, test } from "vitest";
import { isTimeZone, nextBoundary } from "../../src/core/limits/calendar.ts";
import { NEVER } from "../../src/core/limits/rule.ts";
import { ownGateway } from "../support/gateway.ts";

const HOUR = 3_600_000;
const seeded = (numRuns) => ({ seed: 20270110, numRuns });
const zoned = (at, timeZone) => Temporal.Instant.fromEpochMilliseconds(at).toZonedDateTimeISO(timeZone);

const OFFSETS = ["+01:00", "-0930", "+14", "-00:00", "+23:59", "-23:59"];
const ZONES = [...Intl.supportedValuesOf("timeZone"), ...OFFSETS];
/** Their clocks change, or used to, at midnight or next to it. */
const MIDNIGHT_ZONES = [
  "America/Havana",
  "America/Santiago",
  "America/Sao_Paulo",
  "America/St_Johns",
  "America/Nuuk",
  "Asia/Beirut",
  "Atlantic/Azores",
  "Africa/Cairo",
];

function temporalBoundary(now, { period, timeZone = "UTC", billingDay = 1 }) {
  const today = zoned(now, timeZone).toPlainDate();
  for (let ahead = 0; ; ahead++) {
    const date = period === "day" ? today.add({ days: ahead }) : today.add({ months: ahead }).with({ day: billingDay });
    const boundary = date.toZonedDateTime(timeZone).epochMilliseconds;
    if (boundary > now) return boundary;
  }
}

/** Compares on both sides of the next boundary, and at `now`. It goes back in time, so that no answer is a kept one. */
function expectAsTemporal(now, rule) {
  const boundary = temporalBoundary(now, rule);
  expect({
    at: nextBoundary(boundary, rule),
    justBefore: nextBoundary(boundary - 1, rule),
    now: nextBoundary(now, rule),
  }).toEqual({ now: boundary, justBefore: boundary, at: temporalBoundary(boundary, rule) });
}

const instant = (fromYear, toYear) => fc.noBias(fc.integer({ min: Date.UTC(fromYear), max: Date.UTC(toYear) }));
const period = fc.constantFrom("day", "month");

test("periods end when Temporal says, in any zone and with any billing day", async () => {
  const rule = fc.record({
    period,
    timeZone: fc.option(fc.constantFrom(...ZONES), { nil: undefined }),
    billingDay: fc.oneof(fc.constantFrom(undefined, 28, 29, 30, 31), fc.integer({ min: 1, max: 31 })),
  });
  await fc.assert(fc.property(instant(1970, 2110), rule, expectAsTemporal), seeded(2000));
});

test("periods end when Temporal says, around a clock change at midnight", async () => {
  let changes = 0;
  const property = fc.property(
    fc.constantFrom(...MIDNIGHT_ZONES),
    instant(2000, 2040),
    fc.noBias(fc.integer({ min: -26 * HOUR, max: 2 * HOUR })),
    period,
    (timeZone, from, shiftMs, period) => {
      const change = zoned(from, timeZone).getTimeZoneTransition("next");
      if (!change) return;
      changes++;
      expectAsTemporal(change.epochMilliseconds + shiftMs, { period, timeZone, billingDay: change.day });
    },
  );
  await fc.assert(property, seeded(1000));
  expect(changes).toBeGreaterThan(800);
});

test.each([
  ["a skipped midnight", "2027-03-13T12:00Z", { period: "day", timeZone: "America/Havana" }, "2027-03-14T05:00Z"],
  ["a repeated midnight", "2027-11-06T12:00Z", { period: "day", timeZone: "America/Havana" }, "2027-11-07T04:00Z"],
  ["a skipped day", "2011-12-29T12:00Z", { period: "day", timeZone: "Pacific/Apia" }, "2011-12-30T10:00Z"],
  ["a leap year's February", "2028-02-01T00:00Z", { period: "month", billingDay: 31 }, "2028-02-29T00:00Z"],
  ["a century's February", "2100-02-01T00:00Z", { period: "month", billingDay: 29 }, "2100-02-28T00:00Z"],
  ["the month after a short one", "2027-02-28T00:00Z", { period: "month", billingDay: 31 }, "2027-03-31T00:00Z"],
])("%s", (_, now, rule, boundary) => {
  expect(new Date(nextBoundary(Date.parse(now), rule))).toEqual(new Date(boundary));
});

test("a total has no end", () => {
  expect(nextBoundary(0, { period: "total" })).toBe(NEVER);
});

test("a name is a time zone if Temporal takes it", () => {
  const temporalTakes = (name) => {
    try {
      return Boolean(create(0n, name));
    } catch {
      return false;
    }
  };
  const aliases = ["UTC", "utc", "GMT", "EST", "CET", "europe/madrid", "Asia/Kolkata", "US/Pacific", "Etc/GMT+5"];
  const wrong = ["", " UTC", "Z", "Mars/Base", "PST", "bst", "Ist", "+1", "+24:00", "+01:00:30"];
  expect([...ZONES, ...aliases, ...wrong].filter((name) => isTimeZone(name) !== temporalTakes(name))).toEqual([]);
  expect(wrong.filter(isTimeZone)).toEqual([]);
});

test("workerd, which has its own Intl, ends periods at the same instants", async () => {
  const zones = [...MIDNIGHT_ZONES, ...OFFSETS, "utc", "EST", "europe/madrid", "Asia/Kathmandu", "Etc/GMT+5"];
  const limits = zones.map((time_zone, index) => [`q${index}`, { type: "quota", limit: 1, period: "day", time_zone }]);
  const gateway = await ownGateway({ limits: Object.fromEntries(limits), routes: [{ paths: ["/*"], limits: [] }] });
  // Havana skips the next midnight.
  const now = Date.parse("2100-03-13T12:00Z");
  await gateway.clock(now);
  const { details } = await gateway.must("GET", (await gateway.account()).path);
  expect(Object.fromEntries(zones.map((zone, index) => [zone, Date.parse(details[`q${index}`].resets_at)]))).toEqual(
    Object.fromEntries(zones.map((timeZone) => [timeZone, temporalBoundary(now, { period: "day", timeZone })])),
  );
});
