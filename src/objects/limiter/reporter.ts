import type { Ledger } from "../../core/ledger/ledger.ts";
import type { Result } from "../../core/protocol/commands.ts";
import { overloaded, type Unavailable, unavailable } from "../../core/protocol/decision.ts";
import { LAZY } from "../../core/shared/loans.ts";
import { within } from "../../runtime/time.ts";
import type { Runtime } from "./runtime.ts";

const TIMEOUT_MS = 3000;
/** How long a borrower with an open loan may keep news to itself. */
const REPORT_EVERY_MS = 2500;

/** Works on the ledger with no `await`, and stores the outcome. */
export type Step = <Value>(work: (ledger: Ledger) => Value) => Value;

/** The number of the report that arrived, or why none did. */
type Outcome = number | Unavailable;

/** Carries an account's reports to its team and the platform, one at a time to each. None of its methods rejects. */
export class Reporter {
  readonly #runtime: Runtime;
  readonly #step: Step;
  readonly #inFlight = new Map<string, Promise<Outcome>>();
  /** Owners whose last report failed. Only a request that needs one, or the alarm, tries it again. */
  readonly #failing = new Set<string>();
  #timerIsSet = false;

  constructor(runtime: Runtime, step: Step) {
    this.#runtime = runtime;
    this.#step = step;
  }

  /** Joins the exchange with this owner that is under way, or starts one. */
  exchange(owner: string): Promise<Outcome> {
    const exchange = this.#inFlight.get(owner) ?? this.#exchange(owner);
    this.#inFlight.set(owner, exchange);
    return exchange;
  }

  /** Resolves when any exchange under way has ended, or with none, once other work has had a turn. */
  async next(): Promise<void> {
    if (this.#inFlight.size > 0) await Promise.race(this.#inFlight.values());
    await new Promise((resolve) => setTimeout(resolve, 1));
  }

  /** Reports until report `number` has arrived, and tells whether it has. */
  async deliver(owner: string, number: number): Promise<boolean> {
    for (;;) {
      const outcome = await this.exchange(owner);
      if (typeof outcome !== "number" || outcome >= number) return typeof outcome === "number";
    }
  }

  /** Starts the reports that are due, and sets a timer for those that can wait. */
  sendDue(ledger: Ledger): void {
    for (const { owner, due } of ledger.borrower.due()) {
      if (due > LAZY && !this.#failing.has(owner)) void this.exchange(owner);
      else if (!this.#timerIsSet) {
        this.#timerIsSet = true;
        this.#runtime.after(REPORT_EVERY_MS, () => {
          this.#timerIsSet = false;
          void this.sendAll();
        });
      }
    }
  }

  async sendAll(): Promise<void> {
    try {
      const due = this.#step((ledger) => ledger.borrower.due());
      await Promise.all(due.map(({ owner }) => this.exchange(owner)));
    } catch {
      // The reports stay due, and the alarm comes back to them.
    }
  }

  async #exchange(owner: string): Promise<Outcome> {
    // The commands that are being executed now join this report.
    await Promise.resolve();
    let outcome: Outcome;
    let sender: Ledger | undefined;
    try {
      const report = this.#step((ledger) => {
        sender = ledger;
        return ledger.borrower.report(owner);
      });
      const answering = this.#runtime.call(owner, [report]).then(([result]) => result as Result<"report">, unavailable);
      const answer = (await within(TIMEOUT_MS, answering)) ?? overloaded(`${owner} did not answer in time`);
      outcome = answer.outcome === "done" ? report.number : answer;
      // A ledger that was loaded since knows nothing of this report, and sends its own.
      this.#step((ledger) => ledger === sender && ledger.borrower.receive(owner, answer));
    } catch (error) {
      [outcome, sender] = [unavailable(error), undefined];
    }
    this.#inFlight.delete(owner);
    if (typeof outcome === "number") this.#failing.delete(owner);
    else this.#failing.add(owner);
    // After the requests that were waiting for this answer have had their turn.
    if (sender) this.#runtime.after(0, () => this.#sendRest());
    return outcome;
  }

  #sendRest(): void {
    try {
      this.#step((ledger) => this.sendDue(ledger));
    } catch {
      // The reports stay due, and the alarm comes back to them.
    }
  }
}
