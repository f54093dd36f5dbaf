import type { ClosedPeriod, DayUsage, Deposit, PaidRequest, StoredEvent } from "../history/entries.ts";
import { type Cost, type HoldTerms, type Limits, storedName } from "../limits/definition.ts";
import type { Per } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { Key, KeyTerms } from "../settings/keys.ts";
import type { OverrideChange, Overrides } from "../settings/overrides.ts";
import type { Profile, ProfilePatch } from "../settings/profile.ts";
import type { Report, ReportAnswer } from "../shared/messages.ts";
import type { Admitted, Barred, Decision, Mark, Unavailable } from "./decision.ts";

export { FORMAT } from "../store/format.ts";

/** Goes up when a command changes its meaning. An object takes no other number than its own. */
export const PROTOCOL = 3;

export function checkProtocol(protocol: number): void {
  // As overload, so that no Worker of any release lets requests pass uncounted meanwhile.
  if (protocol !== PROTOCOL)
    throw Object.assign(new Error(`this object speaks protocol ${PROTOCOL}, not ${protocol}`), {
      overloaded: true,
      isOtherRelease: true,
    });
}

/** The name of the object that counts for an account, an address, a team or the platform. */
export function objectName(per: Per, id = ""): string {
  return per === "platform" ? per : `${per}:${id}`;
}

/** The object whose members are the objects that have failed to deliver an event. It also knows of any pause. */
export const UNDELIVERED = "undelivered";

export const ERASED = "erased";

/** The object that delivers the events which an erased account has left. */
export const erasedObject = (account: string): string => `${ERASED}:${account}`;

export const VALUE = "value";

/** The object that counts one value of a limit per platform that has `by`. */
export const valueObject = (limit: string, hash: string): string => `${VALUE}:${limit}:${hash}`;

/** What `objectName` was given. */
export function subjectOf(object: string): { per: string; id: string } {
  const [per = "", ...id] = object.split(":");
  return { per, id: id.join(":") };
}

export interface Caller {
  account: string;
  key?: string;
  /** If present, the key must be this account's, and the stored key gives the team. */
  sha256?: string;
  plan?: string;
  /** The caller does not know of plans, so the one that the app last named stays. */
  keepsPlan?: true;
  team?: string;
  /** Set if a JWT names the caller. `isListed` says that the directory has just listed its account. */
  token?: { issuedAt: number; isListed?: true };
}

export interface Admit {
  op: "admit";
  id: string;
  limits: Limits;
  cost: Cost;
  /**
   * In these units the cost is a reservation, which the object may cut down: to a rate's whole size, and as far as
   * this amount to the funds that are left. It then changes `cost`.
   */
  least?: Cost;
  /** By limit, the most that it takes of `cost`. The elements of a batch may fall under different limits. */
  amounts?: Record<string, number>;
  /** By limit, the hash of the request's value. A limit with `by` that has none here is left out. */
  values?: Record<string, string>;
  /** Absent at an address's object, and at the platform's for a public route. */
  caller?: Caller;
  hold?: HoldTerms;
  /** It may be given back whole, even to limits that no response can change. */
  cancellable?: true;
  /** Another object may yet refuse it. So it is stored in any case, for the cancel to find after a crash. */
  isTentative?: true;
  /** The model that it calls, for its record. */
  model?: string;
  /** Its cost is an estimate that an update will confirm or replace. Set only for money, and for limits with alerts. */
  awaitsCost?: true;
  /** Set by the platform itself: borrowers that it has failed to recall for this request. */
  unreachable?: string[];
}

/** A refused call, with enough of it to ask again. It has neither `by` nor `scope` if it waited for room in vain. */
export interface LastRefusal extends Pick<Admit, "cost" | "amounts" | "values">, Pick<Caller, "key" | "team"> {
  at: number;
  route?: string;
  /** The names of its limits, and of the one that refused. */
  limits: string[];
  by?: string;
  /** The scope that the caller lacked. */
  scope?: string;
  /** The address's group, if the route has limits per address. */
  address?: string;
}

export type RefusedCall = Pick<Admit, "caller" | "limits" | "cost" | "amounts" | "values">;

export function lastRefusalOf({ caller, limits, cost, amounts, values }: RefusedCall, at: number): LastRefusal {
  const names = limits.definitions.map(storedName);
  return { at, key: caller?.key, team: caller?.team, route: limits.route, limits: names, cost, amounts, values };
}

/** What a call to a model used. `input` includes `cached`. */
export interface ModelUse {
  /** The model that answered. */
  model?: string;
  tokens: [input: number, cached: number, output: number];
}

/** All that the Worker has learnt of a request since its admission. */
export interface Progress {
  use?: ModelUse;
  cost: Cost;
  /** The units whose cost the origin or the handler named itself. They are charged even for a retry. */
  declared?: string[];
  /** The cost is a guess, since the origin did not report it. */
  estimated?: true;
  /** Limits that do not count this request. */
  uncounted: string[];
  /** The status is known, so `uncounted` is complete. Sent only where a penalty waits for it. */
  hasStatus?: true;
  /** The cost is final. Sent only for an admission with `awaitsCost`. */
  hasCost?: true;
  /** Whether a hold stays open, and under which id. Absent while the origin has not answered. */
  hold?: { open: boolean; id?: string };
  /** The response is over, and its slots are free. */
  ended?: boolean;
}

/** Step `step` of a request. It brings its admission along, since most records are kept for a minute only. */
export interface Update {
  op: "update";
  admission: Admit;
  at: number;
  mark?: Mark;
  step: number;
  before: Progress;
  after: Progress;
}

/** What came of giving a hold its id. */
export interface Naming {
  /** The earlier request that has the same id. This one was refunded as its retry. */
  retryOf?: string;
  /** Why a settlement that was waiting for this id was dropped. The hold stays open. */
  dropped?: string;
}

export type HoldName = { kind: string; id: string };

export interface Settle {
  op: "settle";
  target: HoldName | { requestId: string };
  /** Units left out keep their estimate. */
  cost: Cost;
  /** From a poll of a model's background response. */
  use?: ModelUse;
  estimated?: true;
  /** How long to wait for a hold whose id is not known yet. */
  waitMs: number;
  /** From a route, whose client names the hold. It waits only for one that was admitted before it. */
  release?: true;
  /** Reject it if the account has no key, so that a misspelt account id cannot swallow it. */
  mustExist?: true;
}

/** An isolate asks for a slice of a route's limits: `want` if it can be had, and no less than `least`. */
interface Borrow extends Pick<Admit, "id" | "limits" | "caller"> {
  op: "lease";
  want: Cost;
  least: Cost;
}

/** A lease, with what its requests are told. */
export interface LeaseTerms extends Omit<Admitted, "outcome"> {
  amounts: Cost;
  ttlMs: number;
}

export interface TeamTerms {
  revision: number;
  overrides: Overrides;
}

export interface AddKey {
  op: "addKey";
  account: string;
  key: Pick<Key, "id" | "sha256" | "name" | "team"> & KeyTerms & { overrides?: OverrideChange[] };
  limits: Limits;
  /** Applied only with the account's first key, so that an import can be run again. */
  first?: ProfilePatch & { used?: Record<string, number> };
}

export interface ChangeKey {
  op: "changeKey";
  account: string;
  id: string;
  limits: Limits;
  team?: string | null;
  name?: string | null;
  expiresAt?: number | null;
  scopes?: string[] | null;
  overrides?: OverrideChange[];
  revoked?: true;
  /** Gives it a new secret. The earlier ones work for `graceMs` at most. */
  rotate?: { sha256: string; graceMs: number };
}

export interface Hold {
  requestId: string;
  kind: string;
  id?: string;
  key?: string;
  cost: Cost;
  createdAt: number;
  expiresAt: number;
}

export interface Page<Item> {
  items: Item[];
  next?: string;
}

/** A row as it is stored. */
export type Row = [key: string, json: string];

/** Some of an object's rows. Every page that follows from one first page is as of the same instant. */
export interface SavedPage {
  rows: Row[];
  next?: string;
}

/** One page of an object in a backup. They are counted from 0. */
export interface LoadedPage {
  index: number;
  isLast: boolean;
  rows: Row[];
}

export type Done<Value = object> = { outcome: "done" } & Value;
export const DONE: Done = { outcome: "done" };

/** A command that was understood and is wrong. It changed nothing. */
export type Rejected = { outcome: "rejected"; reason: "missing" | "conflict" | "invalid"; message: string };

export function rejected(reason: Rejected["reason"], message: string): Rejected {
  return { outcome: "rejected", reason, message };
}

/** What has to happen before a command can be answered. */
export type RemoteStep =
  /** An account learns a team's overrides once, and is told of each change from then on. */
  | { outcome: "join"; team: string; account: string }
  | { outcome: "report"; owner: string }
  | { outcome: "recall"; borrowers: string[] }
  /** An account that is being erased gives these events to its `erasedObject`. */
  | { outcome: "handOver"; events: StoredEvent[]; notBefore: number }
  /** Other work here must go first, or `ms` must pass. */
  | { outcome: "wait"; ms?: number };

export const WAIT: RemoteStep = { outcome: "wait" };

export function isRemoteStep(result: Result | RemoteStep): result is RemoteStep {
  const { outcome } = result;
  return (
    outcome === "join" || outcome === "report" || outcome === "recall" || outcome === "handOver" || outcome === "wait"
  );
}

type View = Done<{ profile: Profile; meters: LimitStatus[]; orphans?: Orphan[] }>;
type Paged = { after?: string; limit: number };
/** With a caller, the key is checked first. */
type Own = { caller?: Caller };
/** `from` and `to` are days since 1970, and both are included. */
export type UsageQuery = { from: number; to: number; by?: "key" | "route" } & Paged;
export type KeyView = Key & { meters: LimitStatus[]; lastUsedAt?: number };
/** Funds or usage that an object has under a limit that is not in the policy, or is another kind of limit there. */
export type Orphan = Pick<LimitStatus, "name" | "type" | "used" | "held"> & { unit?: string; deposited: number };

/** `deposit` is as it was first made. */
type Deposited = Done<{ repeated: boolean; deposit: Deposit; meter: LimitStatus }>;

/** Each command, with its result. */
interface Operations {
  admit: [Admit, Decision];
  /** Decides as `admit` would, and spends and records nothing. */
  check: [Omit<Admit, "op"> & { op: "check"; withHoldEnds?: true }, Decision];
  update: [Update, Done<Naming>];
  renew: [{ op: "renew"; id: string }, Done];
  cancel: [{ op: "cancel"; id: string }, Done];
  settle: [Settle, Done<{ status: "settled" | "waiting" | "repeated" }> | Rejected];
  /** The model of a hold's request, and its units, if it has yet to be settled. */
  unsettled: [{ op: "unsettled"; target: HoldName }, Done<{ requestId?: string; model?: string; cost?: Cost }>];
  lease: [Borrow, Done<LeaseTerms> | { outcome: "declined" }];
  return: [{ op: "return"; id: string; used: Cost; requests?: number }, Done];
  /** Refusals that an isolate has given by itself, for the history. */
  refused: [
    { op: "refused"; at: number; key?: string; route?: string; count: number; last?: LastRefusal; of?: Caller },
    Done,
  ];
  /** The last refusal of the caller's key, of `key`, or of any; with its stored key's hash and the app's plan. */
  refusal: [
    { op: "refusal"; key?: string } & Own,
    Done<{ last?: LastRefusal } & Pick<Caller, "sha256" | "plan">> | Barred,
  ];
  report: [Report, ReportAnswer];
  /** An owner asks a borrower to give its slices back and report. */
  recall: [{ op: "recall"; owner: string }, Done];
  /** Has a team or the platform recall all its loans, so that a view of it is exact. */
  collect: [{ op: "collect"; unreachable?: string[] }, Done];
  /** An account that is being upgraded delivers what it had yet to tell a team or the platform in format 1. */
  carry: [{ op: "carry"; messages: readonly unknown[] }, Done];
  join: [{ op: "join"; account: string }, Done<TeamTerms>];
  leave: [{ op: "leave"; account: string }, Done];
  members: [{ op: "members" } & Paged, Done<Page<string>>];
  storeTeam: [{ op: "storeTeam"; team: string; terms: TeamTerms }, Done];
  /** The directory tells an account of a new policy's quotas and spend limits. */
  storeDefinitions: [{ op: "storeDefinitions"; limits: Limits }, Done];
  addKey: [AddKey, Done<{ key: Key; created: boolean; first: boolean }> | Rejected];
  changeKey: [ChangeKey, Done<{ key: KeyView; before: Key }> | Rejected];
  key: [{ op: "key"; limits: Limits; id: string }, Done<{ key: KeyView }> | Rejected];
  keys: [{ op: "keys"; limits: Limits } & Paged, Done<Page<KeyView>>];
  configure: [{ op: "configure"; limits: Limits; patch: ProfilePatch }, Done<{ profile: Profile; before: Profile }>];
  view: [{ op: "view"; limits: Limits }, View];
  /** Shows the count of one value, under the one limit that it is sent. */
  viewValue: [{ op: "viewValue"; limits: Limits; key?: string; hash?: string }, Done<{ meters: LimitStatus[] }>];
  /** The key is checked, and its own limits are shown too. */
  viewOwn: [
    { op: "viewOwn"; limits: Limits; caller: Caller },
    (View & { key?: KeyTerms & Pick<Key, "name"> }) | Barred,
  ];
  reset: [
    { op: "reset"; limits: Limits; used: Record<string, number>; key?: string } & Pick<Admit, "values">,
    Done<{ before: Record<string, number> }>,
  ];
  deposit: [
    { op: "deposit"; limits: Limits; id: string; name: string; amount: number; endsAt?: number },
    Deposited | Rejected,
  ];
  /** Takes back what is left of a grant. It is a deposit of its own. */
  reverse: [{ op: "reverse"; limits: Limits; id: string; reverses: string }, Deposited | Rejected];
  holds: [{ op: "holds" } & Paged, Done<Page<Hold>>];
  usage: [{ op: "usage"; limits: Limits } & UsageQuery & Own, Done<Page<DayUsage>> | Barred];
  periods: [{ op: "periods" } & Paged & Own, Done<Page<ClosedPeriod>> | Barred];
  requests: [{ op: "requests" } & Paged & Own, Done<Page<PaidRequest>> | Barred];
  request: [{ op: "request"; id: string } & Own, Done<{ request: PaidRequest }> | Rejected | Barred];
  deposits: [{ op: "deposits" } & Paged, Done<Page<Deposit>>];
  /** Lists undelivered events, or the one with this `id`. With `resend`, those are tried again now. */
  events: [{ op: "events"; id?: string; resend?: boolean } & Paged, Done<Page<StoredEvent> & { notBefore: number }>];
  takeEvents: [{ op: "takeEvents"; events: StoredEvent[]; notBefore: number }, Done];
  /** Asks `UNDELIVERED` whether events are paused, and first sets that if `paused` is given. */
  pause: [{ op: "pause"; paused?: boolean }, Done<{ isPaused: boolean; hasReceiver: boolean }>];
  /** Gives the teams that list the account, which must be told to drop it. */
  erase: [{ op: "erase" }, Done<{ teams: string[] }>];
  /** Reads the object's rows for a backup. It is rejected if the snapshot that `after` belongs to is lost. */
  save: [{ op: "save"; after?: string }, Done<SavedPage> | Rejected];
  /**
   * Stores a page of a backup that began at `startedAt`, and names the next page unless the object is whole. With no
   * page, it only checks that the object may be filled.
   */
  load: [{ op: "load"; backup: string; page?: LoadedPage & { startedAt: number } }, Done<{ next?: number }> | Rejected];
  /** Has a restored account join some of its teams again, and report to them and the platform. */
  rejoin: [
    { op: "rejoin"; backup: string; after?: string },
    Done<{ next?: string; hasUndelivered: boolean }> | Rejected,
  ];
  /** Has a restored team or platform withdraw some of what no restored account has reported. */
  reconcile: [{ op: "reconcile"; after?: string }, Done<{ next?: string }>];
  /** Writes the head row, to show that writes work. */
  ping: [{ op: "ping" }, Done];
}

export type Op = keyof Operations;
export type Command<Name extends Op = Op> = Operations[Name][0];
export type Result<Name extends Op = Op> = Operations[Name][1] | Unavailable;
