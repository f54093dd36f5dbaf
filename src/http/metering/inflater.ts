import { Unreadable } from "./values.ts";

type Decoder = import("node:stream").Transform;

const DECODERS = {
  gzip: "createGunzip",
  "x-gzip": "createGunzip",
  deflate: "createInflate",
  br: "createBrotliDecompress",
} as const;

/** A body's `Content-Encoding`, if it has one. */
export function codingOf(headers: Headers): string | undefined {
  const coding = headers.get("content-encoding")?.trim().toLowerCase();
  return coding && coding !== "identity" ? coding : undefined;
}

/** A brotli stream can ask for a window of 16 MB, so only an origin may send one. */
const CLIENTS_CODINGS = ["gzip", "x-gzip", "deflate"];

/** Throws `Unreadable` for a coding that is not among these. */
export function checkCoding(coding: string, known = CLIENTS_CODINGS): asserts coding is keyof typeof DECODERS {
  if (known.includes(coding)) return;
  const named = JSON.stringify(coding.slice(0, 40));
  throw new Unreadable(`The body's Content-Encoding ${named} cannot be read; use gzip, deflate or none`, 415);
}

/**
 * A decoder from zlib. The runtime's `DecompressionStream` keeps all that one chunk inflates to, and rejects a gzip
 * body of several members.
 */
function decoderOf(coding: string): Decoder {
  checkCoding(coding, Object.keys(DECODERS));
  // Asked for by name at run time, so that an app's bundler need not know of Node's modules.
  return process.getBuiltinModule("node:zlib")[DECODERS[coding]]();
}

/** A body's chunks, inflated only as fast as they are taken. An error comes out of the iterator. */
export function inflated(body: AsyncIterable<Uint8Array>, coding: string): AsyncIterable<Uint8Array> {
  return process.getBuiltinModule("node:stream").pipeline(body, decoderOf(coding), () => {});
}

/** Inflates the chunks that it is given, in small pieces. Its methods reject with `Unreadable`, or with what `onBytes` threw. */
export class Inflater {
  readonly #decoder: Decoder;
  readonly #done: Promise<void>;
  /** Rejects the `write` that is under way, since a decoder that has failed never calls its callback. */
  #fail: (error: unknown) => void = () => {};

  constructor(coding: string, onBytes: (bytes: Uint8Array) => void) {
    const decoder = decoderOf(coding);
    this.#decoder = decoder;
    this.#done = new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        decoder.destroy();
        reject(error);
        this.#fail(error);
      };
      decoder.on("end", resolve);
      decoder.on("error", () => fail(new Unreadable(`The body is not valid ${coding}`)));
      decoder.on("data", (bytes: Uint8Array) => {
        try {
          onBytes(bytes);
        } catch (error) {
          fail(error);
        }
      });
    });
    this.#done.catch(() => {});
  }

  write(chunk: Uint8Array): Promise<void> {
    if (this.#decoder.destroyed) return this.#done;
    return new Promise((resolve, reject) => {
      this.#fail = reject;
      this.#decoder.write(chunk, () => resolve());
    });
  }

  end(): Promise<void> {
    this.#decoder.end();
    return this.#done;
  }
}
