import { figure } from "../../table/figures.ts";

const LINES_KEPT = 100;

export interface Finding {
  message: string;
  count: number;
  /** The numbers of the first `LINES_KEPT` lines that have the fault. */
  lines: number[];
}

/** Counts a log's faults by message, and keeps the first line numbers of each. */
export class Findings {
  readonly #byMessage = new Map<string, Finding>();

  add(message: string, line: number): void {
    const finding = this.#byMessage.get(message) ?? { message, count: 0, lines: [] };
    this.#byMessage.set(message, finding);
    if (finding.count++ < LINES_KEPT) finding.lines.push(line);
  }

  get count(): number {
    return this.list().reduce((sum, { count }) => sum + count, 0);
  }

  list(): Finding[] {
    return [...this.#byMessage.values()];
  }
}

/** Such as "the time cannot be read (3 lines: 7, 12, 40)". */
export function findingText({ message, count, lines }: Finding): string {
  const first = lines.slice(0, 5).join(", ");
  return `${message} (${count === 1 ? "line" : `${figure(count)} lines:`} ${first}${count > 5 ? ", ..." : ""})`;
}
