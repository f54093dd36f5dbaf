// Miniflare starts a store for email and one for the Cache API with every runtime, and has no option to leave them
// out. Esclusa uses neither, so it is given empty ones here. `esclusa serve` runs in its own process, with them whole.
import fs from "node:fs";

const EMPTIED = {
  "email/email-store.worker.js": "export class EmailStore {}\nexport default {};\n",
  "cache/cache.worker.js": "export class CacheObject {}\n",
};

const { readFileSync } = fs;
fs.readFileSync = (path, options) =>
  EMPTIED[String(path).split("/miniflare/dist/src/workers/")[1]] ?? readFileSync(path, options);
