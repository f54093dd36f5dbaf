import type { Parts } from "../ledger/parts.ts";
import type { LedgerState } from "../ledger/state.ts";
import {
  type Command,
  DONE,
  objectName,
  type RemoteStep,
  type Result,
  rejected,
  subjectOf,
} from "../protocol/commands.ts";
import { isFilledBy, UNKNOWN_REVISION } from "../store/restoration.ts";
import { pageOf, under } from "../store/rows.ts";

// A team lists its accounts, so that a change of its overrides can reach them. Each account keeps a copy of those.

/** Each team takes two calls, and a command has a few seconds. */
const TEAMS_PER_REJOIN = 8;

export function join({ rows, head }: LedgerState, { account }: Command<"join">): Result<"join"> {
  if (!rows.get(`member/${account}`)) rows.put(`member/${account}`, account);
  return { ...DONE, revision: head.profile.revision, overrides: head.profile.overrides };
}

export function leave({ rows }: LedgerState, { account }: Command<"leave">): Result<"leave"> {
  rows.delete(`member/${account}`);
  return DONE;
}

export function listMembers({ rows }: LedgerState, { after, limit }: Command<"members">): Result<"members"> {
  const found = rows.list<string>(under("member/", after, limit + 1));
  return { ...DONE, ...pageOf(found, "member/", limit, (account) => account) };
}

export function storeTeam({ state, borrower }: Parts, { team, terms }: Command<"storeTeam">): Result<"storeTeam"> {
  if (terms.revision <= (state.team(team)?.revision ?? -1)) return DONE;
  state.putTeam(team, terms);
  // A new cap must count what was used while there was none.
  borrower.recall(objectName("team", team));
  return DONE;
}

export function rejoin({ name, state, borrower }: Parts, command: Command<"rejoin">): Result<"rejoin"> | RemoteStep {
  if (!isFilledBy(state.rows, command.backup)) return rejected("conflict", `This backup has not filled ${name}`);
  const found = state.rows.list(under("team/", command.after, TEAMS_PER_REJOIN + 1));
  const teams = found.slice(0, TEAMS_PER_REJOIN).map(([row]) => row.slice("team/".length));
  const team = teams.find((id) => state.team(id)?.revision === UNKNOWN_REVISION);
  if (team !== undefined) return { outcome: "join", team, account: subjectOf(name).id };
  const owners = [objectName("platform"), ...teams.map((id) => objectName("team", id))];
  const unaware = owners.find((owner) => borrower.owesRestoredTotals(owner));
  if (unaware !== undefined) return { outcome: "report", owner: unaware };
  const next = found.length > teams.length ? teams.at(-1) : undefined;
  return { ...DONE, next, hasUndelivered: state.events.isListed };
}
