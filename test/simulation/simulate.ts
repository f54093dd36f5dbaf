import { judge } from "./checker/judge.ts";
import { watchLedgers } from "./journal.ts";
import { Traffic } from "./traffic.ts";
import { World } from "./world.ts";

/** Plays the history of one seed, and has it judged. */
export async function simulate(seed) {
  const world = new World(seed);
  const stopWatching = watchLedgers(() => world.active);
  let stuck;
  try {
    await world.scheduler.run(() => new Traffic(world).play());
  } catch (error) {
    stuck = { check: "closed: every call is answered", detail: error.stack };
  } finally {
    stopWatching();
  }
  const { history, operations, counts, scenario } = world;
  const { violation = stuck, checks } = judge(history);
  const report =
    violation &&
    [
      `Seed ${seed} breaks "${violation.check}"`,
      `  ${violation.detail}`,
      `  Faults: ${Object.keys(scenario.faults).join(", ") || "none"}`,
      `  Run it again: node test/simulation/run.ts --seed ${seed} --operations 1 [--trace TEXT]`,
    ].join("\n");
  const { skewMs } = scenario;
  return { history, operations, counts, checks, skewMs, failure: violation && { check: violation.check, report } };
}
