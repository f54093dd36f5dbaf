import { waitUntil } from "#runtime";
import { log } from "../runtime/log.ts";

/** How long a request waits for KV before it asks the directory instead. */
export const KV_PATIENCE_MS = 250;

/**
 * The KV copy of the directory's entries. It only saves calls to the directory, so a failure is logged and no
 * method rejects.
 */
export class Cache {
  readonly #kv: KVNamespace | undefined;

  constructor(kv: KVNamespace | undefined) {
    this.#kv = kv;
  }

  /** Null if KV has no such entry, and undefined if it cannot say. */
  read<Value>(key: string): Promise<Value | null | undefined> {
    return this.#try((kv) => kv.get<Value>(key, "json"));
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
