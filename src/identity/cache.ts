import { waitUntil } from "cloudflare:workers";
import { log } from "../log/log.ts";

const READ_TIMEOUT_MS = 250;

/** The KV copy of the directory. It only spares the directory calls, so a fault in it is a miss. */
export class Cache {
  readonly #kv: KVNamespace | undefined;

  constructor(kv: KVNamespace | undefined) {
    this.#kv = kv;
  }

  async get<Value>(key: string): Promise<Value | undefined> {
    if (!this.#kv) return undefined;
    const late = Promise.withResolvers<undefined>();
    const timer = setTimeout(() => late.resolve(undefined), READ_TIMEOUT_MS);
    const read = this.#try((kv) => kv.get<Value>(key, "json"));
    return (await Promise.race([read, late.promise]).finally(() => clearTimeout(timer))) ?? undefined;
  }

  async put(key: string, value: unknown, expirationTtl?: number): Promise<void> {
    await this.#try((kv) => kv.put(key, JSON.stringify(value), { expirationTtl }));
  }

  async delete(key: string): Promise<void> {
    await this.#try((kv) => kv.delete(key));
  }

  async #try<Value>(work: (kv: KVNamespace) => Promise<Value>): Promise<Value | undefined> {
    try {
      return this.#kv && (await work(this.#kv));
    } catch (error) {
      log.write({ event: "error", error: "the KV cache failed", cause: String(error) }, waitUntil);
      return undefined;
    }
  }
}
