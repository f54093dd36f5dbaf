import { type Definition, isShared, type Limits, withText } from "../core/limits/definition.ts";
import { objectName } from "../core/protocol/commands.ts";
import type { Decision } from "../core/protocol/decision.ts";
import type { LimitedRequest, Question } from "./limited-request.ts";
import { newRequestId } from "./request-id.ts";
import { type Place, WaitingRoom } from "./waiting-room.ts";

/** A check, the admission, that of its values, and its end. */
const MOST_TRIPS_PER_ATTEMPT = 4;

const lenient = new WeakMap<Limits, Limits>();

/** The same limits, but a refusal under them counts towards no `count_rejected`, penalty or history. */
function leniently(question: Question): Question {
  let limits = lenient.get(question.limits);
  if (!limits) {
    const definitions = question.limits.definitions.map(({ countRejected: _, penalty: __, ...rest }) => rest);
    limits = withText({ ...question.limits, text: undefined, definitions, waiting: true });
    lenient.set(question.limits, limits);
  }
  return { ...question, limits, others: question.others?.map(leniently) };
}

const countsRefusals = ({ limits }: Question): boolean =>
  limits.definitions.some(({ penalty, countRejected }) => penalty ?? countRejected);

/** One try of a request that waits. A refusal costs it nothing. */
export async function tryAdmission(request: LimitedRequest, question: Question): Promise<Decision> {
  // The lenient limits have no penalty, so only a check under the real ones can see a block.
  for (const each of [question, ...(question.others ?? [])]) {
    const checked = each.limits.definitions.some(({ penalty }) => penalty) && (await request.check(each));
    if (checked && checked.outcome !== "admitted") return checked;
  }
  return request.admit(leniently(question));
}

/**
 * Makes `attempt` in the request's turn, until it is admitted or `waitMs` is too short. It rejects if `signal` aborts.
 * With `endsStrictly`, the last refusal counts towards `count_rejected` and penalties.
 */
export async function waitForRoom(
  request: LimitedRequest,
  question: Question,
  { waitMs, signal, endsStrictly }: { waitMs: number; signal: AbortSignal | undefined; endsStrictly?: true },
  attempt: () => Promise<Decision> = () => tryAdmission(request, question),
): Promise<Decision> {
  const { connection, policy } = request;
  const decision = await WaitingRoom.of(connection).wait({
    object: question.object,
    places: placesOf(question),
    waitMs,
    signal,
    attemptMs: MOST_TRIPS_PER_ATTEMPT * policy.limiterTimeoutMs,
    attempt: () => {
      // An object answers a repeated id as it did the first time, so each try needs its own.
      request.requestId = newRequestId(connection.clock.now());
      return attempt();
    },
    peek: () => request.check(question),
  });
  if (endsStrictly && decision.outcome === "refused" && [question, ...(question.others ?? [])].some(countsRefusals)) {
    request.requestId = newRequestId(connection.clock.now());
    return request.admit(question);
  }
  // The object left each try's refusal out of the history, and this is the one that counts.
  if (!request.quiet && (decision.outcome === "refused" || decision.outcome === "suspended"))
    connection.client.countRefusal(question.object, question, policy.limiterTimeoutMs);
  return decision;
}

/** Where a request queues at each of its limits. */
export function placesOf({ limits, object, caller, cost, values, others = [] }: Question): Place[] {
  const counterOf = ({ per }: Definition): string => {
    if (per === "key") return `${object}\n${caller?.key}`;
    // Only an account's object knows the team of a stored key.
    const isKnown = caller && isShared(per) && (per === "platform" || caller.team !== undefined);
    return isKnown ? objectName(per, caller.team) : object;
  };
  const own = limits.definitions.map((definition) => ({
    limit: definition.name,
    queue: `${definition.name}\n${counterOf(definition)}\n${values?.[definition.name]}`,
    amount: cost[definition.unit] as number,
  }));
  return own.concat(others.flatMap(placesOf));
}
