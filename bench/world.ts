import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleWorker } from "../scripts/bundle.ts";
import { gatewayWorker, startRuntime } from "../src/tools/cli/runtime.ts";
import { names } from "./load.ts";

export const ROUND_TRIP_MS = 80;
/** Calls a second that one object takes on Cloudflare. */
export const CEILING = 1000;
/** Cloudflare does not publish how long a queue may grow. */
const BACKLOG_MS = 1000;

/**
 * One workerd, in which the first Worker holds the objects and each of the others is an isolate that calls them. With
 * a `policy` the entry is a gateway, and otherwise it has only a `Limiter`. `scale` shrinks the objects' ceiling.
 */
export async function startWorld(entry, { isolates: count, scale = 1, policy, variables }) {
  const directory = await mkdtempDisposable(join(tmpdir(), "esclusa-bench-"));
  const script = join(directory.path, "worker.js");
  await bundleWorker(entry, script);
  const WORLD = JSON.stringify({
    roundTripMs: ROUND_TRIP_MS,
    serviceMs: 1000 / (CEILING * scale),
    backlogMs: BACKLOG_MS,
  });
  const objects = await gatewayWorker({ policy: policy ?? {}, variables: { WORLD, ...variables }, port: 0, script });
  if (!policy) {
    objects.config.exports = { Limiter: objects.config.exports.Limiter };
    delete objects.config.env.DIRECTORY;
    delete objects.config.env.TRAFFIC;
  }
  const isolates = names("isolate", count).map((name) => {
    const isolate = structuredClone(objects);
    isolate.config.name = name;
    delete isolate.config.exports;
    return isolate;
  });
  const { miniflare, url } = await startRuntime([objects, ...isolates], {
    stateDirectory: directory.path,
    onLog: () => {},
  });
  const urls = [];
  for (const { config } of isolates) urls.push((await miniflare.unsafeGetDirectURL(config.name)).origin);
  return {
    urls,
    async ask(path) {
      const response = await fetch(url + path);
      if (!response.ok) throw new Error(`${entry}: ${await response.text()}`);
      return response.json();
    },
    async [Symbol.asyncDispose]() {
      await miniflare.dispose();
      await directory.remove();
    },
  };
}
