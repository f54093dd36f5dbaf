import type { Rows } from "../store/rows.ts";
import type { Agenda } from "./agenda.ts";

/** A line for the log. The ledger only collects them. */
export interface Note {
  event: "error" | "billed_by_estimate" | "shadow_refusal";
  [field: string]: unknown;
}

/** What every part of a ledger works with. */
export interface Surroundings {
  readonly now: number;
  readonly rows: Rows;
  readonly agenda: Agenda;
  readonly notes: Note[];
  /** Has the head row written. */
  change(): void;
}
