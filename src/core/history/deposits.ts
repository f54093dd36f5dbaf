import type { Page } from "../protocol/commands.ts";
import { backwards, pageOf, type Rows, stamp } from "../store/rows.ts";
import type { Deposit } from "./entries.ts";

// A deposit is found by its id, so that it is made once, and listed by its time.

const BY_TIME = "deposited/";

export function findDeposit(rows: Rows, id: string): Deposit | undefined {
  const found = rows.get<Omit<Deposit, "id">>(`deposit/${id}`);
  return found && { id, ...found };
}

export function putDeposit(rows: Rows, { id, ...deposit }: Deposit): void {
  rows.put(`deposit/${id}`, deposit);
  rows.put(`${BY_TIME}${stamp(deposit.at)}/${id}`, id);
}

/** The newest first. */
export function listDeposits(rows: Rows, after: string | undefined, limit: number): Page<Deposit> {
  return pageOf(
    rows.list<string>(backwards(BY_TIME, after, limit + 1)),
    BY_TIME,
    limit,
    (id) => findDeposit(rows, id) as Deposit,
  );
}
