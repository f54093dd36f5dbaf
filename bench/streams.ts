import { readFileSync } from "node:fs";
import { EVENTS, startChatOrigin, USAGE } from "./chat-origin.ts";
import { inspect } from "./inspector.ts";
import { median, printTable } from "./load.ts";
import { printProfile } from "./profile.ts";
import { GATEWAY, startWorker } from "./worker.ts";

const policy = {
  limits: {
    requests: { type: "token-bucket", limit: 1e9, window: "1s" },
    tokens: { type: "quota", unit: "tokens", limit: 1e12, period: "total" },
  },
  models: { chat: { input: 3_000_000, output: 15_000_000, max_output: 4096 } },
  routes: [
    { paths: ["/unread"], limits: ["requests"] },
    { paths: ["/v1/chat/completions"], limits: ["requests", "tokens"], usage: "openai" },
  ],
};

/** The CPU time of this process's children, which are the runtimes. Only Linux tells. */
function runtimeCpuMs() {
  if (process.platform !== "linux") return Number.NaN;
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").match(/\d+/g) ?? [];
  return (
    children.reduce((sum, pid) => sum + Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10), 0) / 1e6
  );
}

/** Reads streams one after another, and gives the mean time of one. */
async function run({ name, worker, path, key, asksForUsage }, seconds) {
  const body = { model: "chat", messages: [{ role: "user", content: "Go on" }], stream: true };
  if (asksForUsage) body.stream_options = { include_usage: true };
  const [started, cpuBefore] = [performance.now(), runtimeCpuMs()];
  let count = 0;
  for (; performance.now() - started < seconds * 1000; count++) {
    const { status, text } = await worker.call(path, { key, body });
    const events = text.split("\n\ndata: ").length - 1;
    if (status !== 200 || events !== EVENTS + (asksForUsage ? 1 : 0))
      throw new Error(`${name} answered ${status}, with ${events} events`);
  }
  return { count, ms: (performance.now() - started) / count, cpuMs: (runtimeCpuMs() - cpuBefore) / count };
}

/** What metering adds to a stream. `--only profile` shows where the isolate's time goes instead. */
export async function streams({ rounds, seconds, only }) {
  await using server = await startChatOrigin();
  const origin = server.url;
  const profiles = only === "profile";
  await using worker = await startWorker(GATEWAY, { origin, policy, inspectorPort: profiles ? 0 : undefined });
  await using baselines = await startWorker("bench/workers/baselines.ts", { origin });
  const { key, usage } = await worker.account();
  const metered = { worker, key, path: "/v1/chat/completions" };
  const contenders = [
    { name: "Bare proxy", worker: baselines, path: "/proxy" },
    { name: "Gateway, reading nothing", worker, key, path: "/unread" },
    // The least that the runtime takes once each chunk passes through JavaScript.
    { name: "Bare relay in JavaScript", worker: baselines, path: "/relay" },
    { name: "Gateway, metered", ...metered, asksForUsage: true },
    { name: "Gateway, metered, usage event hidden", ...metered },
  ];
  let billed = 0;
  const measure = async (contender) => {
    const result = await run(contender, seconds);
    if (contender.path === metered.path) billed += result.count * USAGE.total_tokens;
    return result;
  };
  for (const contender of contenders) await measure(contender);
  if (profiles) {
    using inspector = await inspect(worker);
    await inspector.ask("Profiler.enable");
    await inspector.ask("Profiler.setSamplingInterval", { interval: 200 });
    await inspector.ask("Profiler.start");
    await measure(contenders.at(-1));
    return await printProfile(contenders.at(-1).name, inspector);
  }

  const results = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const offset of contenders.keys()) {
      const index = (offset + round) % contenders.length;
      results[index].push(await measure(contenders[index]));
    }
  }
  const { used } = await usage("tokens");
  if (used !== billed) throw new Error(`${used} tokens were billed, and not ${billed}`);
  const rows = results.map((runs, index) => {
    const ratio = (field, base) => {
      const ratios = runs.map((each, round) => each[field] / results[base][round][field]);
      const range = `${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)}`;
      return index === base ? "1" : `${median(ratios).toFixed(2)} (${range})`;
    };
    return {
      "": contenders[index].name,
      ms: median(runs.map(({ ms }) => ms)).toFixed(1),
      "To bare": ratio("ms", 0),
      "To unread": ratio("ms", 1),
      "To relay": ratio("ms", 2),
      "CPU ms": median(runs.map(({ cpuMs }) => cpuMs)).toFixed(1),
      "CPU to bare": ratio("cpuMs", 0),
      "CPU to unread": ratio("cpuMs", 1),
      "CPU to relay": ratio("cpuMs", 2),
    };
  });
  printTable(`A chat stream of ${EVENTS} events, one at a time`, rows);
}
