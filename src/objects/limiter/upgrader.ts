import type { LedgerOptions } from "../../core/ledger/parts.ts";
import type { RemoteStep } from "../../core/protocol/commands.ts";
import { upgradeStep } from "../../core/store/upgrade.ts";
import { within } from "../../runtime/time.ts";
import { PEER_BUDGET_MS, type Runtime } from "./runtime.ts";

const RETRY_MS = 1000;

/** Thrown in place of opening a ledger whose rows are not up to date yet. */
export class Upgrading extends Error {
  /** What commands must do meanwhile. */
  readonly wait: RemoteStep;

  constructor(wait: RemoteStep) {
    super("the object is being upgraded");
    this.wait = wait;
  }
}

/** Takes an object through the steps that bring its rows up to the present format. */
export class Upgrader {
  /** No step is made before this, since a call to a team or the platform is under way or has failed. */
  nextAt = 0;
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Makes one step if it can, and gives what commands must do meanwhile. */
  step(options: LedgerOptions): RemoteStep {
    const { storage, now, call } = this.#runtime;
    if (now() < this.nextAt) return { outcome: "wait", ms: 20 };
    const step = upgradeStep(storage, options, now());
    if (!step.call) storage.write(step.changes);
    else {
      this.nextAt = now() + PEER_BUDGET_MS + RETRY_MS;
      const store = (results: { outcome: string }[] | undefined): void => {
        if (results?.[0]?.outcome !== "done") return;
        storage.write(step.changes);
        this.nextAt = 0;
      };
      within(PEER_BUDGET_MS, call(step.call.object, [step.call.command]))
        .then(store)
        .catch(() => {});
    }
    return { outcome: "wait" };
  }
}
