import { Leases } from "../leases/leases.ts";
import { objectName } from "../protocol/commands.ts";
import { Requests, type SavedRequests, type Scratch } from "../requests/requests.ts";
import { Settlement } from "../requests/settlement.ts";
import { Borrower } from "../shared/borrower.ts";
import { Lender } from "../shared/lender.ts";
import type { SavedLoans } from "../shared/loans.ts";
import { FORMAT } from "../store/format.ts";
import type { Rows } from "../store/rows.ts";
import { Admission } from "./admission.ts";
import type { GatewayOp, Handlers } from "./handlers.ts";
import { type Head, LedgerState, type StateOptions } from "./state.ts";

/** The one row that every command needs. */
export interface HeadRow {
  format: number;
  /** The runtime does not tell an object its name when it is woken by its id. */
  name?: string;
  head?: Head;
  requests?: SavedRequests;
  loans?: Record<string, SavedLoans>;
  /** A restore has yet to store the object's last page. */
  isRestoring?: true;
}

export interface LedgerOptions extends StateOptions {
  /** The object's name, as `objectName` makes it. */
  name: string;
  scratch: Scratch;
  gatewayHandlers?: Handlers<GatewayOp>;
}

/** The parts of one ledger. */
export interface Parts {
  name: string;
  /** Whether it is a team's or the platform's. */
  isOwner: boolean;
  state: LedgerState;
  requests: Requests;
  admission: Admission;
  settlement: Settlement;
  borrower: Borrower;
  lender: Lender;
  leases: Leases;
}

export function loadParts(rows: Rows, { name, scratch, ...options }: LedgerOptions, row?: HeadRow): Parts {
  const isOwner = name === objectName("platform") || name.startsWith(objectName("team"));
  const state = new LedgerState(rows, options, row?.head);
  const borrower = new Borrower(state, name, row?.loans);
  const requests = new Requests(state, borrower, scratch, row?.requests);
  const [lender, leases] = [new Lender(state), new Leases(state)];
  const admission = new Admission(state, requests, borrower, leases, isOwner ? lender : undefined);
  const settlement = new Settlement(state, requests, borrower, leases);
  return { name, isOwner, state, requests, admission, settlement, borrower, lender, leases };
}

/** Writes the journals' pages, and gives the head row. */
export function saveParts({ name, state, requests, borrower }: Parts): HeadRow {
  const journals = requests.save();
  return { format: FORMAT, name, head: state.save(), requests: journals, loans: borrower.save() };
}
