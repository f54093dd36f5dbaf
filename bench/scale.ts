import { newRequestId } from "../src/edge/request-id.ts";
import { median, printTable } from "./load.ts";
import { startWorker } from "./worker.ts";

const START = Date.UTC(2100, 0, 10);
const DECISIONS = 1000;
const LARGE = 100_000;

/** Times single decisions, each stored before the next, in a real object that is small and in one that is large. */
export async function scale({ rounds }) {
  await using worker = await startWorker("bench/workers/counted.ts");

  /** An account that gets one request each millisecond, after `size` of them. */
  async function account(name, size, definition, hold) {
    let at = START;
    const decide = async (count) => {
      const steps = Array.from({ length: count }, () => [
        at++,
        {
          op: "admit",
          id: newRequestId(at),
          cost: { units: 1 },
          hold,
          limits: { version: 0, definitions: [{ name: "limit", per: "account", unit: "units", ...definition }] },
        },
      ]);
      const started = performance.now();
      const results = await worker.probe("call", `account:${name}`, "timeline", steps);
      const micros = ((performance.now() - started) * 1000) / count;
      const { outcome, limits } = results.at(-1);
      if (outcome !== "admitted") throw new Error(`${name} was ${outcome}`);
      return { micros, size: limits[0].used + limits[0].held };
    };
    for (let done = 0; done < Math.max(size, 5 * DECISIONS); done += DECISIONS) await decide(DECISIONS);
    return decide;
  }

  // Both sizes are in a steady state: one entry or hold runs out for each that is made.
  const window = (size) => account(`window-${size}`, size, { type: "sliding-window", limit: size, windowMs: size });
  const holds = (size) =>
    account(`holds-${size}`, size, { type: "pending", limit: size }, { kind: "job", ttlMs: size, onExpiry: "charge" });
  const rows = [];
  for (const [what, make, few] of [
    ["Window entries", window, 60],
    ["Open holds", holds, 10],
  ]) {
    const [large, small] = [await make(LARGE), await make(few)];
    const runs = [];
    for (let round = 0; round < 3 * rounds; round++) runs.push([await small(DECISIONS), await large(DECISIONS)]);
    const shown = (side) =>
      `${median(runs.map((run) => run[side].micros)).toFixed(0)} µs with ${runs.at(-1)[side].size}`;
    rows.push({
      "": what,
      Small: shown(0),
      Large: shown(1),
      Ratio: median(runs.map(([a, b]) => b.micros / a.micros)).toFixed(2),
    });
  }
  printTable("The time of one decision", rows);
}
