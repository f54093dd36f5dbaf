import { type Definition, type Limits, storedName } from "../../core/limits/definition.ts";
import { type Caller, valueObject } from "../../core/protocol/commands.ts";
import { type Decision, overloaded } from "../../core/protocol/decision.ts";
import type { Question } from "../../edge/limited-request.ts";
import { waitForRoom } from "../../edge/waiting.ts";
import type { Route } from "../../policy/policy.ts";
import { RecentMap } from "../../runtime/recent-map.ts";
import { Throttle } from "../../runtime/throttle.ts";
import type { RequestState } from "./request-state.ts";

/** Each value of a limit per platform has an object, so an isolate rations those that one caller is the first to bring. */
class NewValues {
  readonly #seen = new RecentMap<string, true>(10_000);
  readonly #byCaller = new Throttle({ burst: 2000, everyMs: 20 });

  mayCount(object: string, holder: string): boolean {
    if (!this.#seen.has(object) && !this.#byCaller.take(holder)) return false;
    this.#seen.set(object, true);
    return true;
  }
}

/** Has an object decide the request. With the route's main limits go those that have an object for each value. */
export function ask(
  state: RequestState,
  object: string,
  limits: Limits,
  caller?: Caller,
): Decision | Promise<Decision> {
  const { leastCost, addressLimits, valueLimits, waitMs } = state.route as Route;
  const { cost = leastCost, amounts, values, call } = state.priced ?? {};
  const least = call?.least;
  const question: Question = { object, limits, cost, least, amounts, values, caller, model: call?.modelName };
  for (const each of limits === addressLimits ? [] : valueLimits) {
    const definition = each.definitions[0] as Definition;
    const other = valueObject(storedName(definition), values?.[definition.name] as string);
    if (state.connection.recent(NewValues).mayCount(other, state.holder))
      question.others = [...(question.others ?? []), { object: other, limits: each, cost, least }];
    else if (!definition.shadow) return overloaded(`this caller brings too many new values for ${definition.name}`);
  }
  // A policy in shadow must change nothing, so it delays nothing.
  return waitMs && !state.policy.shadow ? wait(state, question, waitMs) : state.admit(question);
}

async function wait(state: RequestState, question: Question, mostMs: number): Promise<Decision> {
  const { signal, connection } = state;
  const now = connection.clock.now();
  state.waitsUntil ??= now + mostMs;
  try {
    return await waitForRoom(state, question, {
      waitMs: Math.max(0, state.waitsUntil - now),
      signal,
      endsStrictly: true,
    });
  } catch (error) {
    if (!signal.aborted) throw error;
    return overloaded("the client left while it waited for room");
  }
}
