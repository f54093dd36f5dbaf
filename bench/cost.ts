import { KEPT_DAYS } from "../src/core/history/days.ts";
import { DAY_MS } from "../src/core/limits/calendar.ts";
import { WORKER_NAME } from "../src/tools/cli/runtime.ts";
import { load, printTable } from "./load.ts";
import { startWorker } from "./worker.ts";

// Dollars a million, on the Paid plan, past what it includes.
const CALL_PRICE = 0.15;
const ROW_PRICE = 1;
const START = Date.UTC(2100, 0, 10);

/** Counts object calls and rows written, an alarm being one of each, and prices them. */
export async function cost({ seconds }) {
  await using worker = await startWorker("bench/workers/counted.ts");
  const rows = [];

  /** One request at a time, on a clock that moves by `gapMs`, with alarms fired as they fall due. */
  const paced = (gapMs, count) => async (path, key, from) => {
    const object = `account:${key}`;
    for (let index = 0; index < count; index++) {
      const now = from + index * gapMs;
      await worker.probe("clock", now);
      for (const name of [object, "platform"]) await worker.probe("call", name, "wakeIfDue");
      await worker.call(path, { key });
      if (gapMs > 10_000) await worker.miniflare.unsafeEvictDurableObject(WORKER_NAME, "Limiter", { name: object });
    }
    return count;
  };
  const hot = async (path, key) => {
    await worker.probe("clock");
    return (await load({ url: worker.url, path, keys: [key], connections: 64, seconds })).requests;
  };

  const routes = [
    ["Token bucket", "/bucket"],
    ["A leased token bucket", "/leased", "Hot"],
    ["A bucket of 20 a second", "/small", "Steady"],
    ["Sliding window and credits", "/credits"],
    ["Bucket, slot and money", "/paid"],
    ["One finite platform limit", "/shared"],
    ["A flood on an empty bucket", "/flood", "Hot"],
  ];
  const accounts = [
    ["Hot", hot],
    ["Steady", paced(100, 1000)],
    ["Quiet", paced(60_000, 200)],
  ];
  let from = START;
  for (const [limits, path, only] of routes) {
    for (const [account, send] of accounts.filter(([name]) => name === (only ?? name))) {
      const key = account + path;
      const counted = async () => {
        const [own, shared] = [
          await worker.probe("counts", `account:${key}`),
          await worker.probe("counts", "platform"),
        ];
        return { calls: own.calls + shared.calls, rows: own.rows + shared.rows };
      };
      const before = await counted();
      const requests = await send(path, key, from);
      // Rows that outlive the run are billed when they are deleted: a request's after 35 days, the history's last.
      for (const laterMs of [DAY_MS, 40 * DAY_MS, KEPT_DAYS * DAY_MS]) {
        from += laterMs;
        await worker.probe("clock", from);
        for (const name of [`account:${key}`, "platform"]) while (await worker.probe("call", name, "wakeIfDue"));
      }
      const after = await counted();
      const [calls, written] = [(after.calls - before.calls) / requests, (after.rows - before.rows) / requests];
      rows.push({
        Limits: limits,
        Account: account,
        Calls: calls.toFixed(3),
        Rows: written.toFixed(4),
        "$ a million": (calls * CALL_PRICE + written * ROW_PRICE).toFixed(3),
      });
    }
  }
  printTable("Object calls and rows written for each request", rows);
}
