import { NEVER } from "../../core/limits/rule.ts";
import { erasedObject, objectName, type Page, UNDELIVERED } from "../../core/protocol/commands.ts";
import { eventBody, iso } from "../../events/bodies.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { AdminError, parse, refuse } from "../error.ts";
import { accountObject } from "./accounts.ts";

/** Each is a subrequest, of which one call may make few. */
const OBJECTS_PER_PAGE = 20;

/** With no `account`, those of every object that has failed to deliver one. */
export function listEvents(backend: Backend, input: inputs.EventQuery = {}): Promise<views.Events> {
  return readEvents(backend, input, false);
}

/** Makes the events that `listEvents` would give due now, and ends their pause. */
export function resendEvents(backend: Backend, input: inputs.EventQuery = {}): Promise<views.Events> {
  return backend.operator.change("events.resend", input?.account, async () => {
    const { account, id, after } = parse(inputs.eventQuery, input);
    const endsPause =
      (account ?? id ?? after) === undefined && (await backend.ask(UNDELIVERED, { op: "pause" })).isPaused;
    if (endsPause) await backend.ask(UNDELIVERED, { op: "pause", paused: false });
    const answer = await readEvents(backend, input, true);
    return { answer, after: endsPause || answer.items.length > 0 ? { resent: answer.items.length } : undefined };
  });
}

/** Whether a restore or a 410 has left events waiting for `resendEvents`. */
export async function areEventsPaused(backend: Backend): Promise<boolean> {
  const { isPaused, hasReceiver } = await backend.ask(UNDELIVERED, { op: "pause" });
  return isPaused && hasReceiver;
}

/** A page ends with `next` as `EVENT/OBJECT`. With no event, that object has been read to its end. */
async function readEvents(backend: Backend, input: inputs.EventQuery, resend: boolean): Promise<views.Events> {
  const { account, id, after, limit } = parse(inputs.eventQuery, input);
  const [, lastEvent, lastObject] = /^(\w*)\/((?:account:|erased:|team:).+|platform)$/s.exec(after ?? "") ?? [];
  if (after !== undefined && !lastObject) refuse(["after"], `must be ${inputs.CURSOR_RULE}`);
  const { items: listed, next: lastListed } = await objectsAfter(backend, account, lastObject);
  const items: views.Events["items"] = [];
  for (const object of new Set(lastEvent ? [lastObject as string, ...listed] : listed)) {
    const from = (object === lastObject && lastEvent) || undefined;
    const page = await backend.ask(object, { op: "events", id, resend, after: from, limit: limit - items.length });
    for (const stored of page.items) {
      const { at, attempts, dueAt, error } = stored;
      const next_attempt_at = page.notBefore === NEVER ? null : iso(Math.max(at, dueAt, page.notBefore ?? 0));
      items.push({ id: stored.id, ...eventBody(object, stored), attempts, next_attempt_at, error });
    }
    if (page.next !== undefined) return { items, next: `${page.next}/${object}` };
    if (id !== undefined && items.length > 0) return { items };
    if (items.length === limit && listed.length > 0 && object !== listed.at(-1)) return { items, next: `/${object}` };
  }
  // An account that has been erased is known for as long as it has events.
  if (account !== undefined && after === undefined && items.length === 0) await accountObject(backend, account);
  if (id !== undefined && lastListed === undefined) throw new AdminError(404, `No undelivered event has the id ${id}`);
  return { items, next: lastListed && `/${lastListed}` };
}

async function objectsAfter(backend: Backend, account: string | undefined, after?: string): Promise<Page<string>> {
  if (account === undefined) return backend.ask(UNDELIVERED, { op: "members", after, limit: OBJECTS_PER_PAGE });
  const both = [erasedObject(account), objectName("account", account)];
  return { items: both.slice(both.indexOf(after ?? "") + 1) };
}
