const MAX_READINGS = 64;
/** Encoded separators, backslashes, `/;` and `..`. Origins disagree on how to split such a path into segments. */
const DISPUTED = /%(2f|5c|3b)|\\|\/;|\/(\.|%2e){2}([/;]|$)/i;

export function decode(text: string): string {
  // A run of escapes that is not UTF-8 is decoded byte by byte, so that one bad escape cannot hide the valid ones
  // beside it.
  return text.replace(/(?:%[\da-f]{2})+/gi, (run) => {
    try {
      return decodeURIComponent(run);
    } catch {
      return run.replace(/%[0-7][\da-f]/gi, decodeURIComponent);
    }
  });
}

/** Decodes a segment for matching. `/` and `%` stay encoded, so that they cannot pass for a separator or an escape. */
export function decodeSegment(segment: string): string {
  return segment.includes("%") ? decode(segment).replaceAll("%", "%25").replaceAll("/", "%2F") : segment;
}

const stripParameters = (path: string): string => path.replace(/;[^/]*/g, "");

/** Undefined if the path climbs above its root, and so out of an origin's base path. */
function resolveDots(path: string): string | undefined {
  const kept: string[] = [];
  for (const segment of path.split("/").slice(1)) {
    if (segment === ".." && kept.pop() === undefined) return undefined;
    if (segment !== ".." && segment !== ".") kept.push(segment);
  }
  return `/${kept.join("/")}`;
}

/** The ways in which origins normalise a path. Each origin applies some of them, in its own order. */
const NORMALISATIONS: ((path: string) => string | undefined)[] = [
  (path) => path.replace(/%(2f|5c|3b|2e)/gi, (code) => decodeURIComponent(code)),
  (path) => path.replaceAll("\\", "/"),
  (path) => path.replace(/\/+/g, "/"),
  stripParameters,
  resolveDots,
];

/** The path as patterns see it. The root is the empty string. */
function reading(path: string, ignored: string[]): string {
  const segments = path.split("/").map(decodeSegment);
  return segments.map((segment) => (ignored.includes(segment) ? "" : `/${segment}`)).join("");
}

export interface Readings {
  /** The paths that an origin may take the request for. The first is the one that chooses the route. */
  paths: string[];
  /**
   * The first `agreed` paths must all match the same route. The others keep a `;` parameter or a `.` segment, and
   * must not match an earlier route.
   */
  agreed: number;
}

/** The ways in which origins may read a path; undefined if there are too many to try, or one leaves the root. */
export function readings(path: string): Readings | undefined {
  if (!path.startsWith("/")) return undefined;
  if (!/[%;\\]|\/[/.]/.test(path)) return { paths: [path.endsWith("/") ? path.slice(0, -1) : path], agreed: 1 };
  const spellings = new Set([stripParameters(path), path]);
  const disputed = DISPUTED.test(path);
  // A set's iterator also visits what is added on the way.
  for (const spelling of disputed ? spellings : []) {
    for (const normalise of NORMALISATIONS) {
      const changed = normalise(spelling);
      if (changed === undefined || spellings.add(changed).size > MAX_READINGS) return undefined;
    }
  }
  const paths = [...spellings].map((spelling) => reading(spelling, ["", "."]));
  return { paths: [...new Set([...paths, reading(path, [""])])], agreed: disputed ? new Set(paths).size : 1 };
}

/** The path that chose a request's route, with every escape decoded. */
export function routedPath(url: URL): string {
  return decode(readings(url.pathname)?.paths[0] ?? url.pathname);
}

/** A URL with its dot segments resolved, even those behind a `;` parameter. The rest keeps its spelling. */
export function withoutDotSegments(href: string): URL {
  const url = new URL(href);
  if (url.pathname.includes(";")) url.pathname = url.pathname.replace(/\/((?:\.|%2e){1,2});[^/]*/gi, "/$1");
  return url;
}

/** Whether the gateway answers a path itself, whatever the policy's routes say. */
export function isOwnPath(path: string): boolean {
  return /^\/_esclusa(\/|$)/.test(path);
}
