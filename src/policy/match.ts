import { readings } from "./paths.ts";
import { capture, type Pattern } from "./pattern.ts";
import type { Policy, Route } from "./policy.ts";

export interface Candidate {
  route: Route;
  params: ReadonlyMap<string, string>;
}

export type Match =
  | { outcome: "none" }
  /** Origins normalise paths differently, and this one leads to different routes depending on how that is done. */
  | { outcome: "ambiguous" }
  /** The request goes to the first candidate whose `when` holds, or that has none. `takesAll` is for `/*`. */
  | { outcome: "matched"; candidates: [Candidate, ...Candidate[]]; takesAll: boolean };

interface Found extends Candidate {
  pattern: Pattern;
  reading: string;
}

/** `path` is as the client spelt it, with no query. Only a request with no credential is `anonymous`. */
export function matchRoute({ routes }: Policy, method: string, path: string, anonymous = false): Match {
  const read = readings(path);
  if (!read) return { outcome: "ambiguous" };
  const takes = (route: Route): boolean => takesMethod(route, method) && (anonymous || !route.anonymous);
  const first = find(routes, takes, read.paths[0] as string);
  const chosen = first?.route.index ?? Infinity;
  for (let index = 1; index < read.paths.length; index++) {
    const other = find(routes, takes, read.paths[index] as string)?.route.index ?? Infinity;
    if (index < read.agreed ? other !== chosen : other < chosen) return { outcome: "ambiguous" };
  }
  if (!first) return { outcome: "none" };

  const { shape } = first.pattern;
  const candidates: [Candidate, ...Candidate[]] = [first];
  for (let index = first.route.index + 1; index < routes.length && candidates.at(-1)?.route.when; index++) {
    const route = routes[index] as Route;
    const pattern = takes(route) ? route.patterns.find((each) => each.shape === shape) : undefined;
    const params = pattern && capture(pattern, first.reading);
    if (params) candidates.push({ route, params });
  }
  return { outcome: "matched", candidates, takesAll: first.pattern.text === "/*" };
}

/** Whether a request with a credential could fare otherwise than in this match of one with none. */
export function dependsOnCredential({ routes }: Policy, match: Match): boolean {
  if (match.outcome === "matched") return match.candidates.some(({ route }) => route.anonymous);
  return match.outcome === "ambiguous" && routes.some(({ anonymous }) => anonymous);
}

function takesMethod({ methods }: Route, method: string): boolean {
  return !methods || methods.includes(method.toUpperCase());
}

function find(routes: Route[], takes: (route: Route) => boolean, reading: string): Found | undefined {
  for (const route of routes) {
    if (!takes(route)) continue;
    for (const pattern of route.patterns) {
      const params = capture(pattern, reading);
      if (params) return { route, params, pattern, reading };
    }
  }
  return undefined;
}
