import type { Command, Op, Result } from "../ledger/commands.ts";
import { overloaded, unavailable } from "../ledger/decision.ts";
import { within } from "../time/within.ts";

export type Call = (object: string, commands: Command[]) => Promise<Result[]>;

/** An object's calls to shared objects. Commands made in one turn for one object travel together. */
export class Peers {
  readonly #call: Call;
  readonly #batches = new Map<string, { commands: Command[]; results: Promise<Result[]> }>();

  constructor(call: Call) {
    this.#call = call;
  }

  /** Never rejects, and gives up after `timeoutMs`. */
  async ask<Name extends Op>(
    object: string,
    command: Command<Name> & { op: Name },
    timeoutMs: number,
  ): Promise<Result<Name>> {
    let batch = this.#batches.get(object);
    if (!batch) {
      const commands: Command[] = [];
      const results = Promise.resolve().then(() => {
        this.#batches.delete(object);
        return this.#call(object, commands);
      });
      batch = { commands, results };
      this.#batches.set(object, batch);
    }
    const index = batch.commands.push(command) - 1;
    const answer = batch.results.then((results) => results[index] as Result<Name>, unavailable);
    return (await within(timeoutMs, answer)) ?? overloaded(`${object} did not answer in time`);
  }
}
