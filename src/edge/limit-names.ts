import { inWorker } from "#runtime";
import type { Policy } from "../policy/policy.ts";
import { PolicyError, problem } from "../policy/problems.ts";

const CLASH =
  "is defined differently by another esclusa() or createLimiter(). Limits of one name share one count, so make the definitions equal or rename one";

/** Goes up when the definitions so far are void. */
let edition = 0;

export function forgetNames(): void {
  edition++;
}

/** The definition that each limit name has in one namespace. Objects count by name, so a name can have only one. */
export class LimitNames {
  readonly #digests = new Map<string, string | undefined>();
  #accepted = new WeakSet<Policy>();
  #edition = edition;

  /** Throws a `PolicyError`, and keeps nothing of the policy, if it gives a known name another definition. */
  claim(policy: Policy): void {
    if (this.#edition !== edition) {
      this.#edition = edition;
      this.#digests.clear();
      this.#accepted = new WeakSet();
    }
    if (this.#accepted.has(policy)) return;
    const digests = [...policy.limits].map(([name, { definition }]) => [name, definition.digest] as const);
    const clashes = digests.filter(([name, digest]) => (this.#digests.get(name) ?? digest) !== digest);
    if (clashes.length > 0) throw new PolicyError(clashes.map(([name]) => problem(["limits", name], CLASH)));
    for (const [name, digest] of digests) this.#digests.set(name, digest);
    this.#accepted.add(policy);
  }
}

const underDefaultBinding = new LimitNames();

/**
 * Makes a clash under the `LIMITER` binding fail as a Worker starts. In Node, tests build many apps that
 * never meet, so a clash is found only when both policies use one namespace.
 *
 * Vite's development server runs edited modules again in the same isolate. There a new policy may be the edit of an old
 * one, so a clash is found only when both are used afterwards.
 */
export function claimAtStart(policy: Policy): void {
  if (!inWorker) return;
  if ((import.meta as { env?: { DEV?: boolean } }).env?.DEV) forgetNames();
  underDefaultBinding.claim(policy);
}
