import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleWorker } from "../scripts/bundle.ts";
import { gatewayWorker, startRuntime } from "../src/tools/cli/runtime.ts";
import { ADMIN_TOKEN, clientOf } from "../test/support/http.ts";
import { policy as usualPolicy } from "./workers/policy.ts";

export const GATEWAY = "src/gateway/worker.ts";

/** One Worker in a workerd of its own, on a direct socket, with its objects stored on disk. */
export async function startWorker(entry, { origin, inspectorPort, policy = usualPolicy } = {}) {
  const directory = await mkdtemp(join(tmpdir(), "esclusa-bench-"));
  await bundleWorker(entry, join(directory, "worker.js"));
  const worker = await gatewayWorker({
    policy,
    variables: { ORIGIN: origin, ADMIN_TOKEN },
    port: 0,
    script: join(directory, "worker.js"),
  });
  if (!entry.includes("gateway")) {
    worker.config.exports = { Limiter: worker.config.exports.Limiter };
    delete worker.config.env.DIRECTORY;
    delete worker.config.env.TRAFFIC;
  }
  const { miniflare, url } = await startRuntime([worker], {
    stateDirectory: directory,
    onLog: () => {},
    inspectorPort,
  });
  const client = clientOf(() => url);
  return {
    ...client,
    url,
    miniflare,
    probe: async (...args) => JSON.parse((await client.call("/__probe", { body: args })).text),
    async [Symbol.asyncDispose]() {
      await miniflare.dispose();
      await rm(directory, { recursive: true });
    },
  };
}
