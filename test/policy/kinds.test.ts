import { expect, test } from "vitest";
import { LIMIT_TYPES } from "../../src/core/limits/kinds.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { limitSchema } from "../../src/policy/schema.ts";

const compile = (limit) => compilePolicy({ limits: { a: limit }, routes: [{ paths: ["/*"], limits: [] }] });

test("the schema takes every kind in the table, and the fair share, which no counter has", () => {
  const types = limitSchema.options.map(({ entries }) => entries.type.literal);
  expect(types.toSorted()).toEqual([...LIMIT_TYPES, "fair-share"].toSorted());
});

test.each([
  [{ type: "sliding-window", limit: 1, window: "1s" }, "account", "requests", undefined],
  [{ type: "token-bucket", limit: 1, window: "1s" }, "account", "requests", undefined],
  [{ type: "quota", limit: 1, period: "day" }, "account", "credits", undefined],
  [{ type: "spend", limit: 1, period: "day" }, "account", "money", undefined],
  [{ type: "balance" }, "account", "money", undefined],
  [{ type: "concurrency", limit: 1 }, "account", "requests", 60_000],
  [{ type: "concurrency", limit: 1, ttl: "5s" }, "account", "requests", 5000],
  [{ type: "pending", limit: 1 }, "account", "requests", undefined],
  [{ type: "capacity", limit: 1 }, "platform", "requests", 60_000],
])("%j is counted per %s, in %s", (limit, per, unit, ttlMs) => {
  const { definition } = compile(limit).limits.get("a");
  expect({ per: definition.per, unit: definition.unit, ttlMs: definition.ttlMs }).toEqual({ per, unit, ttlMs });
});

test.each([
  [{ type: "balance", per: "key" }, "must be account: deposits go to accounts"],
  [{ type: "pending", limit: 1, per: "ip" }, "cannot be ip: holds belong to accounts"],
  [{ type: "capacity", limit: 1, per: "key" }, "must be platform or team; use a concurrency limit for less"],
])("%j is refused, with the reason", (limit, message) => {
  expect(() => compile(limit)).toThrow(`limits.a.per: ${message}`);
});
