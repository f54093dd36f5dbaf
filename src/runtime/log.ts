const INTERVAL_MS = 1000;
const LINES_PER_SUBJECT = 20;
const LINES_PER_INTERVAL = 200;
const MAX_SUBJECTS = 1000;

export interface LogLine {
  event: "refusal" | "shadow_refusal" | "fail_open" | "refunded_as_retry" | "billed_by_estimate" | "orphaned" | "error";
  account?: string;
  limit?: string;
  [field: string]: unknown;
}

interface Subject {
  line: LogLine;
  written: number;
  skipped: number;
}

/** Writes JSON lines. Past a number of lines in a second, it counts the rest and writes one summary of them. */
class FloodLog {
  #subjects = new Map<string, Subject>();
  #written = 0;
  #endsAt = 0;
  #summaryDue = false;

  /** `waitUntil` keeps the caller's request alive until a summary is written. */
  write(line: LogLine, waitUntil: (work: Promise<unknown>) => void): void {
    if (Date.now() >= this.#endsAt) this.flush();
    const subject = this.#subject(line);
    if (subject.written < LINES_PER_SUBJECT && this.#written < LINES_PER_INTERVAL) {
      subject.written++;
      this.#written++;
      console.log(JSON.stringify(line));
      return;
    }
    subject.skipped++;
    if (this.#summaryDue) return;
    this.#summaryDue = true;
    const subjects = this.#subjects;
    // In Node, `unref` keeps a summary from holding a finished test run open.
    const pause = new Promise((resolve) => Object(setTimeout(resolve, INTERVAL_MS)).unref?.());
    waitUntil(pause.then(() => subjects === this.#subjects && this.flush()));
  }

  #subject({ event, account, limit }: LogLine): Subject {
    const id = `${event} ${limit} ${account}`;
    const known = this.#subjects.get(id);
    if (known) return known;
    if (this.#subjects.size >= MAX_SUBJECTS && (account ?? limit)) return this.#subject({ event });
    const subject: Subject = { line: { event, account, limit }, written: 0, skipped: 0 };
    this.#subjects.set(id, subject);
    return subject;
  }

  /** Writes the summaries that are owed, and starts a new interval. */
  flush(): void {
    for (const { line, skipped } of this.#subjects.values()) {
      if (skipped > 0) console.log(JSON.stringify({ ...line, event: "summary", of: line.event, count: skipped }));
    }
    this.#subjects = new Map();
    this.#written = 0;
    this.#endsAt = Date.now() + INTERVAL_MS;
    this.#summaryDue = false;
  }
}

export const log: FloodLog = new FloodLog();
