import type * as v from "valibot";
import { HOUR_MS } from "../../core/limits/calendar.ts";
import type { Definition } from "../../core/limits/definition.ts";
import { isBilled, KINDS } from "../../core/limits/kinds.ts";
import { NEVER } from "../../core/limits/rule.ts";
import { type Command, objectName } from "../../core/protocol/commands.ts";
import { type Change, ROOT, SETTLER } from "../access/operator.ts";
import * as inputs from "../api/inputs.ts";
import { NO_END, PERIOD_END } from "../api/times.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { AdminError, parse, refuse } from "../error.ts";
import { accountObject } from "./accounts.ts";
import { limitNamed } from "./checks.ts";
import { showEnd, showHold, showMeters } from "./show.ts";

/**
 * How long an early settlement waits for its hold. It is longer than the longest `origin_timeout`, after which a
 * hold has its id or will never get one.
 */
const SETTLEMENT_WAIT_MS = 25 * HOUR_MS;

type DepositInput = v.InferOutput<typeof inputs.deposit>;

export function deposit(backend: Backend, account: string, input: inputs.Deposit): Promise<views.Deposit> {
  return backend.operator.change("deposit.create", account, async (): Promise<Change<views.Deposit>> => {
    const given = parse(inputs.deposit, input);
    const { id, limit, reverses } = given;
    const command = reverses === undefined ? depositCommand(backend, given) : reverseCommand(backend, given, reverses);
    const object = await accountObject(backend, account);
    const {
      repeated,
      deposit: made,
      meter,
    } = await backend.ask<"deposit" | "reverse">(object, command).catch((error) => {
      if (!(error instanceof AdminError && error.status === 404) || !reverses || !limit) throw error;
      return refuse(["limit"], `${limit} has no grant ${JSON.stringify(reverses)}`);
    });
    const { amount, endsAt } = made;
    const answer = { id, repeated, ...(reverses !== undefined && { reverses, amount }), ...showMeters([meter]) };
    if (repeated) return { answer };
    const end = typeof endsAt === "number" ? showEnd(endsAt) : undefined;
    const remaining = answer.limits[meter.name]?.remaining;
    return { answer, after: { id, limit: meter.name, amount, expires_at: end, reverses, remaining } };
  });
}

function depositCommand(backend: Backend, { id, amount, limit, expires_at: end }: DepositInput): Command<"deposit"> {
  if (amount === undefined) refuse(["amount"], "is needed, unless reverses names a grant to take back");
  const limits = backend.limits("account");
  const balances = limits.definitions.filter(({ type }) => KINDS[type].prepaid);
  if (limit === undefined && balances.length !== 1)
    refuse(["limit"], `is needed, since the policy has ${balances.length} balances`);
  const { name, type } = fundedLimit(backend, limit ?? (balances[0]?.name as string));
  if (end !== undefined && KINDS[type].prepaid)
    refuse(["expires_at"], `is only for a quota or spend limit; ${name} is a balance, whose funds never end`);
  if (end !== undefined && amount <= 0) refuse(["expires_at"], "is only for an amount above 0");
  // The object checks that the end is in the future, since a deposit may be repeated after its end.
  const endsAt = end === NO_END ? NEVER : end === PERIOD_END ? undefined : end;
  return { op: "deposit", limits, id, name, amount, endsAt };
}

function reverseCommand(backend: Backend, given: DepositInput, reverses: string): Command<"reverse"> {
  const { id, limit } = given;
  for (const field of ["amount", "expires_at"] as const)
    if (given[field] !== undefined) refuse([field], "cannot go with reverses, which takes back all that is left");
  if (id === reverses) refuse(["id"], "must differ from reverses, since a reversal is a deposit of its own");
  const limits = backend.limits("account");
  // An object that is told of only one limit finds no grant of another.
  const definitions = limit === undefined ? limits.definitions : [fundedLimit(backend, limit)];
  return { op: "reverse", limits: { ...limits, definitions }, id, reverses };
}

function fundedLimit({ policy }: Backend, limit: string): Definition {
  const definition = limitNamed(policy, limit, ["account"], ["limit"], false);
  const { name, type } = definition;
  if (!isBilled(type)) refuse(["limit"], `${name} is a ${type} limit; deposits go to a balance, quota or spend limit`);
  return definition;
}

export async function listHolds(backend: Backend, account: string, input: inputs.PageQuery = {}): Promise<views.Holds> {
  const { after, limit } = parse(inputs.page, input);
  const { items, next } = await backend.ask(await accountObject(backend, account), { op: "holds", after, limit });
  return { holds: items.map(showHold), next };
}

/**
 * An origin settles each paid request, which is too often to write to the one directory. So a settlement is in the
 * audit log only if a named token made it, since that token's calls go to the directory anyway.
 */
export function settle(backend: Backend, account: string, input: inputs.Settlement): Promise<views.Settlement> {
  const { operator } = backend;
  if (operator.name === ROOT || operator.name === SETTLER) return makeSettlement(backend, account, input);
  return operator.change("settlement.create", account, async () => {
    const answer = await makeSettlement(backend, account, input);
    return { answer, after: answer.status === "repeated" ? undefined : { ...input, ...answer } };
  });
}

async function makeSettlement(backend: Backend, account: string, input: inputs.Settlement): Promise<views.Settlement> {
  const { kind, id, request_id: requestId, cost } = parse(inputs.settlement, input);
  const { limits, routes } = backend.policy;
  const units = new Set([...limits.values()].map(({ definition }) => definition.unit));
  for (const unit of Object.keys(cost))
    if (!units.has(unit)) refuse(["cost", unit], `no limit counts ${unit}; the units are ${[...units].join(", ")}`);

  const holders = routes.filter(({ hold }) => hold && hold.kind === kind);
  const heldUnits = new Set(holders.flatMap(({ leastCost }) => Object.keys(leastCost)));
  const wrongUnit = holders.length > 0 ? Object.keys(cost).find((unit) => !heldUnits.has(unit)) : undefined;
  // A hold that was made under an earlier policy may have any kind and units, so the account is always asked.
  // The settlement waits only for a hold that the present policy could make.
  const waitMs = holders.length > 0 && wrongUnit === undefined ? SETTLEMENT_WAIT_MS : 0;
  try {
    const { status } = await backend.ask(objectName("account", parse(inputs.id, account, "account")), {
      op: "settle",
      target: requestId === undefined ? { kind: kind as string, id: id as string } : { requestId },
      cost,
      waitMs,
      mustExist: backend.gateway && true,
    });
    return { status };
  } catch (error) {
    if (!(error instanceof AdminError && error.status === 404)) throw error;
    // Either the account or the hold is missing. This throws if it is the account.
    await accountObject(backend, account);
    if (wrongUnit === undefined) throw error;
    const known = [...heldUnits].join(", ") || "none";
    return refuse(["cost", wrongUnit], `a ${kind} has no cost in ${wrongUnit}; it has ${known}`);
  }
}
