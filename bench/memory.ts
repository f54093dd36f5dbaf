import { setTimeout as sleep } from "node:timers/promises";
import { startOrigin } from "../test/support/origin.ts";
import { inspect } from "./inspector.ts";
import { names, printTable } from "./load.ts";
import { GATEWAY, startWorker } from "./worker.ts";

const STAGES = 5;
const ACCOUNTS_PER_STAGE = 2000;
const KEYS_PER_ACCOUNT = 10;
const IDLE_MS = 12_000;

/** The isolate's heap as accounts and keys are made and used, each time after idle objects have hibernated. */
export async function memory() {
  const origin = await startOrigin();
  await using worker = await startWorker(GATEWAY, { origin: origin.url, inspectorPort: 0 });
  const rows = [];
  for (let stage = 1; stage <= STAGES; stage++) {
    const accounts = names(`stage-${stage}`, ACCOUNTS_PER_STAGE);
    const useKey = async (account, key) => {
      await worker.must("POST", `/accounts/${account}/keys`, { key });
      const { status } = await worker.call("/credits", { key });
      if (status !== 200) throw new Error(`A request got ${status}`);
    };
    while (accounts.length > 0) {
      await Promise.all(
        accounts.splice(0, 6).flatMap((account) => names(account, KEYS_PER_ACCOUNT).map((key) => useKey(account, key))),
      );
      origin.calls.length = 0;
    }
    await sleep(IDLE_MS);
    using inspector = await inspect(worker);
    // Taking a snapshot collects the garbage first.
    await inspector.ask("HeapProfiler.takeHeapSnapshot");
    const { usedSize } = await inspector.ask("Runtime.getHeapUsage");
    rows.push({
      Accounts: stage * ACCOUNTS_PER_STAGE,
      Keys: stage * ACCOUNTS_PER_STAGE * KEYS_PER_ACCOUNT,
      "Heap MB": (usedSize / 1e6).toFixed(1),
    });
  }
  origin.close();
  printTable("Memory", rows);
}
