import { KINDS } from "../../core/limits/kinds.ts";
import type { LimitType } from "../../core/limits/rule.ts";
import type { StoredNames } from "../../policy/policy.ts";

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
  /** The names of those that were in force side by side until a `was` made them this one. */
  joined?: string[];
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

export type Renames = Record<Part, Line[]>;

interface Outline extends Pick<Line, "what" | "calendar"> {
  name: string;
  was: string[];
  /** In a rollback, what it was stored under. Its name may have passed to another since. */
  storedAs?: string;
}

export const NO_RENAMES: Renames = { limits: [], plans: [] };

/**
 * The renames once `document` has come into force at the instant `at`, and what that loses. In a rollback, `restores`
 * has the names that the document's limits and plans were stored under before.
 */
export function follow(
  renames: Renames,
  document: unknown,
  at: number,
  restores?: StoredNames,
): { renames: Renames; storedNames: StoredNames; losses: Loss[] } {
  const limits = followPart("limits", renames.limits, outlinesOf(document, "limits", restores), at);
  const plans = followPart("plans", renames.plans, outlinesOf(document, "plans", restores), at);
  return {
    renames: { limits: limits.lines, plans: plans.lines },
    storedNames: { limits: storedNamesOf(limits.lines), plans: storedNamesOf(plans.lines) },
    losses: [...limits.losses, ...plans.losses],
  };
}

/** Whether what was lost is in force again, as it was. */
export function isBack(renames: Renames, { part, storedAs, what }: Loss): boolean {
  return renames[part].some((line) => line.inForce && line.storedAs.includes(storedAs) && line.what === what);
}

/** For each outline, the known lines that it continues. They are taken out of `free`. */
function sourcesOf(outlines: Outline[], free: Set<Line>): Line[][] {
  const sources = outlines.map((): Line[] => []);
  const match = (namesOf: (outline: Outline) => string[], fits: (line: Line, name: string) => boolean): void => {
    for (const [index, outline] of outlines.entries()) {
      const found = sources[index] as Line[];
      for (const name of namesOf(outline)) {
        // A `was` that has been followed once must not also take whatever has had that name since.
        if (found.some(({ names }) => names.includes(name))) continue;
        const line = [...free].findLast((each) => fits(each, name));
        if (line && free.delete(line)) found.push(line);
      }
    }
  };
  const isCalled = ({ names }: Line, name: string): boolean => names.at(-1) === name;
  // In falling order of certainty. The last finds a former name, which an earlier file brings back.
  match(
    ({ storedAs }) => (storedAs === undefined ? [] : [storedAs]),
    ({ storedAs }, name) => storedAs.includes(name),
  );
  match(({ name }) => [name], isCalled);
  match(({ was }) => was, isCalled);
  match(
    ({ name, was }) => [...was, name],
    ({ names }, name) => names.includes(name),
  );
  return sources;
}

function followPart(part: Part, known: Line[], outlines: Outline[], at: number): { lines: Line[]; losses: Loss[] } {
  const free = new Set(known);
  const sources = sourcesOf(outlines, free);
  const taken = new Set(known.flatMap(({ storedAs }) => storedAs));
  const lines = outlines.map((outline, index) => lineOf(outline, sources[index] as Line[], taken, at));
  const losses = known.flatMap((old) => lossOf(part, old, lines[sources.findIndex((each) => each.includes(old))]));
  for (const [index, { name }] of outlines.entries())
    if (sources[index]?.length === 0) losses.push(...splitFrom(part, lines, name));
  const retired = [...free].map(({ inForce: _, ...line }) => line);
  return { lines: [...retired.slice(-MAX_RETIRED), ...lines], losses };
}

/** `taken` has the stored names in use, and gains this line's. */
function lineOf({ name, was, what, calendar }: Outline, sources: Line[], taken: Set<string>, at: number): Line {
  const before = sources.flatMap(({ names }) => names);
  const storedAs = sources.flatMap((line) => line.storedAs);
  // A `was` that the directory has never seen may still be what objects have.
  const unseen = was.filter((old) => !taken.has(old));
  for (const each of [...unseen, name].filter((each) => !before.includes(each))) {
    let stored = each;
    // A name that is used again for something new must not reach the data of the one that had it.
    for (let number = 2; taken.has(stored); number++) stored = `${each.slice(0, 58)}-${number}`;
    taken.add(stored);
    storedAs.push(stored);
  }
  const [first] = sources;
  const isMoved = first?.calendar !== undefined && calendar !== undefined && first.calendar !== calendar;
  const names = [...new Set([...before, ...unseen].filter((each) => each !== name)), name];
  const calendarSince = isMoved ? at : first?.calendarSince;
  return { names, storedAs, inForce: true, joined: joinedIn(sources), what, calendar, calendarSince };
}

function joinedIn(sources: Line[]): string[] | undefined {
  const present = sources.filter(({ inForce }) => inForce).map(({ names }) => names.at(-1) as string);
  const joined = [...sources.flatMap((line) => line.joined ?? []), ...(present.length > 1 ? present : [])];
  return joined.length > 0 ? joined : undefined;
}

/** What was joined cannot be told apart again, so a part that returns under its own name starts with nothing. */
function splitFrom(part: Part, lines: Line[], name: string): Loss[] {
  const line = lines.find(({ joined }) => joined?.includes(name));
  if (!line?.what) return [];
  line.joined = line.joined?.filter((each) => each !== name);
  const kept = part === "plans" ? "its accounts stay on" : "its funds and usage stay in";
  const message = `${name} was joined with another, so ${kept} ${line.names.at(-1)}`;
  return [{ part, name, storedAs: line.storedAs[0] as string, what: line.what, message }];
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
function storedNamesOf(lines: Line[]): StoredNames[Part] {
  const entries = lines.flatMap(({ names, storedAs, inForce, calendarSince }) => {
    const name = names.at(-1) as string;
    const isPlain = storedAs.length === 1 && storedAs[0] === name;
    if (!inForce || (isPlain && calendarSince === undefined)) return [];
    return [[name, { storedAs: isPlain ? undefined : storedAs, calendarSince }] as const];
  });
  return Object.fromEntries(entries);
}

/** The document need not be valid, since an earlier release may have put an invalid file in force. */
function outlinesOf(document: unknown, part: Part, restores: StoredNames | undefined): Outline[] {
  return Object.entries(Object(Object(document)[part])).map(([name, data]) => {
    const { was, type, unit, per, period, time_zone: timeZone = "" } = Object(data);
    const former = [was].flat().filter((each): each is string => typeof each === "string");
    const names = { name, was: former, storedAs: restores && (restores[part][name]?.storedAs?.[0] ?? name) };
    if (part === "plans") return { ...names, what: "a plan" };
    const kind = Object.hasOwn(KINDS, type) ? KINDS[type as LimitType] : undefined;
    const isGuarded = kind && (kind.family === "billed" || per === "key");
    const what = isGuarded ? `a ${type} limit in ${unit ?? kind.unit}, per ${per ?? kind.per[0]}` : undefined;
    return { ...names, what, calendar: typeof period === "string" ? `${period} ${timeZone}` : undefined };
  });
}
