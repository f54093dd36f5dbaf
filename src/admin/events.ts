import { eventBody, iso } from "../events/bodies.ts";
import { UNDELIVERED } from "../ledger/commands.ts";
import { accountObject } from "./accounts.ts";
import type { Backend } from "./backend.ts";
import { AdminError, parse, refuse } from "./error.ts";
import * as inputs from "./inputs.ts";
import type * as views from "./views.ts";

/** Each is a subrequest, of which one call may make few. */
const OBJECTS_PER_PAGE = 20;

/** With no `account`, those of every object that has failed to deliver one. */
export function listEvents(backend: Backend, input: inputs.EventQuery = {}): Promise<views.Events> {
  return readEvents(backend, input, false);
}

/** Makes the events that `listEvents` would give due now. */
export function resendEvents(backend: Backend, input: inputs.EventQuery = {}): Promise<views.Events> {
  return backend.operator.change("events.resend", input?.account, async () => {
    const answer = await readEvents(backend, input, true);
    return { answer, after: answer.items.length > 0 ? { resent: answer.items.length } : undefined };
  });
}

/** A page ends with `next` as `EVENT/OBJECT`. With no event, that object has been read to its end. */
async function readEvents(backend: Backend, input: inputs.EventQuery, resend: boolean): Promise<views.Events> {
  const { account, id, after, limit } = parse(inputs.eventQuery, input);
  const [, lastEvent, lastObject] = /^(\w*)\/((?:account:|team:).+|platform)$/s.exec(after ?? "") ?? [];
  if (after !== undefined && !lastObject) refuse(["after"], `must be ${inputs.CURSOR_RULE}`);
  const { items: listed, next: lastListed } =
    account === undefined
      ? await backend.ask(UNDELIVERED, { op: "members", after: lastObject, limit: OBJECTS_PER_PAGE })
      : { items: [await accountObject(backend, account)], next: undefined };
  const items: views.Events["items"] = [];
  for (const object of new Set(lastEvent && account === undefined ? [lastObject as string, ...listed] : listed)) {
    const from = (object === lastObject && lastEvent) || undefined;
    const page = await backend.ask(object, { op: "events", id, resend, after: from, limit: limit - items.length });
    for (const stored of page.items) {
      const { attempts, dueAt, error } = stored;
      items.push({ id: stored.id, ...eventBody(object, stored), attempts, next_attempt_at: iso(dueAt), error });
    }
    if (page.next !== undefined) return { items, next: `${page.next}/${object}` };
    if (id !== undefined && items.length > 0) return { items };
    if (items.length === limit && account === undefined) return { items, next: `/${object}` };
  }
  if (id !== undefined && lastListed === undefined) throw new AdminError(404, `No undelivered event has the id ${id}`);
  return { items, next: lastListed && `/${lastListed}` };
}
