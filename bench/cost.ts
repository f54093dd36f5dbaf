import { KEPT_DAYS } from "../src/core/history/days.ts";
import { DAY_MS } from "../src/core/limits/calendar.ts";
import { WORKER_NAME } from "../src/tools/cli/runtime.ts";
import { load, names, printTable } from "./load.ts";
import { startWorker } from "./worker.ts";

// Dollars on the Paid plan, past what it includes.
const CALL_PRICE = 0.15 / 1e6;
const ROW_PRICE = 1 / 1e6;
/** $12.50 a million GB-seconds, and an object counts as 128 MB. */
const AWAKE_MS_PRICE = ((12.5 / 1e6) * 0.128) / 1000;
/** $0.20 a GB-month. */
const BYTE_MS_PRICE = 0.2 / 1e9 / (30 * DAY_MS);

const ONE_OFF_KEYS = 2000;
const HIBERNATES_AFTER_MS = 10_000;
/** By then, every row that a run leaves has been deleted. */
const AFTERMATH_MS = (KEPT_DAYS + 41) * DAY_MS;

const ROUTES = [
  ["Token bucket", "/bucket"],
  ["A leased token bucket", "/leased", "Hot"],
  ["A bucket of 20 a second", "/small", "Steady"],
  ["Sliding window and credits", "/credits"],
  ["Bucket, slot and money", "/paid"],
  ["One finite platform limit", "/shared"],
  ["A flood on an empty bucket", "/flood", "Hot"],
];
const PACES = [
  ["Hot", hot],
  ["Steady", paced(100, 1000)],
  ["Light", paced(1000, 500)],
  ["Quiet", paced(60_000, 300)],
];

/** Measures what each request adds to the bill for objects: calls, rows written, duration and storage. */
export async function cost({ seconds, only = "" }) {
  await using worker = await startWorker("bench/workers/counted.ts");
  const table = [];
  let start = Date.UTC(2100, 0, 10);
  for (const [limits, path, onlyPace] of ROUTES) {
    for (const [pace, send] of PACES) {
      if (pace !== (onlyPace ?? pace) || !`${limits} ${pace}`.toLowerCase().includes(only.toLowerCase())) continue;
      const { calls, rows, timerMs, bytes, byteMs } = await measure(worker, send, { path, pace, start, seconds });
      const price = calls * CALL_PRICE + rows * ROW_PRICE + timerMs * AWAKE_MS_PRICE + byteMs * BYTE_MS_PRICE;
      table.push({
        Limits: limits,
        Account: pace,
        Calls: calls.toFixed(3),
        Rows: rows.toFixed(4),
        "Timer ms": timerMs.toFixed(1),
        Bytes: bytes.toFixed(0),
        "$ a million": (price * 1e6).toFixed(3),
      });
      start += AFTERMATH_MS;
    }
  }
  if (table.length > 0) printTable("What each request costs in objects", table);
  if ("one-off keys".includes(only.toLowerCase())) await oneOffKeys(worker, start);
  else if (table.length === 0) throw new Error(`No row has "${only}" in its name`);
}

/** Each key makes one request. Ten minutes later, what is left of their objects is counted. */
async function oneOffKeys(worker, start) {
  const sums = { calls: 0, rows: 0, byteMs: 0, rowsLeft: 0, alarmsLeft: 0 };
  for (let first = 0; first < ONE_OFF_KEYS; first += 100) {
    const at = start + first * 10_000;
    const keys = names(`once-${first}`, 100);
    const objects = keys.map((key) => `account:${key}`);
    await worker.probe("clock", at);
    await Promise.all(keys.map((key) => worker.call("/brief", { key })));
    await worker.probe("advance", objects, at + 600_000);
    for (const { rows, alarm, byteMs, ...use } of await worker.probe("remains", objects)) {
      sums.calls += use.counts.calls;
      // Deleting an object is billed as its rows are, and it has one.
      sums.rows += use.counts.rows + 1;
      sums.byteMs += byteMs;
      sums.rowsLeft += Object.keys(rows).length;
      sums.alarmsLeft += Number(alarm !== null);
    }
  }
  const price = sums.calls * CALL_PRICE + sums.rows * ROW_PRICE + sums.byteMs * BYTE_MS_PRICE;
  printTable(`${ONE_OFF_KEYS} one-off keys, under a window of 5 s`, [
    {
      "Rows left": sums.rowsLeft,
      "Alarms left": sums.alarmsLeft,
      "Calls for each": (sums.calls / ONE_OFF_KEYS).toFixed(2),
      "Rows for each": (sums.rows / ONE_OFF_KEYS).toFixed(2),
      "$ a million keys": ((price / ONE_OFF_KEYS) * 1e6).toFixed(2),
    },
  ]);
}

/** Sends a new account's traffic, and gives the use for each request. */
async function measure(worker, send, { path, pace, start, seconds }) {
  const key = pace + path;
  const objects = [`account:${key}`, "platform"];
  const advance = (to) => worker.probe("advance", objects, to);
  const read = async () => {
    const sums = {};
    for (const object of objects) {
      const use = { ...(await worker.probe("counts", object)), ...(await worker.probe("call", object, "readMeter")) };
      for (const [name, amount] of Object.entries(use)) sums[name] = (sums[name] ?? 0) + amount;
    }
    return sums;
  };

  // The first request makes the account's database, which is a cost of the account and not of each request.
  await worker.probe("clock", start);
  await worker.call(path, { key });
  await advance(start);
  const before = await read();
  const requests = await send({ worker, path, key, start, seconds, advance });
  const atEnd = await read();
  // Rows that outlive the traffic are billed while they are kept, and again when they are deleted.
  await advance(start + AFTERMATH_MS);
  const after = await read();
  return {
    calls: (after.calls - before.calls) / requests,
    rows: (after.rows - before.rows) / requests,
    timerMs: (atEnd.timerMs - before.timerMs) / requests,
    bytes: (atEnd.bytes - before.bytes) / requests,
    byteMs: Math.max(0, after.byteMs - before.byteMs - before.bytes * AFTERMATH_MS) / requests,
  };
}

/** One request at a time, on a clock that moves by `gapMs` before each. */
function paced(gapMs, count) {
  return async ({ worker, path, key, start, advance }) => {
    for (let now = start; now < start + count * gapMs; now += gapMs) {
      if (gapMs > HIBERNATES_AFTER_MS) {
        await advance(now + HIBERNATES_AFTER_MS);
        await worker.miniflare.unsafeEvictDurableObject(WORKER_NAME, "Limiter", { name: `account:${key}` });
      }
      await advance(now + gapMs);
      await worker.call(path, { key });
    }
    return count;
  };
}

async function hot({ worker, path, key, start, seconds }) {
  await worker.probe("clock", start, { running: true });
  return (await load({ url: worker.url, path, keys: [key], connections: 64, seconds })).requests;
}
