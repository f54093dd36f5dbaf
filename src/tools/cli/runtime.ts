import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Miniflare, MiniflareOptions } from "miniflare";
import { stringify } from "smol-toml";
import { library } from "./serve/miniflare.ts";
import { fetchDirectly } from "./serve/outbound.ts";

/** Keep this equal to the one in wrangler.toml. */
export const COMPATIBILITY_DATE = "2026-12-01";
export const WORKER_NAME = "esclusa";

export type WorkerOptions = MiniflareOptions["workers"][number];

export interface GatewayOptions {
  /** The policy as data. */
  policy: unknown;
  /** Those that are undefined are left unset. */
  variables: Record<string, string | undefined>;
  port: number;
  /** A bundle to run in place of the gateway's. */
  script?: string;
}

export interface RuntimeOptions {
  stateDirectory: string;
  onLog(line: string): void;
  inspectorPort?: number;
}

/** The deployed Worker with the bindings of wrangler.toml, as Miniflare wants it described. */
export async function gatewayWorker({
  policy,
  variables,
  port,
  script = join(import.meta.dirname, "../../../dist/worker.js"),
}: GatewayOptions): Promise<WorkerOptions> {
  const object = (exportName: string) => ({ type: "durable-object", worker: WORKER_NAME, exportName }) as const;
  const sqlite = { type: "durable-object", storage: "sqlite" } as const;
  const texts = Object.entries(variables).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, { type: "text", value }]],
  );
  return {
    config: {
      name: WORKER_NAME,
      compatibilityDate: COMPATIBILITY_DATE,
      manifest: {
        mainModule: "worker.js",
        modules: {
          "worker.js": {
            type: "esm",
            contents: await readFile(script, "utf8"),
          },
          "policy.toml": { type: "text", contents: stringify(policy) },
        },
      },
      env: {
        LIMITER: object("Limiter"),
        DIRECTORY: object("Directory"),
        TRAFFIC: object("Traffic"),
        CACHE: { type: "kv", id: "cache" },
        ...Object.fromEntries(texts),
      },
      exports: { Limiter: sqlite, Directory: sqlite, Traffic: sqlite },
    },
    // Clients connect straight to the Worker. Miniflare's entry Worker would resolve `..` and compress bodies,
    // which a deployed gateway does not.
    dev: {
      unsafeDirectSockets: [{ host: "127.0.0.1", port }],
      unsafeRegisterWorker: false,
    },
  };
}

/** Starts workerd, with no network look-ups of its own. The first worker is the one served. */
export async function startRuntime(
  workers: WorkerOptions[],
  { stateDirectory, onLog, inspectorPort }: RuntimeOptions,
): Promise<{ miniflare: Miniflare; url: string }> {
  fetchDirectly();
  const miniflare = new library.Miniflare({
    cf: false,
    host: "127.0.0.1",
    port: 0,
    inspectorPort,
    resourcePersistencePath: stateDirectory,
    handleStructuredLogs: ({ message }) => onLog(message),
    workers,
  });
  try {
    return { miniflare, url: (await miniflare.unsafeGetDirectURL(workers[0]?.config.name)).origin };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}
