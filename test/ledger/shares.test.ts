import { expect, test } from "vitest";
import { Ledger } from "../../src/ledger/ledger.ts";
import { MemoryStore } from "../../src/ledger/memory-store.ts";
import { UNLIMITED } from "../../src/limits/rule.ts";
import { ledgerOf } from "../support/ledger.ts";

const NOW = 1_000_000;

test.each([
  ["before", [0, 1]],
  ["after", [1, 0]],
])("a second try under a lifted shared limit counts, if the first's cancel arrives %s it", (_, order) => {
  const platform = ledgerOf({ all: { type: "quota", per: "platform", limit: 100, period: "total" } });
  const account = new Ledger(new MemoryStore());
  account.advance(NOW);
  const admission = platform.admission({ credits: 7 });
  const [{ command: reserve }] = account.execute(admission).reservations;
  platform.run(NOW, reserve);
  account.conclude(admission, [{ outcome: "unavailable", cause: "the reply was lost", retryable: true }]);
  const [cancel] = account.undelivered(undefined, 1).items;

  const lifted = { version: 0, definitions: [{ ...platform.limits.definitions[0], limit: UNLIMITED }] };
  expect(account.execute({ ...admission, limits: lifted }).outcome).toBe("admitted");
  const [news] = account.undelivered(undefined, 1).items;
  for (const index of order) platform.run(NOW + 1, [cancel, news][index].command);

  expect(platform.meters(NOW + 2).all.used).toBe(7);
  expect(platform.meters(NOW + 86_400_000).all.used).toBe(7);
  expect(platform.store.list({ start: "due/", end: "due0" })).toEqual([]);
});
