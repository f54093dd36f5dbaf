import {
  type Difference,
  differences,
  differenceText,
  soleValueText,
  valueText,
} from "../../../admin/reports/differences.ts";

type Table = Record<string, unknown>;
type Tables = Record<string, Table>;
type Route = Table & { paths: string[]; methods?: string[]; limits?: string[] };
type Document = Table & { limits?: Tables; plans?: Tables; models?: Tables; routes?: Route[] };

export interface PolicyChange {
  kind: "settings" | "limit" | "plan" | "model" | "route" | "route order";
  name?: string;
  change: "added" | "removed" | "renamed" | "changed";
  /** Its name in the older policy, if it is renamed. */
  was?: string;
  differences: Difference[];
}

/**
 * How two valid policies differ, as they are written. A rename is one change, however many plans and routes have the
 * name.
 */
export function policyChanges(older: unknown, newer: unknown): PolicyChange[] {
  const {
    limits: oldLimits = {},
    plans: oldPlans = {},
    models: oldModels = {},
    routes = [],
    ...old
  } = older as Document;
  const { limits = {}, plans = {}, models = {}, routes: newRoutes = [], ...settings } = newer as Document;
  const limitRenames = renamesOf(oldLimits, limits);
  const present = (limit: string): string => limitRenames.get(limit) ?? limit;
  const presentPlans = Object.entries(oldPlans).map(([name, plan]) => [name, withNames(plan, present)]);
  const oldRoutes = byLabel(routes.map((route) => ({ ...route, limits: route.limits?.map(present) })));
  return [
    ...changed("settings", undefined, old, settings),
    ...compare("limit", oldLimits, limits, limitRenames),
    ...compare("plan", Object.fromEntries(presentPlans), plans, renamesOf(oldPlans, plans)),
    ...compare("model", oldModels, models),
    ...compare("route", oldRoutes, byLabel(newRoutes)),
    ...orderChanges(Object.keys(oldRoutes), Object.keys(byLabel(newRoutes))),
  ];
}

export function changeLines(changes: PolicyChange[]): string[] {
  return changes.flatMap(({ kind, name, change, was, differences }) => [
    "",
    [change[0]?.toUpperCase() + change.slice(1), kind, was && `${was} to`, name].filter(Boolean).join(" "),
    ...differences
      .map(change === "added" || change === "removed" ? soleValueText : differenceText)
      .map((text) => `  ${text}`),
  ]);
}

function compare(
  kind: PolicyChange["kind"],
  older: Tables,
  newer: Tables,
  renames = new Map<string, string>(),
): PolicyChange[] {
  const successors = new Set<string>();
  const kept = Object.entries(older).flatMap(([was, before]): PolicyChange[] => {
    const name = renames.get(was) ?? was;
    if (!Object.hasOwn(newer, name)) return [{ kind, name, change: "removed", differences: differences(before, {}) }];
    successors.add(name);
    if (name === was) return changed(kind, name, before, newer[name]);
    const others = differences(before, newer[name]).filter(({ field }) => field !== "was");
    return [{ kind, name, change: "renamed", was, differences: others }];
  });
  const added = Object.entries(newer)
    .filter(([name]) => !successors.has(name))
    .map(([name, after]): PolicyChange => ({ kind, name, change: "added", differences: differences({}, after) }));
  return [...kept, ...added];
}

function changed(
  kind: PolicyChange["kind"],
  name: string | undefined,
  before: unknown,
  after: unknown,
): PolicyChange[] {
  const found = differences(before, after);
  return found.length > 0 ? [{ kind, name, change: "changed", differences: found }] : [];
}

/** The new name of each that is renamed. Going back to a former name, as a rollback does, needs no `was`. */
function renamesOf(older: Tables, newer: Tables): Map<string, string> {
  const wasNamed = (table: Table | undefined, name: string): boolean => [table?.was].flat().includes(name);
  const gone = Object.keys(older).filter((name) => !Object.hasOwn(newer, name));
  return new Map(
    gone.flatMap((old) => {
      const name = Object.keys(newer).find(
        (each) => wasNamed(newer[each], old) || (wasNamed(older[old], each) && !Object.hasOwn(older, each)),
      );
      return name === undefined ? [] : [[old, name]];
    }),
  );
}

function withNames(table: Table, rename: (name: string) => string): Table {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [rename(name), value]));
}

/** A route has no name, so it is known by the requests that it takes. */
function byLabel(routes: Route[]): Tables {
  return Object.fromEntries(
    routes.map(({ methods = [], paths, when, anonymous, ...rest }) => [
      [methods.join(","), paths.join(" "), anonymous && "anonymous", when && `when ${valueText(when)}`]
        .filter(Boolean)
        .join(" "),
      rest,
    ]),
  );
}

/** The first route that matches takes a request, so their order is part of the policy. */
function orderChanges(older: string[], newer: string[]): PolicyChange[] {
  const shared = (labels: string[], others: string[]): object => ({
    order: labels.filter((each) => others.includes(each)),
  });
  return changed("route order", undefined, shared(older, newer), shared(newer, older));
}
