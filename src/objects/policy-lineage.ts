import { KINDS } from "../limits/kinds.ts";
import type { LimitType } from "../limits/rule.ts";
import type { Heritage } from "../policy/policy.ts";

// The directory follows each limit and plan from one version of the policy to the next. Objects go on storing a renamed
// one under its first name, so a rename moves no data, holds for isolates that still run the old policy, can be rolled
// back, and lasts when `was` has left the policy.

/** Past this many limits or plans that have left the policy, the oldest are forgotten. */
const MAX_RETIRED = 1000;

type Part = "limits" | "plans";

/** One limit or plan through its renames. */
interface Line {
  /** What it has been called. The last is its present name. */
  names: string[];
  /** What objects store it under. New data goes under the first. */
  storedAs: string[];
  inForce?: true;
  /** What it is, in words. Only what holds funds, a cap or customers has this. */
  what?: string;
  /** Its period and time zone, and when those last changed. */
  calendar?: string;
  calendarSince?: number;
}

/** Something that a policy drops, or changes so that what is stored for it no longer counts. */
export interface Loss {
  part: Part;
  name: string;
  /** Its name in the new policy, if it is only changed. */
  becomes?: string;
  /** One of the names that it is stored under, and what it was. */
  storedAs: string;
  what: string;
  message: string;
}

export type Lineage = Record<Part, Line[]>;

interface Outline extends Pick<Line, "what" | "calendar"> {
  name: string;
  was: string[];
}

export const NO_LINEAGE: Lineage = { limits: [], plans: [] };

/** The lineage once `document` has come into force at the instant `at`, and what that loses. */
export function follow(
  lineage: Lineage,
  document: unknown,
  at: number,
): { lineage: Lineage; heritage: Heritage; losses: Loss[] } {
  const limits = followPart("limits", lineage.limits, outlinesOf(document, "limits"), at);
  const plans = followPart("plans", lineage.plans, outlinesOf(document, "plans"), at);
  return {
    lineage: { limits: limits.lines, plans: plans.lines },
    heritage: { limits: heritageOf(limits.lines), plans: heritageOf(plans.lines) },
    losses: [...limits.losses, ...plans.losses],
  };
}

/** Whether what was lost is in force again, as it was. */
export function isBack(lineage: Lineage, { part, storedAs, what }: Loss): boolean {
  return lineage[part].some((line) => line.inForce && line.storedAs.includes(storedAs) && line.what === what);
}

function followPart(part: Part, known: Line[], outlines: Outline[], at: number): { lines: Line[]; losses: Loss[] } {
  const free = new Set(known);
  const take = (name: string, formerly: boolean): Line[] => {
    const line = [...free].findLast(({ names }) => (formerly ? names.includes(name) : names.at(-1) === name));
    return line && free.delete(line) ? [line] : [];
  };
  // A present name comes before `was`, and that before a former name, which a rollback brings back.
  const same = outlines.map(({ name }) => take(name, false));
  const renamed = outlines.map(({ was }) => was.flatMap((name) => take(name, false)));
  const sources = outlines.map(({ name, was }, index) => {
    const found = [...(same[index] as Line[]), ...(renamed[index] as Line[])];
    const unknown = [...was, name].filter((each) => !found.some(({ names }) => names.includes(each)));
    return [...found, ...unknown.flatMap((each) => take(each, true))];
  });
  const taken = new Set(known.flatMap(({ storedAs }) => storedAs));
  const lines = outlines.map((outline, index) => lineOf(outline, sources[index] as Line[], taken, at));
  const losses = known.flatMap((old) => lossOf(part, old, lines[sources.findIndex((each) => each.includes(old))]));
  const retired = [...free].map(({ inForce: _, ...line }) => line);
  return { lines: [...retired.slice(-MAX_RETIRED), ...lines], losses };
}

/** `taken` has the stored names in use, and gains this line's. */
function lineOf({ name, was, what, calendar }: Outline, sources: Line[], taken: Set<string>, at: number): Line {
  const before = sources.flatMap(({ names }) => names);
  const storedAs = sources.flatMap((line) => line.storedAs);
  // A `was` that the directory has never seen may still be what objects have.
  for (const each of [...was.filter((old) => !taken.has(old)), name].filter((each) => !before.includes(each))) {
    let stored = each;
    // A name that is used again for something new must not reach the data of the one that had it.
    for (let number = 2; taken.has(stored); number++) stored = `${each.slice(0, 58)}-${number}`;
    taken.add(stored);
    storedAs.push(stored);
  }
  const [first] = sources;
  const isMoved = first?.calendar !== undefined && calendar !== undefined && first.calendar !== calendar;
  const names = [...new Set([...before, ...was].filter((each) => each !== name)), name];
  return { names, storedAs, inForce: true, what, calendar, calendarSince: isMoved ? at : first?.calendarSince };
}

function lossOf(part: Part, { names, storedAs, inForce, what }: Line, next: Line | undefined): Loss[] {
  if (!inForce || what === undefined || next?.what === what) return [];
  const [name, becomes] = [names.at(-1) as string, next?.names.at(-1)];
  const change = next ? `changes from ${what} to ${next.what ?? "another kind of limit"}` : `(${what}) is dropped`;
  const lost = part === "plans" ? "its accounts get the policy's own numbers" : lostWith(what);
  return [{ part, name, becomes, storedAs: storedAs[0] as string, what, message: `${name} ${change}, so ${lost}` }];
}

function lostWith(what: string): string {
  if (what.startsWith("a balance")) return "every account's funds and holds in it no longer count";
  return `its usage and ${what.endsWith("per key") ? "every key's cap" : "holds"} no longer count`;
}

/** It names only what differs from a new limit or plan. */
function heritageOf(lines: Line[]): Heritage[Part] {
  const entries = lines.flatMap(({ names, storedAs, inForce, calendarSince }) => {
    const name = names.at(-1) as string;
    const isPlain = storedAs.length === 1 && storedAs[0] === name;
    if (!inForce || (isPlain && calendarSince === undefined)) return [];
    return [[name, { storedAs: isPlain ? undefined : storedAs, calendarSince }] as const];
  });
  return Object.fromEntries(entries);
}

/** The document need not be valid: a push must be able to replace a file that cannot be compiled. */
function outlinesOf(document: unknown, part: Part): Outline[] {
  return Object.entries(Object(Object(document)[part])).map(([name, data]) => {
    const { was, type, unit, per, period, time_zone: timeZone = "" } = Object(data);
    const former = [was].flat().filter((each): each is string => typeof each === "string");
    if (part === "plans") return { name, was: former, what: "a plan" };
    const kind = Object.hasOwn(KINDS, type) ? KINDS[type as LimitType] : undefined;
    const isGuarded = kind && (kind.family === "billed" || per === "key");
    const what = isGuarded ? `a ${type} limit in ${unit ?? kind.unit}, per ${per ?? kind.per[0]}` : undefined;
    return { name, was: former, what, calendar: typeof period === "string" ? `${period} ${timeZone}` : undefined };
  });
}
