import type * as v from "valibot";
import { examine, type Place, type Problem, problem, problemText } from "../policy/problems.ts";

/** An operation that was not carried out. After a 503 it may have been, and is safe to repeat. */
export class AdminError extends Error {
  override name = "AdminError";
  readonly status: 400 | 401 | 403 | 404 | 409 | 413 | 415 | 429 | 503;
  readonly problems: Problem[] | undefined;

  constructor(status: AdminError["status"], message: string, problems?: Problem[]) {
    super(message);
    this.status = status;
    this.problems = problems;
  }
}

export function invalid(problems: Problem[]): AdminError {
  return new AdminError(400, problems.map(problemText).join("; "), problems);
}

/** Throws a 400 about one place in the input. */
export function refuse(place: Place, message: string): never {
  throw invalid([problem(place, message)]);
}

export function parse<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
  name?: string,
): v.InferOutput<Schema> {
  const { output, problems } = examine(schema, input, name ? [name] : []);
  if (problems.length > 0) throw invalid(problems);
  return output;
}

/** A 429 that knows how long to wait. */
export class Throttled extends AdminError {
  readonly retryAfterMs: number;

  constructor(message: string, retryAfterMs: number) {
    super(429, message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** The seconds for an error's `Retry-After`; undefined if waiting does not help. */
export function retryAfterS(error: AdminError): number | undefined {
  if (error instanceof Throttled) return Math.ceil(error.retryAfterMs / 1000);
  return error.status === 429 || error.status === 503 ? 1 : undefined;
}
