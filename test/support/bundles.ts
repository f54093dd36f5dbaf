import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { mkdtemp, readFile, rename, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build, transform } from "esbuild";
import { bundleWorker } from "../../scripts/bundle.ts";

// The first process of a run makes the folder, and the processes that it starts inherit it.
if (!process.env.ESCLUSA_TEST_CACHE) {
  const folder = mkdtempSync(join(tmpdir(), "esclusa-"));
  process.env.ESCLUSA_TEST_CACHE = folder;
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
}

/** Holds what one run of the tests builds only once. */
export const CACHE = process.env.ESCLUSA_TEST_CACHE;

/** The folder that `fill` has filled for this entry. Of two processes that race to fill it, the first wins. */
export async function builtOnce(entry, fill) {
  const folder = join(CACHE, encodeURIComponent(entry));
  if (existsSync(folder)) return folder;
  const draft = await mkdtemp(`${folder}-`);
  await fill(draft);
  await rename(draft, folder).catch((error) => {
    if (!existsSync(folder)) throw error;
  });
  return folder;
}

/** The path of this Worker's bundle. */
export async function workerBundle(entry) {
  const folder = await builtOnce(entry, async (draft) => {
    const file = join(draft, "worker.js");
    await bundleWorker(entry, file);
    // Each gateway copies and parses it. Names are kept, for stack traces.
    const { code } = await transform(await readFile(file), { minifyWhitespace: true, lineLimit: 120 });
    await writeFile(file, code);
  });
  return join(folder, "worker.js");
}

/** The path of this Worker's bundle as a function, which host-worker.js calls for each new copy of its modules. */
export async function guestBundle(entry) {
  const folder = await builtOnce(`${entry} as a guest`, async (draft) => {
    const bundle = await readFile(await workerBundle(entry));
    const { code } = await transform(bundle, { format: "cjs", minifyWhitespace: true, lineLimit: 120 });
    await writeFile(join(draft, "guest.js"), `export default (module, require, console) => {${code}}`);
  });
  return join(folder, "guest.js");
}

/** Lets bundled code find files beside its source. */
const inPlace = {
  name: "in place",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const [folder, url] = [dirname(path), pathToFileURL(path)].map((each) => JSON.stringify(each));
      const meta = `({ dirname: ${folder}, url: ${url}, resolve: (path) => new URL(path, ${url}).href })`;
      return { contents: (await readFile(path, "utf8")).replaceAll("import.meta", meta), loader: "ts" };
    });
  },
};

/** The path of this Node program's bundle, which starts several times faster than its sources. */
export async function programBundle(entry) {
  const folder = await builtOnce(entry, (outdir) =>
    build({
      entryPoints: { program: entry },
      outdir,
      outExtension: { ".js": ".mjs" },
      bundle: true,
      splitting: true,
      format: "esm",
      platform: "node",
      logLevel: "error",
      plugins: [inPlace],
    }),
  );
  return join(folder, "program.mjs");
}

/** A module that Node runs as one bundle. Vitest makes each use of an import a call, which slows a long loop. */
export const bundled = async (entry) => createRequire(import.meta.url)(await programBundle(entry));
