import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { MAX_AMOUNT } from "../../src/core/limits/rule.ts";
import { ResponseBody } from "../../src/http/metering/response-body.ts";
import { parseCostHeader } from "../../src/http/metering/values.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { matchRoute } from "../../src/policy/match.ts";
import { withoutDotSegments } from "../../src/policy/paths.ts";
import { PolicyError } from "../../src/policy/problems.ts";
import { parsePolicy } from "../../src/policy/text.ts";

const seeded = (numRuns) => ({ seed: 20261231, numRuns });
const joined = (pieces, maxLength) =>
  fc.array(fc.constantFrom(...pieces), { maxLength, size: "max" }).map((parts) => parts.join(""));

test("no spelling that some origin reads as a limited path escapes its route", async () => {
  const policy = compilePolicy({
    routes: [
      { paths: ["/api/usage"], limits: [] },
      { paths: ["/*"], limits: [] },
    ],
  });
  // An origin does some of these, in any order.
  const habits = [
    (path) => path.replace(/%[0-7][\da-f]/gi, decodeURIComponent),
    (path) => path.replace(/;[^/]*/g, ""),
    (path) => path.replaceAll("\\", "/"),
    (path) => path.replace(/\/+/g, "/"),
    (path) => {
      const kept = [];
      for (const segment of path.split("/").slice(1)) {
        if (segment === "..") kept.pop();
        else if (segment !== ".") kept.push(segment);
      }
      return `/${kept.join("/")}`;
    },
  ];
  const noise = joined(
    ["/", "/", "/.", "/..", "/x", "%2f", "%2F..", "%5c", "\\", ";", ";a", "%3b", "/%2e", "%2e", "."],
    4,
  );
  const spelling = fc.tuple(
    noise,
    fc.constantFrom("/api", "/API", "/%61pi"),
    noise,
    fc.constantFrom("usage", "/usage", "/Us%41ge"),
    noise,
  );
  let reached = 0;
  const property = fc.property(
    spelling,
    fc.array(fc.shuffledSubarray(habits), { minLength: 20, maxLength: 20 }),
    (parts, origins) => {
      const forwarded = withoutDotSegments(`http://gateway/${parts.join("").replace(/^\//, "")}`).pathname;
      const match = matchRoute(policy, "GET", forwarded);
      for (const origin of origins) {
        if (!/^\/api\/usage\/?$/i.test(origin.reduce((path, habit) => habit(path), forwarded))) continue;
        reached++;
        expect(match.outcome === "ambiguous" || match.candidates[0].route.index === 0, forwarded).toBe(true);
      }
    },
  );
  await fc.assert(property, seeded(20_000));
  expect(reached).toBeGreaterThan(1000);
});

const samples = ["policy.toml", "examples/llm.toml", "examples/saas.toml", "examples/login.toml"].map((path) =>
  readFileSync(path, "utf8"),
);

function expectPolicyOrProblems(read) {
  let policy;
  try {
    policy = compilePolicy(read());
  } catch (error) {
    expect(error, error.stack).toBeInstanceOf(PolicyError);
    expect(error.problems.filter(({ message }) => !message || message === "Invalid input")).toEqual([]);
    return;
  }
  expect(matchRoute(policy, "GET", "/v1/a").outcome).not.toBe("ambiguous");
}

test("a policy with any value in any place compiles, or has its problems named", async () => {
  const places = (data) =>
    Object.entries(data).flatMap(([key, value]) => [[data, key], ...(typeof value === "object" ? places(value) : [])]);
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(undefined, Number.NaN, 1e300, 2n ** 60n, new Date(0), "unlimited", "__proto__"),
    joined(["/", ":", "a", "{", "}", "(", "*", "?", "\\", "%"], 8),
  );
  const property = fc.property(
    fc.constantFrom(...samples),
    fc.nat(),
    value,
    fc.option(fc.constantFrom("__proto__", "constructor", "", "a b")),
    (sample, pick, replacement, newKey) => {
      const document = parse(sample);
      const all = places(document);
      const [parent, key] = all[pick % all.length];
      Object.defineProperty(parent, newKey ?? key, {
        value: newKey === null ? replacement : parent[key],
        enumerable: true,
      });
      expectPolicyOrProblems(() => document);
    },
  );
  await fc.assert(property, seeded(2500));
});

test("a policy with its text damaged compiles, or has its problems named", async () => {
  const junk = joined(
    ["[", "]", "{", "}", '"', "=", "\n", ".", ",", "#", "9999999999999999999", "\u0000", "2026-12-31", "nan"],
    4,
  );
  const property = fc.property(fc.constantFrom(...samples), fc.nat(), fc.nat(30), junk, (sample, at, cut, inserted) => {
    const start = at % sample.length;
    expectPolicyOrProblems(() => parsePolicy(sample.slice(0, start) + inserted + sample.slice(start + cut), "toml"));
  });
  await fc.assert(property, seeded(1500));
});

test("a cost header yields each well-formed entry, and reports each other one", async () => {
  const space = fc.constantFrom("", "", " ", "  ");
  const unit = fc.constantFrom("credits", "money", "Tokens", "gpu-seconds", "x_1", "constructor");
  const amount = fc.oneof(fc.nat(), fc.integer({ min: 0, max: MAX_AMOUNT }), fc.constantFrom(0, MAX_AMOUNT));
  const wellFormed = fc.tuple(unit, space, space, amount).map(([unit, left, right, amount]) => ({
    text: `${unit}${left}=${right}${amount}`,
    cost: { [unit]: amount },
  }));
  const wrongAmount = fc.constantFrom("", "-1", "+1", "1.5", "1e9", "0x10", "1 2", "1;a", "=1", "٣", MAX_AMOUNT + 1);
  const wrongUnit = fc.constantFrom("", "__proto__", "1st", "-a", "a b", "a;b", '"money"', "ñ");
  const malformed = fc
    .oneof(fc.tuple(unit, wrongAmount), fc.tuple(wrongUnit, amount), fc.tuple(unit), fc.tuple(amount))
    .map((sides) => ({ text: sides.join("="), fault: true }));
  const entry = fc.oneof(
    { arbitrary: wellFormed, weight: 8 },
    { arbitrary: malformed, weight: 2 },
    fc.constant({ text: "" }),
  );
  const met = { wellFormed: 0, malformed: 0 };
  const property = fc.property(fc.array(entry, { maxLength: 6 }), space, space, (entries, left, right) => {
    const faults = [];
    const cost = parseCostHeader(entries.map(({ text }) => left + text + right).join(), (cause) => faults.push(cause));
    expect({ cost, faults }).toEqual({
      // Of two entries for one unit, the later counts.
      cost: Object.assign({}, ...entries.map(({ cost }) => cost)),
      faults: entries.filter(({ fault }) => fault).map(({ text }) => expect.stringContaining(JSON.stringify(text))),
    });
    met.wellFormed += entries.filter(({ cost }) => cost).length;
    met.malformed += faults.length;
  });
  await fc.assert(property, seeded(5000));
  expect(met.wellFormed).toBeGreaterThan(8000);
  expect(met.malformed).toBeGreaterThan(2000);
});

test("an event stream gives its last value, wherever it is split and whatever lies between", async () => {
  const event = fc.oneof(
    fc.nat().map((n) => ({ n, lines: [`data: {"text":"ñ😀","usage":{"n":${n}}}`] })),
    fc.nat().map((n) => ({ n, lines: ["event: done", 'data:{"usage":', `data: {"n":${n}}}`] })),
    fc
      .constantFrom(
        "data: [DONE]",
        'data: {"usage":null}',
        ': {"usage":{"n":-1}}',
        'data: {"usage":{"n":',
        "retry: x",
        "\u0000junk",
      )
      .map((line) => ({ lines: [line] })),
  );
  const property = fc.asyncProperty(
    fc.array(event),
    fc.constantFrom("\n", "\r\n", "\r"),
    fc.integer({ min: 1, max: 40 }),
    fc.boolean(),
    async (events, newline, size, closed) => {
      const stream =
        events.map(({ lines }) => lines.join(newline)).join(newline + newline) + (closed ? newline + newline : "");
      const bytes = Buffer.from(stream);
      const meter = new ResponseBody({ pointers: ["/usage/n"], eventStream: true });
      for (let at = 0; at < bytes.length; at += size) await meter.feed(bytes.subarray(at, at + size));
      await meter.end();
      expect([meter.json(["/usage/n"]), meter.bytes]).toEqual([
        events.findLast(({ n }) => n !== undefined)?.n,
        bytes.length,
      ]);
    },
  );
  await fc.assert(property, seeded(3000));
});
