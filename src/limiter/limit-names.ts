import { inWorker } from "#runtime";
import type { Definition } from "../limits/definition.ts";
import type { Policy } from "../policy/policy.ts";
import { PolicyError, problem } from "../policy/problems.ts";

const CLASH =
  "is defined differently by another esclusa() or createLimiter(). Limits of one name share one count, so make the definitions equal or rename one";

/** The definition that each limit name has in one namespace. Objects count by name, so a name can have only one. */
export class LimitNames {
  readonly #definitions = new Map<string, string>();
  readonly #accepted = new WeakSet<Policy>();

  /** Throws a `PolicyError`, and keeps nothing of the policy, if it gives a known name another definition. */
  claim(policy: Policy): void {
    if (this.#accepted.has(policy)) return;
    const texts = [...policy.limits].map(([name, { definition }]) => [name, textOf(definition)] as const);
    const clashes = texts.filter(([name, text]) => (this.#definitions.get(name) ?? text) !== text);
    if (clashes.length > 0) throw new PolicyError(clashes.map(([name]) => problem(["limits", name], CLASH)));
    for (const [name, text] of texts) this.#definitions.set(name, text);
    this.#accepted.add(policy);
  }
}

/** The order in which plans and statuses were written makes no difference. */
function textOf({ plans = {}, countOn, inShadowPolicy: _, ...rest }: Definition): string {
  const sortedPlans = Object.entries(plans).sort(([a], [b]) => (a < b ? -1 : 1));
  return JSON.stringify([rest, sortedPlans, countOn?.toSorted()]);
}

const underDefaultBinding = new LimitNames();

/**
 * Makes a clash under the `LIMITER` binding fail as a Worker starts. In Node, tests build many apps that
 * never meet, so a clash is found only when both policies use one namespace.
 */
export function claimAtStart(policy: Policy): void {
  if (inWorker) underDefaultBinding.claim(policy);
}
