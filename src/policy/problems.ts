import type * as z from "zod/mini";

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

type Issue = z.core.$ZodIssue;

/**
 * Turns a schema's issues into problems, with one for each unknown key. For a union, it reports the alternative
 * that the input came closest to.
 */
export function problemsOf(issues: readonly Issue[], base: Place = []): Problem[] {
  return issues.flatMap((issue) => {
    const place = [...base, ...issue.path];
    if (issue.code === "unrecognized_keys") return issue.keys.map((key) => problem([...place, key], issue.message));
    if (issue.code === "invalid_key") return problemsOf(issue.issues, place);
    if (issue.code === "invalid_union") {
      const forms = issue.errors.filter((form) => form.some(isAboutAField)).map((form) => problemsOf(form, place));
      if (forms.length > 0) return forms.reduce((a, b) => (b.length < a.length ? b : a));
    }
    return [problem(place, issue.message)];
  });
}

function isAboutAField(issue: Issue): boolean {
  if (issue.code === "invalid_union" && issue.errors.flat().some(isAboutAField)) return true;
  return issue.path.length > 0 || issue.code === "unrecognized_keys" || issue.code === "custom";
}
