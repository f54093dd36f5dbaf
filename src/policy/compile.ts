import * as v from "valibot";
import { digestOf } from "../core/limits/definition.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import { limitNamesOf } from "./always.ts";
import { buildLimit, buildNumbers, buildPolicy, buildRoute, buildShare } from "./build.ts";
import { UNKNOWN_KEY } from "./fields.ts";
import { buildIdentity, policySchema } from "./gateway-settings.ts";
import { compilePattern, foreignParamFault, type Pattern } from "./pattern.ts";
import { definitionNamed, type Limit, type Policy, type Route, type StoredNames } from "./policy.ts";
import { examine, type Place, PolicyError, type Problem, problem } from "./problems.ts";
import {
  directPolicySchema,
  limitSchema,
  type Model,
  middlewarePolicySchema,
  modelSchema,
  numbersSchema,
  routeSchema,
  type Settings,
} from "./schema.ts";
import {
  limitProblems,
  nameProblems,
  numbersFault,
  paramProblems,
  releaseProblems,
  renameProblems,
  routeProblems,
  sizeProblems,
  unreachableProblems,
  usageProblems,
} from "./validate.ts";

const NO_MAX_OUTPUT =
  "is missing: give the most output tokens of one answer, which is reserved when a request names no limit";
const MAX_NAMES = 200;
/** Checking a policy compares every path with every other, and a request may try them all. */
const MAX_PATHS = 1000;

type Table = Record<string, unknown>;

const tableOf = (data: unknown): Table => (typeof data === "object" && data !== null ? (data as Table) : {});
const listOf = (data: unknown): unknown[] => (Array.isArray(data) ? data : []);
const formerNames = (data: unknown): string[] => [tableOf(data).was].flat().filter((name) => typeof name === "string");

/** Checks a policy and prepares it for use. Throws a `PolicyError` that lists every problem. */
export function compilePolicy(document: unknown, version = 0): Policy {
  return forGateway(document, { version });
}

/**
 * Prepares a policy that was accepted when it was pushed or deployed. It skips the checks that a policy can run
 * without, so that a release with stricter ones does not stop a gateway that is serving.
 */
export function compileAccepted(document: unknown, version: number, storedNames?: StoredNames): Policy {
  return forGateway(document, { version, storedNames, accepted: true });
}

function forGateway(document: unknown, options: Options): Policy {
  return { ...compile(document, policySchema, options), identity: buildIdentity(document) };
}

const compiled = new RecentMap<string, Policy>(32);

/** Like `compilePolicy`, but equal documents are compiled once, so an app may write its policy inside a handler. */
export function compileShared(document: unknown, { needsRoutes }: { needsRoutes: boolean }): Policy {
  const text = textOf(document);
  const known = text === undefined ? undefined : compiled.get(text);
  if (known && (known.routes.length > 0 || !needsRoutes)) return known;
  const policy = compile(document, needsRoutes ? middlewarePolicySchema : directPolicySchema, { inApp: true });
  if (text !== undefined) compiled.set(text, policy);
  return policy;
}

/** Undefined for a document that JSON cannot hold, which `compile` then explains. */
function textOf(document: unknown): string | undefined {
  try {
    return JSON.stringify(document);
  } catch {
    return undefined;
  }
}

/**
 * A route with no paths, for a direct call that names these limits. It has a route's default costs and `on_failure`.
 */
export function routeOfLimits(policy: Policy, label: string, limits: Limit[]): Route {
  const { on_failure } = policy.document as Pick<Settings, "on_failure">;
  const settings = { paths: [], limits: limits.map(({ definition }) => definition.name) };
  return { ...buildRoute(-1, settings, [], limits, policy, { on_failure }), label };
}

interface Options {
  version?: number;
  /** With none, as in an app that has no directory, `was` is all that is known of former names. */
  storedNames?: StoredNames;
  accepted?: boolean;
  inApp?: boolean;
}

function compile(
  document: unknown,
  schema: v.GenericSchema<unknown, Partial<Settings>>,
  { version = 0, storedNames, accepted, inApp }: Options,
): Policy {
  const raw = tableOf(document);
  refuseLarge(raw);
  const { output: top = {}, problems } = examine(schema, document);
  const policy = buildPolicy(top, document, version);

  // Each part is read again alone, so that a mistake in one does not hide those in the others.
  const rawLimits = tableOf(raw.limits);
  const known = (name: unknown, place: Place): Limit | undefined => {
    if (typeof name === "string" && !Object.hasOwn(rawLimits, name))
      problems.push(problem(place, `there is no limit named ${JSON.stringify(name)}`));
    return policy.limits.get(name as string);
  };
  const inherited = (part: keyof StoredNames, name: string, data: unknown): StoredNames["limits"][string] => {
    if (storedNames) return storedNames[part][name] ?? {};
    return formerNames(data).length > 0 ? { storedAs: [...formerNames(data), name] } : {};
  };
  for (const [name, data] of Object.entries(rawLimits)) {
    const settings = readable(limitSchema, data);
    if (!settings) continue;
    if (settings.type === "fair-share") {
      policy.shares.set(name, { ...buildShare(name, settings), ...inherited("limits", name, data) });
      if (inApp) problems.push(problem(["limits", name], "is a fair share, which only the gateway has"));
      if (settings.limit === 0) problems.push(problem(["limits", name, "limit"], "must be 1 or more"));
      continue;
    }
    const limit = buildLimit(name, settings, top);
    Object.assign(limit.definition, inherited("limits", name, data));
    policy.limits.set(name, limit);
    problems.push(...limitProblems(limit.definition));
    if (!accepted) problems.push(...sizeProblems(limit.definition, data, ["limits", name]));
  }
  if (!accepted) problems.push(...nameProblems(Object.keys(rawLimits)));
  for (const part of ["limits", "plans"]) {
    const former = Object.entries(tableOf(raw[part])).map(([name, data]) => [name, formerNames(data)] as const);
    problems.push(...renameProblems(part, new Map(former)));
  }
  for (const [name, data] of Object.entries(tableOf(raw.models))) {
    const model = readable(modelSchema, data);
    if (model?.output && !model.max_output) problems.push(problem(["models", name, "max_output"], NO_MAX_OUTPUT));
    const named = model && { ...model, name };
    for (const each of named ? new Set([name, ...(named.aliases ?? [])]) : []) {
      if (policy.models.has(each)) problems.push(problem(["models", name], `"${each}" names another model already`));
      policy.models.set(each, named as Model);
    }
  }
  for (const [plan, limits] of Object.entries(tableOf(raw.plans))) {
    const { storedAs = [plan] } = inherited("plans", plan, limits);
    policy.plans.set(plan, storedAs);
    for (const stored of storedAs.filter((each) => each !== plan))
      for (const { definition } of policy.limits.values())
        if (definition.period) definition.planNames = [...(definition.planNames ?? []), [stored, plan]];
    for (const [name, data] of Object.entries(tableOf(limits))) {
      // A limit may be named `was` too, and then has a table.
      if (name === "was" && (typeof data !== "object" || Array.isArray(data))) continue;
      const definition = known(name, ["plans", plan, name])?.definition ?? policy.shares.get(name);
      const settings = readable(numbersSchema, data);
      if (!definition || !settings) continue;
      const numbers = buildNumbers(settings);
      const fault = numbersFault(definition, numbers);
      if (fault) problems.push(problem(["plans", plan, name], fault));
      if (!accepted) problems.push(...sizeProblems(definition, data, ["plans", plan, name]));
      definition.plans = { ...definition.plans, ...Object.fromEntries(storedAs.map((each) => [each, numbers])) };
    }
  }
  for (const { definition } of inApp ? policy.limits.values() : []) definition.digest = digestOf(definition);
  const declared = Object.keys(rawLimits);
  const always = declared.filter((name) => tableOf(rawLimits[name]).always === true);
  const unapplied = new Set(always.filter((name) => definitionNamed(policy, name)));
  for (const [index, data] of listOf(raw.routes).entries()) {
    const names = listOf(tableOf(data).limits);
    for (const name of new Set(names)) known(name, ["routes", index, "limits", names.indexOf(name)]);
    if (new Set(names).size < names.length) problems.push(problem(["routes", index, "limits"], "names a limit twice"));
    const settings = readable(routeSchema, data);
    const patterns = settings && compilePatterns(settings.paths, index, problems, accepted);
    if (!settings || !patterns) continue;
    const applied = limitNamesOf(policy, settings, always, declared);
    for (const name of applied) unapplied.delete(name);
    const limits = applied.flatMap((name) => policy.limits.get(name) ?? []);
    const route = buildRoute(index, { ...settings, limits: applied }, patterns, limits, policy, top);
    const allKnown = [...applied, ...always].every((name) => definitionNamed(policy, name));
    problems.push(...routeProblems(route, allKnown));
    problems.push(...usageProblems(route, settings, [...Object.keys(tableOf(raw.models)), ...policy.models.keys()]));
    if (!accepted) problems.push(...paramProblems(route), ...unreachableProblems(route, policy.routes));
    policy.routes.push(route);
  }
  // An unreadable route may be the one that makes a hold, or that a limit applies to.
  if (policy.routes.length === listOf(raw.routes).length) {
    problems.push(...policy.routes.flatMap((route) => releaseProblems(route, policy.routes)));
    for (const name of unapplied) problems.push(problem(["limits", name, "always"], "applies to no route"));
  }
  if (problems.length > 0) throw new PolicyError(problems);
  return policy;
}

function refuseLarge({ limits, plans, routes }: Table): void {
  const paths = listOf(routes).reduce<number>((sum, route) => sum + (listOf(tableOf(route).paths).length || 1), 0);
  const problems = Object.entries({ limits, plans })
    .filter(([, table]) => Object.keys(tableOf(table)).length > MAX_NAMES)
    .map(([field]) => problem([field], `has more than ${MAX_NAMES} entries`));
  if (paths > MAX_PATHS) problems.push(problem(["routes"], `has more than ${MAX_PATHS} paths in all`));
  if (problems.length > 0) throw new PolicyError(problems);
}

/** Parses one part of a policy, and passes over its unknown keys. Undefined if anything else is wrong with it. */
function readable<Schema extends v.GenericSchema>(schema: Schema, data: unknown): v.InferOutput<Schema> | undefined {
  const parsed = v.safeParse(schema, data);
  if (parsed.success) return parsed.output;
  const unknown = parsed.issues.flatMap(({ path, message }) =>
    path?.length === 1 && message.startsWith(UNKNOWN_KEY) ? [path[0].key] : [],
  );
  // Without a misspelt key, a route could seem to take more requests than its author meant.
  if (unknown.length === 0 || (schema as v.GenericSchema) === routeSchema) return undefined;
  return examine(schema, Object.fromEntries(Object.entries(tableOf(data)).filter(([key]) => !unknown.includes(key))))
    .output;
}

function compilePatterns(
  paths: string[],
  route: number,
  problems: Problem[],
  accepted?: boolean,
): Pattern[] | undefined {
  const patterns = paths.flatMap((path, index) => {
    try {
      const fault = !accepted && foreignParamFault(path);
      if (fault) throw new SyntaxError(fault);
      return compilePattern(path);
    } catch (error) {
      problems.push(problem(["routes", route, "paths", index], (error as SyntaxError).message));
      return [];
    }
  });
  return patterns.length === paths.length ? patterns : undefined;
}
