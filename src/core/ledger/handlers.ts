import { listDeposits } from "../history/deposits.ts";
import { findRefusal, listEvents, listPeriods, listUsage, pauseEvents, takeRefusals } from "../history/queries.ts";
import { type Command, DONE, type Op, type RemoteStep, type Result, rejected } from "../protocol/commands.ts";
import { join, leave, listMembers, rejoin, storeTeam } from "../shared/teams.ts";
import { countCarried } from "../store/format-1.ts";
import { addKey, changeKey, configure, reset, storeDefinitions } from "./changes.ts";
import { erase } from "./erasure.ts";
import { deposit, reverse } from "./funds.ts";
import type { Parts } from "./parts.ts";
import { findKey, listKeys, view, viewOwn, viewValue } from "./views.ts";

/** A handler that gives nothing is done. */
// biome-ignore lint/suspicious/noConfusingVoidType: most of those are calls of a method with no `return`.
type Handler<Name extends Op> = (parts: Parts, command: Command<Name>) => Result<Name> | RemoteStep | void;

export type Handlers<Names extends Op> = { [Name in Names]: Handler<Name> };
export type GatewayOp = "storeDefinitions" | "viewOwn" | "save" | "rejoin" | "reconcile" | "ping";

/** Who carries out each command. `load` has none, since it fills an object that no ledger has open. */
export const HANDLERS: Handlers<Exclude<Op, "load" | GatewayOp>> = {
  admit: ({ admission }, command) => admission.decide(command),
  check: ({ admission }, command) => admission.decide(command),
  update: ({ settlement }, command) => settlement.update(command),
  renew: ({ settlement }, { id }) => settlement.renew(id),
  cancel: ({ settlement }, { id }) => settlement.cancel(id),
  settle: ({ settlement }, command) => settlement.settle(command),
  unsettled: ({ settlement }, { target }) => settlement.unsettled(target),

  lease: ({ leases, requests }, command) =>
    requests.find(command.id) ? { outcome: "declined" } : leases.lend(command),
  return: ({ leases, requests, state }, command) => {
    leases.close(command);
    // The request for this lease, or a copy of it, may still be on its way. An erased account stores nothing.
    requests.note(command.id, { phase: "cancelled" }, state.head.incarnation !== undefined);
  },

  report: ({ lender }, command) => lender.report(command),
  recall: ({ borrower }, { owner }) => borrower.recall(owner),
  collect: ({ lender }, command) => lender.collect(command),
  carry: countCarried,
  join: ({ state }, command) => join(state, command),
  leave: ({ state }, command) => leave(state, command),
  members: ({ state }, command) => listMembers(state, command),
  storeTeam,

  addKey: ({ state }, command) => addKey(state, command),
  changeKey: ({ state }, command) => changeKey(state, command),
  configure: ({ state }, command) => configure(state, command),
  reset: ({ state }, command) => reset(state, command),
  deposit: ({ state }, command) => deposit(state, command),
  reverse: ({ state }, command) => reverse(state, command),
  erase,

  key: ({ state }, command) => findKey(state, command),
  keys: ({ state }, command) => listKeys(state, command),
  view: ({ state, requests }, command) => view(state, requests, command),
  viewValue: ({ state }, command) => viewValue(state, command),
  holds: ({ requests }, { after, limit }) => ({ ...DONE, ...requests.holds(after, limit) }),

  refused: ({ state }, command) => takeRefusals(state, command),
  refusal: ({ state }, command) => findRefusal(state, command),
  usage: ({ state }, command) => listUsage(state, command),
  periods: ({ state }, command) => listPeriods(state, command),
  requests: ({ requests }, { after, limit }) => ({ ...DONE, ...requests.listPaid(after, limit) }),
  request: ({ requests }, { id }) => {
    const request = requests.paid(id);
    if (request) return { ...DONE, request };
    return rejected("missing", `There is no record of ${id}: it cost no money, or it is too old`);
  },
  deposits: ({ state }, { after, limit }) => ({ ...DONE, ...listDeposits(state.rows, after, limit) }),

  events: ({ state }, command) => listEvents(state, command),
  takeEvents: ({ state }, { events, notBefore }) => state.events.take(events, notBefore),
  pause: ({ state }, command) => pauseEvents(state, command),
};

/** Only a gateway sends these, so they stay out of an app's bundle. */
export const GATEWAY_HANDLERS: Handlers<GatewayOp> = {
  storeDefinitions: ({ state }, command) => storeDefinitions(state, command),
  viewOwn: ({ state, requests }, command) => viewOwn(state, requests, command),
  // `Backups` reads the rows, once this step's changes are stored.
  save: ({ state }, { after }) =>
    after === undefined && state.history?.days.hasUnsavedCounts ? state.change() : undefined,
  rejoin,
  reconcile: ({ lender }, { after }) => lender.reconcile(after),
  ping: ({ state }) => state.change(),
};
