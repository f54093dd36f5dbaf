import { inspect } from "./inspector.ts";
import { load, names, printTable } from "./load.ts";
import { startWorker } from "./worker.ts";

/** Where the isolate's time goes, by each function's own samples. `(program)` is the runtime outside JavaScript. */
export async function profile({ seconds }) {
  await using worker = await startWorker("bench/workers/esclusa.ts", { inspectorPort: 0 });
  using inspector = await inspect(worker);
  await inspector.ask("Profiler.enable");
  await inspector.ask("Profiler.setSamplingInterval", { interval: 200 });
  for (const [path, accounts] of [
    ["/bucket", 1],
    ["/credits", 1],
    ["/flood", 1],
    ["/bucket", 500],
  ]) {
    const traffic = { url: worker.url, path, keys: names("account", accounts), connections: 64, seconds };
    await load(traffic);
    await inspector.ask("Profiler.start");
    await load(traffic);
    await printProfile(`${path}, ${accounts} account(s)`, inspector);
  }
}

/** Stops the profiler, and lists the functions with the most samples. */
export async function printProfile(title, inspector) {
  const { nodes } = (await inspector.ask("Profiler.stop")).profile;
  const total = nodes.reduce((sum, { hitCount }) => sum + hitCount, 0);
  const functions = Object.entries(
    Object.groupBy(nodes, ({ callFrame }) => `${callFrame.functionName}:${callFrame.lineNumber + 1}`),
  );
  const shares = functions.map(([name, calls]) => [
    name,
    calls.reduce((sum, { hitCount }) => sum + hitCount, 0) / total,
  ]);
  const top = shares.sort(([, a], [, b]) => b - a).slice(0, 25);
  printTable(
    title,
    top.map(([name, share]) => ({ Function: name, Share: `${(share * 100).toFixed(1)}%` })),
  );
}
