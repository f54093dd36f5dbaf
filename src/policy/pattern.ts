import { decode, plain } from "./paths.ts";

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

const MAX_LENGTH = 512;
const SEGMENT = /(?:\{(?:\{[\d,]+\}|[^}])+\}|[^/])+/g;
const PARAM = /^:([^{}?]+)(?:\{(.+)\})?(\?)?$/;
/** No pattern names this, so only a parameter or a wildcard can match it. */
const ANY = "\uE000";
/** More segments than any pattern has. */
const DEEP = `/${ANY}`.repeat(MAX_LENGTH / 2 + 1);

/** Throws a SyntaxError that says what is wrong. */
export function compilePattern(text: string): Pattern {
  if (text.length > MAX_LENGTH) throw new SyntaxError(`is longer than ${MAX_LENGTH} characters`);
  const segments = text.match(SEGMENT) ?? [];
  const params: string[] = [];
  let source = "";
  let closing = "";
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
      // Nested, so that a run of optional parameters can match in one way only.
      source += optional ? `(?:${capture}` : capture;
      closing += optional ? ")?" : "";
      const deep = constraint !== "[^/]+" && new RegExp(`^(?:${constraint})$`).test("a/a");
      endings = [`/${ANY}`, ...(optional ? [""] : []), ...(deep ? [DEEP] : [])];
    } else if (/^:|[?#;]|\*./.test(segment) || segment === "." || segment === "..") {
      throw new SyntaxError(`"${segment}" can never match: a segment is text, "text*", "*", ":name" or ":name{regex}"`);
    } else if (segment === "*") {
      source += last ? "(?:/.*)?" : "/[^/]+";
      endings = last ? ["", `/${ANY}`, DEEP] : [`/${ANY}`];
    } else {
      const stem = plain(segment.replace(/\*$/, ""));
      const open = segment.endsWith("*");
      source += `/${stem.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}${open ? (last ? ".*" : "[^/]*") : ""}`;
      endings = [`/${stem}`, ...(open ? [`/${stem}${ANY}`, ...(last ? [`/${stem}${DEEP}`] : [])] : [])];
    }
    // The first few choices are enough to tell patterns apart, and keep this linear.
    samples = samples.flatMap((sample) => endings.map((ending) => sample + ending));
    if (samples.length > 16) samples = [...samples.slice(0, 8), ...samples.slice(-8)];
  }
  source += closing;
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
