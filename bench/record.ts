import { Ledger } from "../src/core/ledger/ledger.ts";
import { isRemoteStep } from "../src/core/protocol/commands.ts";
import { MemoryStore } from "../src/core/store/memory-store.ts";
import { newRequestId } from "../src/edge/request-id.ts";
import { compilePolicy } from "../src/policy/compile.ts";
import { Random } from "../test/simulation/random.ts";
import { printTable } from "./load.ts";

const KEYS = 5000;
const REQUESTS = 1_000_000;
const DAYS = 30;
const DAY_MS = 86_400_000;
/** A month ends halfway, so that every key closes a period. */
const START = Date.UTC(2100, 0, 17);
const ROUTES = ["POST /v1/chat/completions", "POST /v1/responses", "POST /v1/embeddings"];
const READS = 21;

const policy = compilePolicy({
  limits: {
    balance: { type: "balance" },
    "key-monthly": { type: "spend", per: "key", period: "month", limit: "unlimited" },
  },
  routes: [{ paths: ["/"], limits: [] }],
});
const limits = { version: 0, definitions: [...policy.limits.values()].map(({ definition }) => definition) };
const keyId = (index) => `key_${index.toString(16).padStart(16, "0")}`;
const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))];

/** What one large account's record weighs, and how long its steps take: the production ledger over rows in memory. */
export function record() {
  const store = new MemoryStore();
  const ledger = new Ledger(store, { name: "account:large", nonce: "life", scratch: new Map(), keepsHistory: true });
  let steps = { ms: [], rows: 0, bytes: 0, mostRows: 0 };
  let now = START;

  /** A step is timed by the CPU that the thread used, so that a busy machine adds nothing. */
  const step = (work) => {
    const began = process.threadCpuUsage();
    ledger.advance(now);
    const result = work();
    const changes = ledger.save();
    const { user, system } = process.threadCpuUsage(began);
    store.write(changes);
    steps.ms.push((user + system) / 1000);
    steps.rows += changes.size;
    steps.mostRows = Math.max(steps.mostRows, changes.size);
    for (const text of changes.values()) steps.bytes += text?.length ?? 0;
    return result;
  };
  const run = (command) => {
    const result = step(() => ledger.execute({ limits, ...command }));
    if (isRemoteStep(result)) return run(command);
    if (!["done", "admitted"].includes(result.outcome)) throw new Error(`${command.op}: ${JSON.stringify(result)}`);
    return result;
  };
  const wakeUntil = (until) => {
    while (ledger.wakeAt() <= until) {
      now = Math.max(now, ledger.wakeAt());
      step(() => {});
    }
    now = until;
  };
  const phases = [];
  const phase = (name, work) => {
    steps = { ms: [], rows: 0, bytes: 0, mostRows: 0 };
    work();
    phases.push({
      Phase: name,
      Steps: steps.ms.length,
      "Rows written a request": (steps.rows / REQUESTS).toFixed(3),
      "Bytes written a request": Math.round(steps.bytes / REQUESTS),
      "Most rows in a step": steps.mostRows,
      "Longest step, ms": percentile(steps.ms, 1).toFixed(0),
    });
  };

  for (let index = 0; index < KEYS; index++)
    run({ op: "addKey", account: "large", key: { id: keyId(index), sha256: "0".repeat(64), overrides: [] } });
  run({ op: "deposit", id: "first", name: "balance", amount: 1e12 });
  const random = new Random(1);
  let [charged, middle] = [0, ""];
  phase("Requests", () => {
    for (let index = 0; index < REQUESTS; index++) {
      wakeUntil(START + Math.floor((index * DAYS * DAY_MS) / REQUESTS));
      const [id, money] = [newRequestId(now), random.between(1, 50_000)];
      const caller = { account: "large", key: keyId(random.between(0, KEYS - 1)) };
      run({ op: "admit", id, caller, limits: { ...limits, route: random.pick(ROUTES) }, cost: { money } });
      charged += money;
      if (index === REQUESTS / 2) middle = id;
    }
  });

  const usage = { op: "usage", from: 0, to: Number.MAX_SAFE_INTEGER, limit: 1000 };
  const listed = run(usage).items.reduce((sum, { cost }) => sum + cost.money, 0);
  if (listed !== charged) throw new Error(`The history has ${listed}, and ${charged} was charged`);
  const weights = weigh(store);
  const reads = Object.entries({
    "Usage by day": usage,
    "Usage by key": { ...usage, by: "key" },
    "Usage by key, a later page": { ...usage, by: "key", after: `${START / DAY_MS + 20}/${keyId(2500)}` },
    Periods: { op: "periods", limit: 1000 },
    Requests: { op: "requests", limit: 1000 },
    "Requests, a later page": { op: "requests", limit: 1000, after: middle },
    "One request": { op: "request", id: middle },
  }).map(([name, command]) => {
    const ms = Array.from({ length: READS }, () => {
      const began = performance.now();
      run(command);
      return performance.now() - began;
    });
    return { Read: name, Items: run(command).items?.length ?? 1, "Median ms": percentile(ms, 0.5).toFixed(1) };
  });
  phase("Sweeps, until all is gone", () => wakeUntil(now + 450 * DAY_MS));

  const title = `${KEYS} keys and ${REQUESTS} paid requests in ${DAYS} days, on the ledger in Node with rows in memory`;
  printTable(title, weights);
  printTable("Writes, with one request in each step", phases);
  printTable("Reads", reads);
  printTable("What is left after 450 quiet days", weigh(store));
}

function weigh(store) {
  const kinds = Map.groupBy(store.list({ start: "", end: "~" }), ([row]) => row.split("/")[0]);
  return [...kinds].map(([kind, rows]) => {
    const sizes = rows.map(([row, text]) => Buffer.byteLength(row + text));
    const bytes = sizes.reduce((sum, size) => sum + size, 0);
    return { Row: kind, Rows: rows.length, Bytes: bytes, Largest: percentile(sizes, 1) };
  });
}
