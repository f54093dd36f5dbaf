import { inWorker } from "#runtime";
import type { Policy } from "../policy/policy.ts";
import { PolicyError, problem } from "../policy/problems.ts";

const CLASH =
  "is defined differently by another esclusa() or createLimiter(). Limits of one name share one count, so make the definitions equal or rename one";

/** The definition that each limit name has in one namespace. Objects count by name, so a name can have only one. */
export class LimitNames {
  readonly #digests = new Map<string, string | undefined>();
  readonly #accepted = new WeakSet<Policy>();

  /** Throws a `PolicyError`, and keeps nothing of the policy, if it gives a known name another definition. */
  claim(policy: Policy): void {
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
 */
export function claimAtStart(policy: Policy): void {
  if (inWorker) underDefaultBinding.claim(policy);
}
