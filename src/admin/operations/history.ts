import { DAY_MS, dayOf } from "../../core/limits/calendar.ts";
import type { Caller } from "../../core/protocol/commands.ts";
import type { Barred } from "../../core/protocol/decision.ts";
import { iso, showPeriod, showRequest } from "../../events/bodies.ts";
import { limitName, planName } from "../../policy/stored-names.ts";
import * as inputs from "../api/inputs.ts";
import { PERIOD_END } from "../api/times.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { parse, refuse } from "../error.ts";
import { accountObject } from "./accounts.ts";
import { askAsHolder, type KeyHolder } from "./key-holder.ts";
import { showEnd } from "./show.ts";

// Each operation takes an account's id from an operator, or a customer's own key.

/** How many pages that have only periods in shadow are passed over in a row. */
const MOST_SKIPS = 20;

export async function listUsage(
  backend: Backend,
  who: string | KeyHolder,
  input: inputs.UsageQuery = {},
): Promise<views.UsageList> {
  const { from: first, to: last, by, after, limit } = parse(inputs.usageQuery, input);
  const [from, to] = [first ? dayOf(Date.parse(first)) : 0, last ? dayOf(Date.parse(last)) : Number.MAX_SAFE_INTEGER];
  if (first && from > to) refuse(["from"], "is after to");
  checkAfter(after);
  const limits = backend.limits("account", "key");
  const { items, next } = await ask(backend, who, (object, caller) =>
    backend.ask(object, { op: "usage", limits, from, to, by, after, limit, caller }),
  );
  return {
    items: items.map(({ day, name, ...figures }) => ({
      day: iso(day * DAY_MS).slice(0, 10),
      ...(by && { [by]: name }),
      ...figures,
    })),
    next,
  };
}

export async function listPeriods(
  backend: Backend,
  who: string | KeyHolder,
  input: inputs.PageQuery = {},
): Promise<views.Periods> {
  const { after, limit } = parse(inputs.page, input);
  checkAfter(after);

  /** Customers are not shown a limit in shadow, since it is not enforced yet. `start` is the cursor that gave the page. */
  async function firstShown(
    start: string | undefined,
    skips = MOST_SKIPS,
  ): Promise<views.Periods & { start?: string }> {
    const { items, next } = await ask(backend, who, (object, caller) =>
      backend.ask(object, { op: "periods", after: start, limit, caller }),
    );
    const shown = items.filter(({ shadow }) => typeof who === "string" || !shadow);
    if (shown.length === 0 && next !== undefined && skips > 0) return firstShown(next, skips - 1);
    const named = shown.map((period) => ({
      ...period,
      shownAs: limitName(backend.policy, period.limit),
      planName: period.plan && planName(backend.policy, period.plan),
    }));
    return { items: named.map(showPeriod), next, start };
  }

  const { items, next } = await firstShown(after);
  if (typeof who === "string" || next === undefined) return { items, next };
  // The rest may all be in shadow, and `next` would then lead to an empty page.
  const rest = await firstShown(next);
  return { items, next: rest.items.length > 0 ? rest.start : rest.next };
}

export async function listRequests(
  backend: Backend,
  who: string | KeyHolder,
  input: inputs.PageQuery = {},
): Promise<views.Requests> {
  const { after, limit } = parse(inputs.page, input);
  const { items, next } = await ask(backend, who, (object, caller) =>
    backend.ask(object, { op: "requests", after, limit, caller }),
  );
  return { items: items.map(showRequest), next };
}

export async function getRequest(backend: Backend, who: string | KeyHolder, requestId: string): Promise<views.Request> {
  const id = parse(inputs.id, requestId, "request");
  const { request } = await ask(backend, who, (object, caller) => backend.ask(object, { op: "request", id, caller }));
  return showRequest(request);
}

export async function listDeposits(
  backend: Backend,
  account: string,
  input: inputs.PageQuery = {},
): Promise<views.Deposits> {
  const { after, limit } = parse(inputs.page, input);
  checkAfter(after);
  const object = await accountObject(backend, account);
  const { items, next } = await backend.ask(object, { op: "deposits", after, limit });
  // The meters are read second, so that they have every grant that is listed.
  const hasGrants = items.some(({ endsAt }) => endsAt !== undefined);
  const meters = hasGrants ? (await backend.ask(object, { op: "view", limits: backend.limits("account") })).meters : [];
  const open = new Map(meters.flatMap(({ grants = [] }) => grants.map((grant) => [grant.id, grant])));
  return {
    items: items.map(({ id, name, amount, at, endsAt, reverses }) => {
      const shown = { id, limit: limitName(backend.policy, name), amount, at: iso(at) };
      if (endsAt === undefined) return { ...shown, reverses };
      const { left = 0, endsAt: end = endsAt } = open.get(id) ?? {};
      // What is left in a limit that has left the policy is not known here, and need not be 0.
      const remaining = meters.some((meter) => meter.name === shown.limit) ? left : undefined;
      return { ...shown, expires_at: end === "period" ? PERIOD_END : showEnd(end), remaining };
    }),
    next,
  };
}

/** A cursor of these lists begins with a number and a slash. Any other text would quietly give a wrong page. */
function checkAfter(after: string | undefined): void {
  if (after !== undefined && !/^\d+\//.test(after)) refuse(["after"], `must be ${inputs.CURSOR_RULE}`);
}

async function ask<Answer extends { outcome: "done" }>(
  backend: Backend,
  who: string | KeyHolder,
  send: (object: string, caller?: Caller) => Promise<Answer | Barred>,
): Promise<Answer> {
  if (typeof who === "object" && backend.gateway) return askAsHolder(backend, who, send);
  // With no caller to check, nothing bars it.
  return (await send(await accountObject(backend, who as string))) as Answer;
}
