import { type Definition, type Limits, storedName } from "../../core/limits/definition.ts";
import { objectName, valueObject } from "../../core/protocol/commands.ts";
import { hashOfValues } from "../../identity/value.ts";
import type { Limit } from "../../policy/policy.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { parse, refuse } from "../error.ts";
import { accountObject } from "./accounts.ts";
import { groupOf } from "./addresses.ts";
import { isResettable, limitNamed } from "./checks.ts";
import { showMeters } from "./show.ts";

/** Where one value of a limit with `by` is counted. `hash` is absent if the value has its object to itself. */
interface Count {
  object: string;
  limits: Limits;
  definition: Definition;
  key?: string;
  hash?: string;
}

const NEEDS = { account: ["account"], key: ["account", "key"], ip: ["address"], team: [], platform: [] } as const;

async function countOf(backend: Backend, input: inputs.ValueQuery): Promise<Count> {
  const given = parse(inputs.valueQuery, input);
  const { policy } = backend;
  const definition = limitNamed(policy, given.limit, ["account", "key", "ip", "platform"], ["limit"], true);
  const { name, per } = definition;
  const { by = [] } = policy.limits.get(name) as Limit;
  const texts = [given.value].flat().map(String);
  if (texts.length !== by.length)
    refuse(["value"], `${name} is counted by ${by.length} values, so give a list of those`);
  for (const field of ["account", "key", "address"] as const) {
    const isNeeded = (NEEDS[per] as readonly string[]).includes(field);
    if (isNeeded !== (given[field] !== undefined))
      refuse([field], `${isNeeded ? "is missing" : "does not apply"}, since ${name} is counted per ${per}`);
  }
  const hash = await hashOfValues(texts);
  const limits = { ...backend.limits(per), definitions: [definition] };
  if (per === "platform") {
    const definitions = [{ ...definition, by: undefined }];
    return { object: valueObject(storedName(definition), hash), limits: { ...limits, definitions }, definition };
  }
  const object =
    per === "ip"
      ? objectName("ip", groupOf(given.address as string))
      : await accountObject(backend, given.account as string);
  return { object, limits, definition, key: given.key, hash };
}

async function show(backend: Backend, { object, limits, key, hash }: Count): Promise<views.Metered> {
  return showMeters((await backend.ask(object, { op: "viewValue", limits, key, hash })).meters);
}

export async function getValue(backend: Backend, input: inputs.ValueQuery): Promise<views.Metered> {
  return show(backend, await countOf(backend, input));
}

/** It lifts a block too. The audit log gets the limit's name, and not the value. */
export async function resetValue(backend: Backend, input: inputs.ValueQuery): Promise<views.Metered> {
  const account = parse(inputs.valueQuery, input).account;
  const count = await backend.operator.change("value.reset", account, async () => {
    const answer = await countOf(backend, input);
    const { object, limits, definition, key, hash } = answer;
    const { name, type } = definition;
    if (!isResettable(definition)) refuse(["limit"], `${name} is a ${type} limit, whose usage cannot be set`);
    const used = { [name]: 0 };
    const values = hash === undefined ? undefined : { [name]: hash };
    const { before } = await backend.ask(object, { op: "reset", limits, used, key, values });
    return { answer, before: { key, used: before }, after: { key, used } };
  });
  return show(backend, count);
}
