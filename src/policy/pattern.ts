import { decode, decodeSegment } from "./paths.ts";

/** One of a route's paths, in Hono's syntax. */
export interface Pattern {
  text: string;
  /** Equal for patterns that differ only in case and in their parameters' names. */
  shape: string;
  params: string[];
  expression: RegExp;
  /** Its segments, without a last `*`. Undefined if a constraint's brackets reach into the rest of the path. */
  parts?: Part[];
  /** How many parts a matching path has. Each segment that a last `*` takes counts as one. */
  lengths: Range;
}

/** Both ends are included. */
interface Range {
  from: number;
  to: number;
}

type Part =
  | { kind: "text"; text: string }
  /** Any one segment that starts with `text`. */
  | { kind: "prefix"; text: string }
  /** `alone` is the constraint as an expression of its own, if the rest of the path has no effect on it. */
  | { kind: "constraint"; text: string; spansSegments: boolean; alone?: RegExp };

const MAX_LENGTH = 512;
const SEGMENT = /(?:\{(?:\{[\d,]+\}|[^}])+\}|[^/])+/g;
const PARAM = /^:([^{}?]+)(?:\{(.+)\})?(\?)?$/;
/** One element of a regular expression: a class, an escape, the start of a `(?` group, or a character. */
const TOKEN = /\[(?:\\.|[^\\\]])*\]|\\x[\da-fA-F]{2}|\\u[\da-fA-F]{4}|\\.|\(\?.|./gs;
const ONE_SEGMENT = "[^/]+";
const ANY_SEGMENT: Part = { kind: "prefix", text: "" };
const MATCHES_ALL = /^\.[+*]$/;

const NO_PARAMS: ReadonlyMap<string, string> = new Map();

/** Finds a parameter in another framework's syntax, which Hono's would take for text or for part of a name. */
export function foreignParamFault(text: string): string | undefined {
  for (const segment of text.match(SEGMENT) ?? []) {
    const param = PARAM.exec(segment)?.[1];
    const found = param
      ? /^(\w+)[(*+<[]/.exec(param)
      : /^(?!:).*?(?:[{[]|<(?:\w+:)?|\(\W?:|^(?=\*\w))\W*(\w*)/.exec(segment);
    if (found)
      return `"${segment}" is not Hono's syntax: write ":${found[1] || "name"}" for a whole segment, or "*" for the rest of the path`;
  }
  return undefined;
}

/** Throws a SyntaxError that says what is wrong. */
export function compilePattern(text: string): Pattern {
  if (text.length > MAX_LENGTH) throw new SyntaxError(`is longer than ${MAX_LENGTH} characters`);
  const segments = text.match(SEGMENT) ?? [];
  const params: string[] = [];
  const parts: Part[] = [];
  let source = "";
  let shape = "";
  let optionals = 0;
  let open = false;
  let balanced = true;
  for (const [index, segment] of segments.entries()) {
    const last = index === segments.length - 1;
    const [, name, constraint = ONE_SEGMENT, optional] = PARAM.exec(segment) ?? [];
    if (name !== undefined) {
      if (optional && !segments.slice(index).every((later) => later.endsWith("?"))) {
        throw new SyntaxError("only the last parameters of a path can be optional");
      }
      // Nested, so that a run of optional parameters can match in one way only.
      const opening = `${optional ? "(?:" : ""}/(?<p${params.push(name) - 1}>`;
      source += `${opening}${constraint})`;
      shape += `${opening}${foldConstraint(constraint)})`;
      if (optional) optionals++;
      open = last && MATCHES_ALL.test(constraint);
      parts.push(open || constraint === ONE_SEGMENT ? ANY_SEGMENT : constraintPart(constraint));
      balanced &&= isBalanced(constraint);
    } else if (/^:|[?#;]|\*./.test(segment) || segment === "." || segment === "..") {
      throw new SyntaxError(`"${segment}" can never match: a segment is text, "text*", "*", ":name" or ":name{regex}"`);
    } else if (segment === "*") {
      const wildcard = last ? "(?:/.*)?" : "/[^/]+";
      source += wildcard;
      shape += wildcard;
      open = last;
      if (!last) parts.push(ANY_SEGMENT);
    } else {
      const stem = foldText(decodeSegment(segment.replace(/\*$/, "")));
      const starred = segment.endsWith("*");
      const literal = `/${stem.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}${starred ? (last ? ".*" : "[^/]*") : ""}`;
      source += literal;
      shape += literal;
      open = last && starred;
      // Text in braces may hold a slash.
      const pieces = stem.split("/");
      for (const [at, piece] of pieces.entries()) {
        parts.push({ kind: starred && at === pieces.length - 1 ? "prefix" : "text", text: piece });
      }
    }
  }
  const expression = new RegExp(`^${source}${")?".repeat(optionals)}$`, "is");
  if (!balanced) return { text, shape, params, expression, lengths: { from: 0, to: Infinity } };
  const lengths = { from: parts.length - optionals, to: open ? Infinity : parts.length };
  return { text, shape, params, expression, parts, lengths };
}

/** Upper-cases text exactly as a regular expression's `i` flag does, which keeps ß apart from SS, and ſ from S. */
function foldText(text: string): string {
  return text.replace(/./gs, (character) => {
    const upper = character.toUpperCase();
    return upper.length > 1 || (character > "\x7f" && upper <= "\x7f") ? character : upper;
  });
}

/** Lower-cases a constraint where that keeps its meaning: not in `\D`, in `[A-z]`, or beside a group like `(?-i:`. */
function foldConstraint(constraint: string): string {
  if (/\(\?[^:]/.test(constraint)) return constraint;
  return constraint.replace(/\\.|(?<!-)(?:[A-Z]-[A-Z]|[A-Z](?!-))/gs, (found) =>
    found.startsWith("\\") ? found : found.toLowerCase(),
  );
}

function constraintPart(constraint: string): Part {
  const alone = new RegExp(`^(?:${constraint})$`, "is");
  const tokens: string[] = constraint.match(TOKEN) ?? [];
  // A back-reference can stand for any text, and `\57` is a slash.
  const refersBack = tokens.some((token) => /^\\[\dk]/.test(token));
  const looksAround = tokens.some((token) => /^(?:[$^]|\(\?[^:])/.test(token));
  const takesSlash = tokens.some((token) => /^[./[\\]/.test(token) && new RegExp(token).test("/"));
  return {
    kind: "constraint",
    text: foldConstraint(constraint),
    spansSegments: refersBack || takesSlash,
    alone: refersBack || looksAround ? undefined : alone,
  };
}

function isBalanced(constraint: string): boolean {
  try {
    return Boolean(new RegExp(constraint));
  } catch {
    return false;
  }
}

/**
 * The numbers of segments for which `wide` surely matches every path that `narrow` does. Where in doubt, the range
 * is empty.
 */
export function lengthsCovered(wide: Pattern, narrow: Pattern): Range {
  if (wide.shape === narrow.shape || coversFixedPath(wide, narrow)) return narrow.lengths;
  const { parts, lengths } = wide;
  if (!parts || (!narrow.parts && parts.length > 0)) return { from: 0, to: -1 };
  const firstUncovered = parts.findIndex((part, index) => {
    // A last part that takes any segment, followed by `*`, matches all the rest of the path.
    if (part === ANY_SEGMENT && index === parts.length - 1 && lengths.to === Infinity) return false;
    return !coversPart(part, narrow.parts?.[index] ?? ANY_SEGMENT);
  });
  return firstUncovered === -1 ? lengths : { from: lengths.from, to: firstUncovered };
}

/** A pattern with no parameter or wildcard matches one path, so `wide` can simply be tested on that path. */
function coversFixedPath(wide: Pattern, { parts, lengths }: Pattern): boolean {
  if (lengths.to === Infinity || !parts?.every(({ kind }) => kind === "text")) return false;
  if (!wide.parts?.some(({ kind }) => kind === "constraint")) return false;
  // A group like `(?-i:` would match only some spellings of the path.
  return !/\(\?[ims]*-/.test(wide.shape) && wide.expression.test(parts.map(({ text }) => `/${text}`).join(""));
}

function coversPart(wide: Part, narrow: Part): boolean {
  switch (wide.kind) {
    case "text":
      return narrow.kind === "text" && narrow.text === wide.text;
    case "prefix":
      if (narrow.kind === "constraint") return wide.text === "" && !narrow.spansSegments;
      return narrow.text.startsWith(wide.text);
    case "constraint":
      if (!wide.alone) return false;
      if (MATCHES_ALL.test(wide.text)) return true;
      if (narrow.kind === "text") return wide.alone.test(narrow.text);
      return narrow.kind === "constraint" && narrow.text === wide.text;
  }
}

/** The values that a pattern captures from a reading, or undefined if it does not match. */
export function capture({ expression, params }: Pattern, reading: string): ReadonlyMap<string, string> | undefined {
  if (params.length === 0) return expression.test(reading) ? NO_PARAMS : undefined;
  const found = expression.exec(reading);
  if (!found) return undefined;
  const values = new Map<string, string>();
  for (const [index, name] of params.entries()) {
    const value = found.groups?.[`p${index}`];
    if (value !== undefined) values.set(name, decode(value));
  }
  return values;
}
