/** One of a route's paths, in Hono's syntax. */
export interface Pattern {
  text: string;
  /** Equal for patterns that differ only in case and in their parameters' names. */
  shape: string;
  params: string[];
  expression: RegExp;
  /** Paths that stand for all that it matches. */
  samples: string[];
}

const SEGMENT = /(?:\{(?:\{[\d,]+\}|[^}])+\}|[^/])+/g;
const PARAM = /^:([^{}?]+)(?:\{(.+)\})?(\?)?$/;
/** No pattern names this, so only a parameter or a wildcard can match it. */
const ANY = "\uE000";

function decode(text: string): string {
  // Byte by byte where a run is not UTF-8, so that a bad escape cannot shield the good ones beside it.
  return text.replace(/(?:%[\da-f]{2})+/gi, (run) => {
    try {
      return decodeURIComponent(run);
    } catch {
      return run.replace(/%[0-7][\da-f]/gi, decodeURIComponent);
    }
  });
}

/** A segment as patterns see it: decoded, but for the two characters that would blur its edges. */
function plain(segment: string): string {
  return segment.includes("%") ? decode(segment).replaceAll("%", "%25").replaceAll("/", "%2F") : segment;
}

const withoutParameters = (segment: string): string => segment.split(";", 1)[0] as string;
const joined = (segments: string[]): string => segments.map((segment) => `/${segment}`).join("");

function resolved(segments: string[]): string {
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === "..") kept.pop();
    else if (segment !== "" && segment !== ".") kept.push(segment);
  }
  return joined(kept);
}

/** The ways in which an origin may read one path. The root is the empty string. */
export interface Readings {
  usual: string;
  /** By an origin that keeps `;` parameters, if that differs. */
  literal?: string;
  /** By origins that decode before they split, or leave `..` alone. They must all agree with the rest. */
  rivals: string[];
}

export function readings(path: string): Readings {
  if (!/[%;\\]|\/[/.]/.test(path)) return { usual: path.endsWith("/") ? path.slice(0, -1) : path, rivals: [] };
  const raw = path.split(/[/\\]/);
  const segments = raw.map((segment) => plain(withoutParameters(segment)));
  const result: Readings = { usual: resolved(segments), rivals: [] };
  if (path.includes(";")) result.literal = resolved(raw.map(plain));
  if (/%(2f|5c|3b)/i.test(path)) {
    const split = decode(path).replaceAll("%", "%25").split(/[/\\]/);
    result.rivals.push(resolved(split.map(withoutParameters)));
  }
  if (segments.includes("..")) result.rivals.push(joined(raw.filter(Boolean).map(plain)));
  if (path.includes("\\")) result.rivals.push(resolved(path.split("/").map((part) => plain(withoutParameters(part)))));
  return result;
}

/** A URL with its dot segments resolved, even those behind a `;` parameter. The rest keeps its spelling. */
export function withoutDotSegments(href: string): URL {
  const url = new URL(href);
  if (url.pathname.includes(";")) url.pathname = url.pathname.replace(/\/((?:\.|%2e){1,2});[^/]*/gi, "/$1");
  return url;
}

/** Throws a SyntaxError that says what is wrong. */
export function compilePattern(text: string): Pattern {
  const segments = text.match(SEGMENT) ?? [];
  const params: string[] = [];
  let source = "";
  let samples = [""];
  for (const [index, segment] of segments.entries()) {
    const last = index === segments.length - 1;
    const [, name, constraint = "[^/]+", optional] = PARAM.exec(segment) ?? [];
    let endings: string[];
    if (name !== undefined) {
      if (optional && !segments.slice(index).every((later) => later.endsWith("?"))) {
        throw new SyntaxError("only the last parameters of a path can be optional");
      }
      const capture = `/(?<p${params.push(name) - 1}>${constraint})`;
      source += optional ? `(?:${capture})?` : capture;
      const deep = constraint !== "[^/]+" && new RegExp(`^(?:${constraint})$`).test("a/a");
      endings = [`/${ANY}`, ...(optional ? [""] : []), ...(deep ? [`/${ANY}`.repeat(40)] : [])];
    } else if (/^:|[?#;]|\*./.test(segment) || segment === "." || segment === "..") {
      throw new SyntaxError(`"${segment}" can never match: a segment is text, "text*", "*", ":name" or ":name{regex}"`);
    } else if (segment === "*") {
      source += last ? "(?:/.*)?" : "/[^/]+";
      endings = last ? ["", `/${ANY}`, `/${ANY}`.repeat(40)] : [`/${ANY}`];
    } else {
      const stem = plain(segment.replace(/\*$/, ""));
      const open = segment.endsWith("*");
      source += `/${stem.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}${open ? (last ? ".*" : "[^/]*") : ""}`;
      endings = [`/${stem}`, ...(open ? [`/${stem}${ANY}`, ...(last ? [`/${stem}${`/${ANY}`.repeat(40)}`] : [])] : [])];
    }
    // The first few choices are enough to tell patterns apart, and keep this linear.
    samples = samples.flatMap((sample) => endings.map((ending) => sample + ending));
    if (samples.length > 16) samples = [...samples.slice(0, 8), ...samples.slice(-8)];
  }
  return { text, shape: source.toLowerCase(), params, expression: new RegExp(`^${source}$`, "is"), samples };
}

/** The values that a pattern captures from a reading, or undefined if it does not match. */
export function capture({ expression, params }: Pattern, reading: string): Map<string, string> | undefined {
  const found = expression.exec(reading);
  if (!found) return undefined;
  const values = new Map<string, string>();
  for (const [index, name] of params.entries()) {
    const value = found.groups?.[`p${index}`];
    if (value !== undefined) values.set(name, decode(value));
  }
  return values;
}
