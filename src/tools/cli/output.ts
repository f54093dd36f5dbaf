import stringWidth from "string-width";
import { type Cell, figure } from "../table/figures.ts";

/** Controls, and the marks that reorder or break a line. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const PROGRESS_MS = { terminal: 100, file: 2000 };

/** Escapes the characters that could control a terminal. The escapes are JSON's, so JSON output keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function print(lines: string[]): void {
  if (lines.length > 0) console.log(lines.map(printable).join("\n"));
}

export function printErrors(lines: string[]): void {
  if (lines.length > 0) console.error(lines.map(printable).join("\n"));
}

export function printJson(data: unknown): void {
  print([JSON.stringify(data)]);
}

/** Aligned lines. A column with a number in it is set to the right. */
export function columns(rows: Cell[][]): string[] {
  const texts = rows.map((row) => row.map((cell) => printable(figure(cell))));
  const layout = (rows[0] ?? []).map((_, index) => ({
    width: texts.reduce((most, row) => Math.max(most, stringWidth(row[index] ?? "")), 0),
    right: rows.some((row) => typeof row[index] === "number"),
  }));
  return texts.map((row) =>
    layout
      .map(({ width, right }, index) => {
        const text = row[index] ?? "";
        const padding = " ".repeat(width - stringWidth(text));
        return right ? padding + text : text + padding;
      })
      .join("  ")
      .trimEnd(),
  );
}

/** A column shows one field of each item, or what a function makes of the item. */
type Column<Item> = keyof Item | ((item: Item) => Cell);

/** A row for each item, under the columns' headings. With no item, it gives `none` if that is given. */
export function table<Item>(items: Item[], layout: Record<string, Column<Item>>, none?: string): string[] {
  if (items.length === 0 && none !== undefined) return [none];
  const cellsOf = (item: Item): Cell[] =>
    Object.values(layout).map((column) =>
      typeof column === "function" ? column(item) : ((item[column] ?? "") as Cell),
    );
  return columns([Object.keys(layout), ...items.map(cellsOf)]);
}

/** Progress on stderr: one line that is rewritten on a terminal, and a line now and then elsewhere. */
export class Progress {
  #shownAt = performance.now();

  show(text: string): void {
    const { isTTY } = process.stderr;
    if (performance.now() - this.#shownAt < PROGRESS_MS[isTTY ? "terminal" : "file"]) return;
    this.#shownAt = performance.now();
    process.stderr.write(isTTY ? `\r${text}\x1b[K` : `${text}\n`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
