import { build } from "esbuild";

/** Bundles a Worker for workerd. Its policy stays outside, for the runtime to supply as a text module. */
export async function bundleWorker(entry: string, outfile: string): Promise<void> {
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*"],
    logLevel: "warning",
    plugins: [
      {
        name: "policy",
        setup: (build) =>
          build.onResolve({ filter: /policy\.toml$/ }, () => ({ path: "./policy.toml", external: true })),
      },
    ],
  });
}

/** The Worker that `esclusa serve` runs. */
export function bundleGateway(): Promise<void> {
  return bundleWorker("src/gateway/worker.ts", "dist/worker.js");
}

if (import.meta.main) await bundleGateway();
