import { createRequire } from "node:module";
import type * as Library from "miniflare";

/** The first major version that takes a Worker's options as `gatewayWorker` gives them. */
const OLDEST_MAJOR = 5;
const REMEDY = "Run `npm install --save-dev wrangler@latest` in this folder";

/**
 * Loads the Miniflare that Wrangler depends on. Each version of Miniflare pins a workerd, so a dependency of our own
 * would give an app a second one.
 */
function load(): typeof Library {
  const require = createRequire(findWrangler());
  if (Number.parseInt(require("miniflare/package.json").version, 10) < OLDEST_MAJOR)
    throw new Error(`Wrangler ${require("./package.json").version} is too old to run the gateway. ${REMEDY}`);
  return require("miniflare");
}

function findWrangler(): string {
  const paths = [process.cwd(), import.meta.dirname];
  try {
    return createRequire(import.meta.url).resolve("wrangler/package.json", { paths });
  } catch (cause) {
    throw new Error(`The gateway runs on the workerd that comes with Wrangler, which is not installed. ${REMEDY}`, {
      cause,
    });
  }
}

export const library: typeof Library = load();
