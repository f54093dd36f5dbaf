import { type HoldName, objectName } from "../../core/protocol/commands.ts";
import { USAGE_UNITS } from "../../policy/policy.ts";
import type { Model } from "../../policy/schema.ts";
import { succeeded } from "../middleware/pricing.ts";
import type { RequestState } from "../middleware/request-state.ts";
import type { Outcome } from "../middleware/response-cost.ts";
import type { Bill, ModelWork } from "./model-api.ts";
import { billOf } from "./prices.ts";
import { type Report, UsageReader } from "./reader.ts";
import { plainInput } from "./spellings.ts";
import type { WireFormat } from "./wire-format.ts";

/** A request that fetches or cancels a background response. It costs no tokens itself, and settles that call's hold. */
export class Poll implements ModelWork {
  readonly reader: UsageReader;
  readonly #table: Map<string, Model>;
  readonly #target: HoldName;

  constructor(format: WireFormat, table: Map<string, Model>, target: HoldName) {
    this.reader = new UsageReader(format);
    this.#table = table;
    this.#target = target;
  }

  async conclude(state: RequestState, outcome: Outcome): Promise<Bill> {
    const report = this.reader.report(outcome);
    const hasStopped = report.isCancelled || (report.hasEnded && report.hasError);
    if (succeeded(outcome.ending) && (report.isFinal || hasStopped)) await this.#settle(state, report);
    return { cost: {}, guessed: [] };
  }

  /** If the hold's model cannot be learnt, the hold stays for the next poll. */
  async #settle(state: RequestState, report: Report): Promise<void> {
    const { connection, policy, sinceLeftMs } = state;
    const [object, target, table] = [objectName("account", state.account), this.#target, this.#table];
    const held = await connection.client.ask<"unsettled">(object, { op: "unsettled", target }, policy.limiterTimeoutMs);
    if (held.outcome !== "done" || held.model === undefined) return;
    const model = table.get(held.model);
    if (!model) return state.log({ event: "error", error: "a poll cannot settle a model that has left the table" });
    const units = USAGE_UNITS.filter((unit) => held.cost?.[unit] !== undefined);
    const { input = plainInput(0), output = 0, unreported, audioOutput, isFinal } = report;
    // A bill of nothing has no mark, and a client may have read the stream before it cancelled.
    const leastOutput = Number(report.isCancelled && !isFinal);
    const answer = { input, output: Math.max(leastOutput, output + unreported), audioOutput };
    const { cost, guessed, use } = billOf({ table, units, candidates: [model] }, report, answer, !isFinal);
    const estimated = guessed.length > 0 || undefined;
    if (estimated) state.log({ event: "billed_by_estimate", request_id: held.requestId, cost });
    const command = { op: "settle", target, cost, use, estimated, waitMs: 0, release: true } as const;
    await connection.client.sendWithRetry(object, command, policy.limiterTimeoutMs, { sinceLeftMs });
  }
}
