// An origin that serves 200 calls a second, behind a fair share of 180, with twenty polite accounts.
import { describe, expect, test } from "vitest";
import { bundled } from "../support/bundles.ts";

const { play } = await bundled("test/traffic/timeline.ts");

const polite = { name: "polite", accounts: 20, perSecond: () => 40 };
const greedy = (name, weight) => ({ name, weight, perSecond: (s) => (s >= 5 ? 300 : 0) });
const crowds = [polite, greedy("light", 1), greedy("weighty", 3)];

describe.each([1, 2])("seed %i", (seed) => {
  test.each([
    ["succeed", undefined],
    ["fail", { status: 503, ms: 5 }],
    ["hang", { ms: Infinity }],
  ])("while there is room nothing is shed, though one account's calls all %s", (_, answer) => {
    const during = play({ seed, seconds: 20, crowds: [polite, { name: "odd", perSecond: () => 100, answer }] });
    expect(during(0).shed).toBe(0);
  });

  test.each([
    ["is slow", { slowMs: 500 }],
    ["answers 503", { slowMs: null, queue: 40 }],
  ])("a burst is shared by weight, at an origin that %s when full", (_, origin) => {
    const during = play({ seed, seconds: 19, crowds, ...origin });
    expect(during(9, 19, "polite").succeeded).toBeGreaterThanOrEqual(0.99);
    expect(during(9).sentPerSecond).toBeGreaterThan(0.85 * 180);
    expect(during(9).sentPerSecond).toBeLessThan(1.1 * 180);
    const ratio = during(9, 19, "weighty").sentPerSecond / during(9, 19, "light").sentPerSecond;
    expect(Math.abs(ratio / 3 - 1)).toBeLessThan(0.25);
  });

  test("an origin that slows down stays busy and quick, and gets the limit again when it recovers", () => {
    const during = play({ seed, seconds: 80, crowds, origin: (s) => (s >= 15 && s < 45 ? 250 : 100) });
    expect(during(25, 45, "polite").succeeded).toBeGreaterThan(0.95);
    expect(during(25, 45).servedPerSecond).toBeGreaterThan(0.7 * 80);
    expect(during(70).sentPerSecond).toBeGreaterThan(0.85 * 180);
  });

  test("an origin that is down gets a trickle, and its traffic when it is back", () => {
    const during = play({ seed, seconds: 50, crowds, origin: (s) => (s >= 15 && s < 30 ? "down" : 100) });
    expect(during(21, 30).sentPerSecond).toBeLessThan(25);
    expect(during(40, 50, "polite").succeeded).toBeGreaterThan(0.95);
  });

  test("of very many quiet accounts, the lowest weights are shed first", () => {
    const many = (name, weight, rate) => ({ name, weight, accounts: 1000, perSecond: () => rate });
    const during = play({ seed, seconds: 20, crowds: [many("free", 1, 400), many("paying", 4, 100)] });
    expect(during(5).sentPerSecond).toBeLessThan(1.1 * 180);
    expect(during(5).sentPerSecond).toBeGreaterThan(0.8 * 180);
    expect(during(5, 20, "paying").succeeded).toBeGreaterThan(0.9);
  });

  test("a dead origin is noticed with one heavy account and one quiet one", () => {
    const few = [
      { name: "heavy", perSecond: () => 150 },
      { name: "quiet", perSecond: () => 2 },
    ];
    const during = play({ seed, seconds: 25, crowds: few, origin: (s) => (s >= 5 ? "down" : 100) });
    expect(during(11).sentPerSecond).toBeLessThan(25);
  });

  test("a few accounts whose calls fail shrink nothing for the others", () => {
    const failing = { name: "failing", accounts: 3, perSecond: () => 15, answer: { status: 429, ms: 5 } };
    expect(play({ seed, seconds: 20, crowds: [{ ...polite, accounts: 8 }, failing] })(0).shed).toBe(0);
  });

  test.each([
    ["weighty", { weight: 100, perSecond: () => 300 }],
    ["costly", { cost: 5000, perSecond: () => 1, answer: { status: 200, ms: 5 } }],
  ])("one %s account does not starve a quiet one", (name, heavy) => {
    const quiet = { name: "quiet", perSecond: () => 0.5 };
    const during = play({ seed, seconds: 100, limit: 100, crowds: [{ name, ...heavy }, quiet] });
    expect(during(5, 100, "quiet").succeeded).toBeGreaterThan(0.85);
  });

  test("callers with no key are one account, shared by address", () => {
    const noKey = (name, accounts, rate) => ({ name, accounts, hasNoKey: true, perSecond: () => rate });
    const all = [polite, greedy("keyed", 1), noKey("flood", 1, 500), noKey("visitors", 10, 10)];
    const during = play({ seed, seconds: 25, crowds: all });
    expect(during(10, 25, "visitors").succeeded).toBeGreaterThan(0.95);
    expect(during(10, 25, "keyed").sentPerSecond).toBeGreaterThan(55);
  });

  test("calls that an account's own limit refuses take no room from the others", () => {
    let allowedAt = 0;
    const ownLimit = (now) => {
      const isAllowed = now >= allowedAt;
      if (isAllowed) allowedAt = now + 100;
      return isAllowed;
    };
    const all = [polite, { name: "capped", perSecond: () => 500, ownLimit }, { name: "busy", perSecond: () => 100 }];
    expect(play({ seed, seconds: 15, crowds: all })(0).shed).toBe(0);
  });

  test("a low limit with a long window sheds nothing under it, and is shared over it", () => {
    const quiet = { name: "quiet", accounts: 5, perSecond: () => 0.4 };
    const heavy = { name: "heavy", perSecond: (s) => (s >= 300 ? 3 : 0) };
    const during = play({ seed, seconds: 700, crowds: [quiet, heavy], limit: 60, windowMs: 60_000, isolates: 2 });
    expect(during(0, 300).shed).toBe(0);
    expect(Math.abs(during(400).sentPerSecond - 1)).toBeLessThan(0.25);
    expect(during(400, 700, "quiet").succeeded).toBeGreaterThan(0.95);
  });

  test("a window's worth passes at any pace", () => {
    const rush = { name: "rush", perSecond: (s) => (s < 3 ? 150 : 0) };
    expect(play({ seed, seconds: 5, crowds: [rush], limit: 600, windowMs: 60_000 })(0).shed).toBe(0);
  });

  test("shares end soon after a burst, also in isolates that have been idle since", () => {
    const burst = { name: "burst", accounts: 1000, perSecond: (s) => (s < 5 ? 1000 : 0) };
    const during = play({ seed, seconds: 14, crowds: [burst, { name: "late", perSecond: (s) => (s > 9 ? 20 : 0) }] });
    expect([during(0, 5).shed > 0, during(9).shed]).toEqual([true, 0]);
  });

  test("lost reports shed nothing while there is room", () => {
    const busy = { name: "busy", perSecond: () => 100 };
    expect(play({ seed, seconds: 25, crowds: [polite, busy], isLost: (_, random) => random() < 0.5 })(0).shed).toBe(0);
  });

  test("with the controller down, the shares hold for 30 s, and then nothing is shed", () => {
    const during = play({ seed, seconds: 55, crowds, isLost: (s) => s > 20 });
    expect(during(22, 48).sentPerSecond).toBeLessThan(1.15 * 180);
    expect(during(51).shed).toBe(0);
  });
});
