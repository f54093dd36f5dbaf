import { within } from "../../runtime/time.ts";
import { SMALL_BODY_BYTES } from "./held-body.ts";

type Read = ReadableStreamReadResult<Uint8Array>;

/** The part of a stream's reader that a tap needs. */
export interface BodyReader {
  read(): Promise<Read>;
  cancel(reason: unknown): Promise<void>;
}

/** A body that comes in many small pieces is a stream, however fast they come. */
const MOST_READS = 8;

/**
 * Gives the bytes of a small body that has arrived whole, so that its request can end before the headers leave,
 * with one update. Any other body is given back as a reader, after one turn of the event loop at most.
 */
export async function readAhead(body: ReadableStream<Uint8Array>): Promise<Uint8Array | BodyReader> {
  const reader = body.getReader();
  const reads: Promise<Read>[] = [];
  let isLate = false;
  const readAll = async (): Promise<Uint8Array[] | undefined> => {
    const chunks: Uint8Array[] = [];
    for (let bytes = 0; !isLate && bytes <= SMALL_BODY_BYTES && reads.length < MOST_READS; ) {
      const read = reader.read();
      reads.push(read);
      const { done, value } = await read;
      if (done) return chunks;
      if (isLate || !(value instanceof Uint8Array) || value.byteLength > SMALL_BODY_BYTES) break;
      // A source may fill the same buffer again for the next read.
      const chunk = new Uint8Array(value);
      reads[reads.length - 1] = Promise.resolve({ done, value: chunk });
      chunks.push(chunk);
      bytes += value.byteLength;
    }
    return undefined;
  };
  // A read that failed fails again for whoever takes the reader.
  const chunks = await within(
    0,
    readAll().catch(() => undefined),
  );
  isLate = true;
  if (chunks) return chunks.length === 1 ? (chunks[0] as Uint8Array) : new Blob(chunks).bytes();
  return { read: () => reads.shift() ?? reader.read(), cancel: (reason) => reader.cancel(reason) };
}
