import * as v from "valibot";

export type Place = PropertyKey[];

export interface Problem {
  /** Such as `routes[2].limits[0]`; empty for the whole input. */
  place: string;
  message: string;
}

export function problem(place: Place, message: string): Problem {
  const steps = place.map((step) =>
    typeof step === "number"
      ? `[${step}]`
      : /^[\w$-]+$/.test(String(step))
        ? `.${String(step)}`
        : `[${JSON.stringify(step)}]`,
  );
  return { place: steps.join("").replace(/^\./, ""), message };
}

export function problemText({ place, message }: Problem): string {
  return place ? `${place}: ${message}` : message;
}

/** Everything that is wrong with a policy. */
export class PolicyError extends Error {
  override name = "PolicyError";
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    super(`The policy is invalid:\n${problems.map((each) => `  ${problemText(each)}`).join("\n")}`);
    this.problems = problems;
  }
}

export interface Parsed<Output> {
  /** Absent if there are problems. */
  output?: Output;
  problems: Problem[];
}

/** Valibot's own messages quote the input, which may be a secret. */
const CONFIG = { message: "Invalid input" };

/** Reads an input, and lists all that is wrong with it at places that start with `base`. */
export function examine<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
  base: Place = [],
): Parsed<v.InferOutput<Schema>> {
  const { success, output, issues } = v.safeParse(schema, input, CONFIG);
  if (success) return { output, problems: [] };
  const placeOf = ({ path }: v.GenericIssue): Place => [...base, ...(path ?? []).map(({ key }) => key as PropertyKey)];
  return { problems: issues.map((issue) => problem(placeOf(issue), issue.message)) };
}
