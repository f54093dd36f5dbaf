import { FORMAT, subjectOf } from "../../core/protocol/commands.ts";
import { iso } from "../../events/bodies.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { parse } from "../error.ts";

// The gateway's side of `esclusa backup`. It stores nothing of a backup: the command reads each object in turn.

/** The audit entry comes first, so that the log also shows a backup that was read only in part. */
export function beginBackup(backend: Backend): Promise<views.Backup> {
  return backend.operator.change("backup.create", undefined, async () => {
    await backend.askDirectory({ op: "mayBackUp" });
    const id = crypto.randomUUID();
    const answer = { id, stored_format: FORMAT, started_at: iso(Date.now()), region: backend.policy.region };
    return { answer, after: { backup: id } };
  });
}

export async function listTeams(backend: Backend, input: inputs.PageQuery = {}): Promise<views.TeamIds> {
  backend.operator.allow("backup.create");
  const { after, limit } = parse(inputs.page, input);
  const { items, next } = await backend.askDirectory({ op: "teams", after, limit });
  return { items, next };
}

export async function savePage(backend: Backend, input: inputs.SavedPageQuery): Promise<views.SavedPage> {
  backend.operator.allow("backup.create");
  const { object, region, after } = parse(inputs.savedPageQuery, input);
  if (object === inputs.DIRECTORY) {
    const { rows, next, policy } = await backend.askDirectory({ op: "save", after });
    return { rows, next, policy: policy && JSON.stringify(policy) };
  }
  const { rows, next } = await backend.ask(object, { op: "save", after }, region);
  const { per, id } = subjectOf(object);
  // An erased object may have a note of a late call in `head`, and has no other row.
  const mayBeErased = per === "account" && after === undefined && rows.length <= 1;
  if (mayBeErased && !(await backend.askDirectory({ op: "account", id })).account) return { rows: [], erased: true };
  return { rows, next };
}
