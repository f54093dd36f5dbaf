import { type Rows, stamp, stampOf, under } from "../../ledger/rows.ts";
import type { DirectoryCommand, DirectoryResult } from "./commands.ts";

// The console's forms that must work only once. A form is no use after its session, so its row goes with that.

const PREFIX = "form/";
const SWEEP_ROWS = 256;

export function noteForm(rows: Rows, { id, expiresAt }: DirectoryCommand<"noteForm">): DirectoryResult<"noteForm"> {
  const row = `${PREFIX}${stamp(expiresAt)}/${id}`;
  const isRepeat = rows.get(row) !== undefined;
  if (!isRepeat) rows.put(row, true);
  return { outcome: "done", isRepeat };
}

/** Deletes a bounded number of expired rows. */
export function sweepForms(rows: Rows): void {
  for (const [row] of rows.list({ start: PREFIX, end: PREFIX + stamp(Date.now() + 1), limit: SWEEP_ROWS }))
    rows.delete(row);
}

export function nextFormSweepAt(rows: Rows): number | undefined {
  const [first] = rows.list(under(PREFIX, undefined, 1));
  return first && stampOf(first[0], PREFIX);
}
