import * as v from "valibot";
import { DurableObject } from "#runtime";
import { Controller } from "../../traffic/controller.ts";
import { KEPT_MS, type Recent, STEP_MS, type Step, Timeline } from "../../traffic/live/timeline.ts";
import { type Figures, type Report, reportSchema } from "../../traffic/report.ts";

const SAVE_EVERY_MS = 1000;
/** A report with all that it may have is smaller than this. */
const MAX_REPORT_CHARS = 4_000_000;

/** A step's row has the totals too, so that a save is one write. Those of the latest save count. */
type Row = { savedAt: number; totals: Figures; step?: Step };

/** The one object that isolates report to. It works out the fair shares, and keeps the last hour's figures. */
export class Traffic extends DurableObject {
  readonly #controller = new Controller();
  readonly #timeline: Timeline;
  #savedAt = 0;
  #isSaveDue = false;
  #hasAlarm: boolean;

  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    const rows = [...ctx.storage.kv.list<Row>()].map(([, row]) => row).sort((a, b) => a.savedAt - b.savedAt);
    const steps = rows.flatMap(({ step }) => step ?? []);
    this.#timeline = new Timeline(steps, rows.at(-1)?.totals);
    this.#savedAt = rows.at(-1)?.savedAt ?? 0;
    this.#hasAlarm = steps.length > 0;
  }

  /** Takes an isolate's report, and answers with the shares. Both are JSON text. A malformed report changes nothing. */
  report(text: string): string {
    if (text.length > MAX_REPORT_CHARS) throw new Error("the report is too large");
    const report: Report = v.parse(reportSchema, JSON.parse(text));
    const now = Date.now();
    this.#timeline.add(report.figures, now);
    if (now >= this.#savedAt + SAVE_EVERY_MS) this.#save();
    else if (!this.#isSaveDue) {
      this.#isSaveDue = true;
      setTimeout(() => this.#save(), SAVE_EVERY_MS);
    }
    return JSON.stringify(this.#controller.take(report, now));
  }

  /** Gives a `Recent` as JSON text. */
  read(lastMs: number): string {
    // A total that has been shown must not fall after a restart, which Prometheus would take for a reset.
    this.#save();
    const now = Date.now();
    const steps = lastMs > 0 ? this.#timeline.since(now - lastMs) : [];
    const recent: Recent = { now, steps, totals: this.#timeline.totals, shares: this.#controller.statuses(now) };
    return JSON.stringify(recent);
  }

  /** Deletes the steps that are over an hour old, since they name accounts. */
  override async alarm(): Promise<void> {
    const { kv } = this.ctx.storage;
    const now = Date.now();
    this.#put("totals", undefined);
    const times = [...kv.list<Row>({ prefix: "step/" })].map(([key, { step }]) => [key, step?.at ?? 0] as const);
    for (const [key, at] of times) if (at + KEPT_MS <= now) kv.delete(key);
    this.#hasAlarm = times.some(([, at]) => at + KEPT_MS > now);
    if (this.#hasAlarm) await this.ctx.storage.setAlarm(now + KEPT_MS);
  }

  #save(): void {
    this.#isSaveDue = false;
    for (const step of this.#timeline.takeChanged()) {
      // The keys go round once an hour, so a busy gateway overwrites its old steps and need not delete them.
      this.#put(`step/${(step.at % KEPT_MS) / STEP_MS}`, step);
      if (!this.#hasAlarm) void this.ctx.storage.setAlarm(step.at + KEPT_MS + STEP_MS);
      this.#hasAlarm = true;
    }
  }

  #put(key: string, step: Step | undefined): void {
    this.#savedAt = Math.max(Date.now(), this.#savedAt + 1);
    this.ctx.storage.kv.put<Row>(key, { savedAt: this.#savedAt, totals: this.#timeline.totals, step });
  }
}
