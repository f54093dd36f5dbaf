import { createHash, randomUUID } from "node:crypto";
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { crc32 } from "node:zlib";
import * as v from "valibot";
import { DIRECTORY, loadedPage, MAX_PAGE_BYTES } from "../../../admin/api/inputs.ts";
import { utcTime } from "../../../admin/api/times.ts";
import { FORMAT, subjectOf } from "../../../core/protocol/commands.ts";
import { integer } from "../../../policy/fields.ts";

// A backup is JSON lines: a header, pages of objects' rows, and a trailer with the SHA-256 of all that is before it.
// The pages of several objects are mixed. An object that had to be read again starts again at page 0, and its earlier
// pages no longer count.

const NAME = "esclusa-backup";
const VERSION = 1;
const HEADER_START = `{"format":"${NAME}",`;
const NEWLINE = 10;

const versions = v.object({ version: integer(), stored_format: integer() });
const header = v.object({ ...versions.entries, id: v.string(), started_at: utcTime() });
const page = v.object({
  ...loadedPage.entries,
  created_at: v.optional(utcTime()),
  policy: v.optional(v.string()),
});
const trailer = v.strictObject({ accounts: integer(), teams: integer(), sha256: v.string() });

export type Header = Omit<v.InferOutput<typeof header>, "version">;
export type Page = v.InferOutput<typeof page>;
export type Counts = Omit<v.InferOutput<typeof trailer>, "sha256">;

/** An object's name, its region, and for an account when it was made. */
export type Subject = Pick<Page, "object" | "region" | "created_at">;

/** Where a line lies, and its checksum when the file was checked. */
interface Place {
  offset: number;
  length: number;
  crc: number;
}

export interface SavedObject {
  subject: Subject;
  pages: Place[];
}

function countsOf(objects: Iterable<string>): Counts {
  const kinds = Array.from(objects, (object) => subjectOf(object).per);
  const count = (per: string): number => kinds.filter((each) => each === per).length;
  return { accounts: count("account"), teams: count("team") };
}

/** Writes under a temporary name, which only its owner can read, so that a part never passes for a backup. */
export class BackupWriter {
  readonly #place: string;
  readonly #partial: string;
  readonly #file: number;
  readonly #hash = createHash("sha256");
  readonly #whole = new Set<string>();
  #bytes = 0;

  constructor(place: string, { id, stored_format, started_at }: Header) {
    this.#place = place;
    this.#partial = `${place}.${randomUUID().slice(0, 8)}.partial`;
    this.#file = openSync(this.#partial, "wx", 0o600);
    this.#write({ format: NAME, version: VERSION, stored_format, id, started_at });
  }

  add(page: Page): void {
    this.#write(page);
    if (page.last) this.#whole.add(page.object);
  }

  finish(): Counts & { bytes: number } {
    const counts = countsOf(this.#whole);
    this.#write({ ...counts, sha256: this.#hash.copy().digest("hex") });
    fsyncSync(this.#file);
    closeSync(this.#file);
    renameSync(this.#partial, this.#place);
    return { ...counts, bytes: this.#bytes };
  }

  discard(): void {
    rmSync(this.#partial, { force: true });
  }

  #write(line: object): void {
    const bytes = Buffer.from(`${JSON.stringify(line)}\n`);
    if (bytes.length > MAX_PAGE_BYTES) throw new Error("A page is too large to be restored");
    writeFileSync(this.#file, bytes);
    this.#hash.update(bytes);
    this.#bytes += bytes.length;
  }
}

/** A backup that has been checked from end to end. Its rows stay in the file until each page is asked for. */
export interface Backup {
  header: Header;
  counts: Counts;
  policy: string;
  objects: SavedObject[];
  read(place: Place): Promise<Page>;
  close(): Promise<void>;
}

/** Throws for a file that is not a whole backup which this release can read. */
export async function openBackup(name: string, onRead: (share: number) => void): Promise<Backup> {
  const stats = await stat(name).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "ENOENT" ? new Error(`There is no file ${name}`) : error;
  });
  if (!stats.isFile()) throw new Error(`${name} is not a plain file`);
  if (stats.size === 0) throw new Error(`${name} is empty`);
  const file = await open(name);
  const read = async ({ offset, length, crc }: Place): Promise<Page> => {
    const { buffer } = await file.read(Buffer.alloc(length), 0, length, offset);
    if (crc32(buffer) !== crc) throw new Error(`${name} has changed since it was checked`);
    return JSON.parse(buffer.toString()) as Page;
  };
  try {
    return { ...(await check(name, file, (offset) => onRead(offset / stats.size))), read, close: () => file.close() };
  } catch (error) {
    await file.close();
    throw error;
  }
}

async function check(
  name: string,
  file: FileHandle,
  onRead: (offset: number) => void,
): Promise<Omit<Backup, "read" | "close">> {
  const damaged = (why: string): Error => new Error(`${name} is damaged: ${why}`);
  const hash = createHash("sha256");
  const objects = new Map<string, SavedObject & { isWhole: boolean }>();
  let first: Header | undefined;
  let last: v.InferOutput<typeof trailer> | undefined;
  let policy: string | undefined;
  let [number, offset] = [0, 0];
  for await (const line of linesOf(file)) {
    if (++number === 1 && !HEADER_START.startsWith(line.toString("latin1", 0, HEADER_START.length)))
      throw new Error(`${name} is not a backup that \`esclusa backup\` made`);
    if (last) throw damaged("it goes on after its end");
    if (line.length > MAX_PAGE_BYTES) throw damaged(`line ${number} is too long`);
    if (line.at(-1) !== NEWLINE) break;
    const data = jsonOf(line);
    const as = <Schema extends v.GenericSchema>(schema: Schema): v.InferOutput<Schema> => {
      const parsed = v.safeParse(schema, data);
      if (!parsed.success) throw damaged(`line ${number} cannot be read`);
      return parsed.output;
    };
    if (number === 1) {
      checkVersions(name, as(versions));
      first = as(header);
    } else if (Object.hasOwn(Object(data), "sha256")) last = as(trailer);
    else {
      const { object, region, created_at, ...given } = as(page);
      const pages = given.page === 0 ? [] : (objects.get(object)?.pages ?? []);
      if (given.page !== pages.length) throw damaged(`a page is missing before line ${number}`);
      pages.push({ offset, length: line.length, crc: crc32(line) });
      objects.set(object, { subject: { object, region, created_at }, pages, isWhole: given.last });
      policy = given.policy ?? policy;
    }
    if (!last) hash.update(line);
    offset += line.length;
    onRead(offset);
  }
  if (!first || !last) throw new Error(`${name} is cut short: its end is missing`);
  if (hash.digest("hex") !== last.sha256) throw damaged("its checksum does not match");
  // An account that was erased while it was being read has no last page.
  const whole = new Map([...objects].filter(([, { isWhole }]) => isWhole));
  const counts = countsOf(whole.keys());
  if (counts.accounts !== last.accounts || counts.teams !== last.teams) throw damaged("its counts do not match");
  if (policy === undefined || !whole.has(DIRECTORY)) throw damaged("it has no policy");
  return { header: first, counts, policy, objects: [...whole.values()] };
}

function checkVersions(name: string, { version, stored_format: format }: v.InferOutput<typeof versions>): void {
  if (version <= VERSION && format <= FORMAT) return;
  throw new Error(
    `${name} is from a newer release: its version is ${version} and its stored format ${format}, and this release reads up to ${VERSION} and ${FORMAT}`,
  );
}

function jsonOf(line: Buffer): unknown {
  try {
    return JSON.parse(line.toString());
  } catch {
    // The parser's own message quotes the line.
    return undefined;
  }
}

/** Each line with its newline. One that lacks it, since it is the last or is far too long, ends the reading. */
async function* linesOf(file: FileHandle): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of file.createReadStream({ autoClose: false, highWaterMark: 2 ** 20 })) {
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield rest.subarray(0, end + 1);
      rest = rest.subarray(end + 1);
    }
    if (rest.length > MAX_PAGE_BYTES) break;
  }
  if (rest.length > 0) yield rest;
}
