import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { capHeap, siege, withSocketRoute } from "../test/support/crowd.ts";
import { defaultPolicy, startGateway } from "../test/support/gateway.ts";
import { tally } from "../test/support/http.ts";
import { inspect } from "./inspector.ts";
import { printTable } from "./load.ts";

const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;

function residentBytes() {
  const children = execFileSync("ps", ["-o", "rss=,comm=", "--ppid", String(process.pid)], { encoding: "utf8" });
  return Number(/(\d+) workerd/.exec(children)[1]) * 1024;
}

/** The gateway's memory under `siege`, sampled as it goes. Buffers lie outside the heap, so both are read. */
export async function isolation() {
  const uncap = capHeap(128);
  const gateway = await startGateway(withSocketRoute(defaultPolicy), {
    entry: "src/gateway/worker.ts",
    inspectorPort: 0,
  });
  uncap();
  using inspector = await inspect(gateway);
  await gateway.account();
  const idle = residentBytes();
  const peak = { heap: 0, isolate: 0, process: 0 };
  let over = false;
  const attack = siege(gateway).finally(() => {
    over = true;
  });
  while (!over) {
    const { usedSize, backingStorageSize } = await inspector.ask("Runtime.getHeapUsage");
    const sample = { heap: usedSize, isolate: usedSize + backingStorageSize, process: residentBytes() - idle };
    for (const [what, bytes] of Object.entries(sample)) peak[what] = Math.max(peak[what], bytes);
    await sleep(50);
  }
  const { bystander, uploads } = await attack;
  printTable("Peak memory under slow uploads, stalled sockets and guessed keys", [
    {
      Heap: megabytes(peak.heap),
      "Heap and buffers, garbage included": megabytes(peak.isolate),
      "Growth of the process": megabytes(peak.process),
      Uploads: JSON.stringify(tally(uploads)),
      "The other account": JSON.stringify(tally(bystander)),
    },
  ]);
  await gateway.close();
}
