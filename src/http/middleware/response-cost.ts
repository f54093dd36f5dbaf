import type { Cost } from "../../core/limits/definition.ts";
import type { Price } from "../../policy/policy.ts";
import type { ResponseBody } from "../metering/response-body.ts";
import type { BodyEnd } from "../metering/tap.ts";
import type { Source } from "../metering/values.ts";
import { actualCost, type Ending } from "./pricing.ts";

/** All that is known of a response once it is over. */
export interface Outcome {
  ending: Ending;
  end: BodyEnd;
  body: ResponseBody | undefined;
  isEventStream: boolean;
  source: Source;
  onFault(cause: string): void;
}

/** Whether the body stopped before it had said all that it had to. */
export const isCut = ({ end, body }: Outcome): boolean => end !== "whole" && !body?.saidDone;

/** The cost in each unit of `unread`, and the units in which that is a guess. */
export function responseCost(estimate: Cost, unread: Price[], outcome: Outcome): { cost: Cost; guessed: string[] } {
  const cut = isCut(outcome);
  const cost = actualCost(unread, outcome.source, outcome.onFault, cut ? estimate : undefined);
  return { cost, guessed: unread.map(({ unit }) => unit).filter((unit) => cut || cost[unit] === undefined) };
}
