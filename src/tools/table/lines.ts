import { open } from "node:fs/promises";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";

const MAX_LINE_LENGTH = 65_536;
/** How many lines the first batch has at least, so that it shows the file's format. */
export const HEAD_LINES = 50;
/** A file with a longer line is no text file, and may never end. */
const HOPELESS_LENGTH = 2 ** 26;
const LINE_END = /\r{0,2}\n|\r/;
/** The first bytes of a gzip file, once they are decoded as UTF-8. */
const GZIP_START = "\x1f\uFFFD\b";
const HOW_TO_JOIN = "To join gzipped files with plain ones, use `gzip -cdf FILE... > all.log`";

export interface Line {
  number: number;
  text: string;
  /** It was longer than `MAX_LINE_LENGTH`, and `text` is its start. */
  cut: boolean;
}

/** A text file's lines in batches, gzipped or not. `onRead` hears what share of the file has been read. */
export async function* readLines(path: string, onRead?: (share: number) => void): AsyncGenerator<Line[]> {
  let batch: Line[] = [];
  let number = 0;
  let rest = "";
  let dropped = 0;
  const add = (text: string): void => {
    // Skipped as a few unreadable lines, the gzipped part would hide any number of rows.
    if (text.startsWith(GZIP_START)) throw new Error(`${path} is gzipped from line ${number + 1} on. ${HOW_TO_JOIN}`);
    const cut = text.length > MAX_LINE_LENGTH;
    batch.push({ number: ++number, text: cut ? text.slice(0, MAX_LINE_LENGTH) : text, cut });
    dropped = 0;
  };
  let pendingReturn = "";
  for await (const chunk of readText(path, onRead)) {
    // A CRLF may straddle two chunks.
    const text = pendingReturn + chunk;
    pendingReturn = text.endsWith("\r") ? "\r" : "";
    const parts = text.includes("\r")
      ? text.slice(0, text.length - pendingReturn.length).split(LINE_END)
      : text.split("\n");
    if (rest.length > MAX_LINE_LENGTH) dropped += (parts[0] as string).length;
    if (dropped > HOPELESS_LENGTH) throw new Error(`${path}: line ${number + 1} runs on for more than 64 MB`);
    parts[0] = rest.length > MAX_LINE_LENGTH ? rest : rest + parts[0];
    rest = parts.pop() as string;
    for (const part of parts) add(part);
    if (number < HEAD_LINES) continue;
    yield batch;
    batch = [];
  }
  if (rest !== "") add(rest);
  yield batch;
}

/** A byte that is not UTF-8 becomes U+FFFD, so that each reader can judge whether its place matters. */
async function* readText(path: string, onRead?: (share: number) => void): AsyncGenerator<string> {
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "ENOENT" ? new Error(`There is no file ${path}`) : error;
  });
  try {
    const stats = await file.stat();
    if (stats.isDirectory()) throw new Error(`${path} is a directory; give a file`);
    const raw = file.createReadStream({ autoClose: false });
    const decoder = new TextDecoder();
    let first = true;
    for await (const bytes of await unzipped(raw)) {
      const text = decoder.decode(bytes, { stream: true });
      if (first && text.slice(0, 200).includes("\0"))
        throw new Error(
          `${path} is not UTF-8 text. Unpack it if it is an archive such as zip, xz or tar. From a spreadsheet, save it as "CSV UTF-8"`,
        );
      first = false;
      if (stats.size > 0) onRead?.(raw.bytesRead / stats.size);
      yield text;
    }
    yield decoder.decode();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith("Z_")) throw error;
    const hint = message.includes("header check") ? `. ${HOW_TO_JOIN}` : "";
    throw new Error(`${path} is a damaged or incomplete gzip file: ${message}${hint}`);
  } finally {
    await file.close();
  }
}

/** Looks at the first chunk without seeking, so that a pipe can be read too. */
async function unzipped(raw: Readable): Promise<AsyncIterable<Buffer>> {
  const chunks: AsyncIterableIterator<Buffer> = raw[Symbol.asyncIterator]();
  const { value: first = Buffer.alloc(0) } = await chunks.next();
  async function* all(): AsyncGenerator<Buffer> {
    yield first;
    yield* chunks;
  }
  return first[0] === 0x1f && first[1] === 0x8b
    ? pipeline(all(), createGunzip({ chunkSize: 65_536 }), () => {})
    : all();
}
