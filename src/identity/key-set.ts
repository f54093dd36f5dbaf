import { createLocalJWKSet, type JSONWebKeySet } from "jose";
import { waitUntil } from "#runtime";
import { log } from "../runtime/log.ts";
import { callOut, type Service } from "../runtime/outbound.ts";
import { Throttle } from "../runtime/throttle.ts";
import { within } from "../runtime/time.ts";
import type { Cache } from "./cache.ts";
import { hashOf } from "./credential.ts";

/** A set this old is fetched again in the background, so that a key which was withdrawn stops working. */
const REFRESH_MS = 300_000;
/** After a fetch that failed, the next comes sooner. */
const RETRY_MS = 30_000;
const TIMEOUT_MS = 3000;
const MAX_BYTES = 256 * 1024;

export type Verifier = ReturnType<typeof createLocalJWKSet>;

/** An issuer's public keys, as one isolate knows them. While they cannot be fetched, the last ones go on working. */
export class KeySet {
  readonly url: string;
  readonly #cache: Cache;
  readonly #service: Service | undefined;
  /** Anyone can make up a key id, so the fetches that unknown ids cause are rationed. */
  readonly #forUnknown = new Throttle({ burst: 2, everyMs: 10_000 });
  /** With no keys at all, every token waits for a fetch, so those are tried more often. */
  readonly #forFirst = new Throttle({ burst: 2, everyMs: 2000 });
  #verifier: Verifier | undefined;
  #text: string | undefined;
  #refreshAt = 0;
  #fetching: { done: Promise<void>; staleAt: number } | undefined;

  constructor(url: string, cache: Cache, service?: Service) {
    this.url = url;
    this.#cache = cache;
    this.#service = service;
  }

  /** Undefined if the keys have never been read. It is another function each time that they change. */
  async current(): Promise<Verifier | undefined> {
    const age = Date.now() - this.#refreshAt;
    if (!this.#verifier) await this.#refresh(this.#forFirst);
    // After a long pause, a withdrawn key must not get even one more request through.
    else if (age >= REFRESH_MS) await this.#refresh();
    else if (age >= 0) waitUntil(this.#refresh());
    return this.#verifier;
  }

  /** The keys after a token has named one that is not among them. */
  async renewed(): Promise<Verifier> {
    await this.#refresh(this.#forUnknown);
    return this.#verifier as Verifier;
  }

  async #refresh(throttle?: Throttle): Promise<void> {
    const now = Date.now();
    // A fetch never ends if the runtime kills the request that began it.
    if (!this.#fetching || now >= this.#fetching.staleAt) {
      if (throttle && !throttle.take()) return;
      const done = this.#fetch().finally(() => {
        this.#fetching = undefined;
      });
      this.#fetching = { done, staleAt: now + 2 * TIMEOUT_MS };
      waitUntil(done);
    }
    await within(2 * TIMEOUT_MS, this.#fetching.done);
  }

  async #fetch(): Promise<void> {
    const row = `jwks/${await hashOf(this.url)}`;
    try {
      const text = await download(this.url, this.#service);
      const isNew = this.#adopt(text);
      this.#refreshAt = Date.now() + REFRESH_MS;
      // A new isolate finds the keys in KV if the issuer is down when it starts.
      if (isNew)
        waitUntil(this.#cache.read(row).then((kept) => (kept === text ? undefined : this.#cache.put(row, text))));
    } catch (error) {
      this.#refreshAt = Date.now() + RETRY_MS;
      log.write({ event: "error", error: "the key set could not be fetched", cause: String(error) }, waitUntil);
      const kept = this.#verifier ? undefined : await within(TIMEOUT_MS, this.#cache.read<string>(row));
      if (kept) this.#adopt(kept);
    }
  }

  /** Throws for text that is no key set, and tells whether the keys have changed. */
  #adopt(text: string): boolean {
    if (text === this.#text) return false;
    const set = JSON.parse(text) as JSONWebKeySet;
    this.#verifier = createLocalJWKSet(set);
    this.#text = text;
    return true;
  }
}

async function download(url: string, service?: Service): Promise<string> {
  // A redirect could lead from https to http.
  const response = await callOut(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) }, service);
  if (response.status !== 200) {
    await response.body?.cancel();
    throw new Error(`jwks_url answered ${response.status}`);
  }
  let bytes = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MAX_BYTES) throw new Error(`the key set is larger than ${MAX_BYTES} bytes`);
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(bounded)).text();
}
