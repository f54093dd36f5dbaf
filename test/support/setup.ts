import { join } from "node:path";
import { bundleGateway } from "../../scripts/bundle.ts";
import { CACHE } from "./bundles.ts";

export default async function setup() {
  // Each command that a test runs would otherwise compile npm, Wrangler or the command line anew.
  process.env.NODE_COMPILE_CACHE ??= join(CACHE, "node");
  await bundleGateway();
}
