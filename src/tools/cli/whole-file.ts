import { randomUUID } from "node:crypto";
import { fstatSync, writeFileSync } from "node:fs";
import { access, constants, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { print } from "./output.ts";

// Writes text so that a part of it never passes for the whole.

/** The file that a name leads to, through any links. It need not exist. */
export function placeOf(name: string): Promise<string> {
  return realpath(name).catch(() => resolve(name));
}

/** Throws if `writeWhole` is bound to fail, so that a command can say so before its long work. */
export async function checkWritable(name: string): Promise<void> {
  const place = await placeOf(name);
  const existing = await stat(place).catch(() => undefined);
  if (existing && !existing.isFile()) throw new Error(`Cannot write ${name}: it is not a plain file`);
  await access(dirname(place), constants.W_OK).catch(({ code }: NodeJS.ErrnoException) => {
    throw new Error(`Cannot write ${name}: its directory ${code === "ENOENT" ? "does not exist" : "is not writable"}`);
  });
}

/** Replaces the file in one step, and keeps its permissions. */
export async function writeWhole(name: string, text: string): Promise<void> {
  const place = await placeOf(name);
  const partial = `${place}.${randomUUID().slice(0, 8)}.partial`;
  const existing = await stat(place).catch(() => undefined);
  try {
    await writeFile(partial, text, { flag: "wx", mode: existing?.mode, flush: true });
    await rename(partial, place);
  } catch (error) {
    await rm(partial, { force: true });
    throw new Error(`Cannot write ${name}: ${(error as Error).message}`);
  }
}

/** A file or a pipe gets the text as it is, and a terminal gets it with its control characters escaped. */
export function printWhole(text: string): void {
  const { stdout } = process;
  if (stdout.isTTY) print(text.trimEnd().split("\r\n"));
  // Node's stream does not notice when a full disk takes only the start of a write.
  else if (fstatSync(stdout.fd).isFile()) writeFileSync(stdout.fd, text);
  else stdout.write(text);
}
