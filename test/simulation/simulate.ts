import { judge } from "./checker/judge.ts";
import { ACCOUNTS } from "./scenario.ts";
import { Traffic } from "./traffic.ts";
import { World } from "./world.ts";

/** Plays the history of one seed, and has it judged. */
export async function simulate(seed) {
  const world = new World(seed);
  const { history, counts, scenario } = world;
  const { violation, checks } = await world.scheduler
    .run(() => new Traffic(world).play())
    .then(
      () => judge({ ...scenario, accounts: ACCOUNTS }, history),
      (error) => ({ violation: { check: "closed: every call is answered", detail: error.stack }, checks: new Map() }),
    );
  const report =
    violation &&
    [
      `Seed ${seed} breaks "${violation.check}"`,
      `  ${violation.detail}`,
      `  Faults: ${Object.keys(scenario.faults).join(", ") || "none"}`,
      `  Changes: ${scenario.changes.join(", ") || "none"}`,
      `  Run it again: node test/simulation/run.ts --seed ${seed} --operations 1 [--trace TEXT]`,
    ].join("\n");
  const failure = violation && { check: violation.check, report };
  return { history, operations: world.operations, counts, checks, scenario, failure };
}
