import type { Cost } from "../../core/limits/definition.ts";
import type { Price } from "../../policy/policy.ts";
import type { PricedRequest } from "../metering/request.ts";
import type { ResponseBody } from "../metering/response-body.ts";
import type { BodyEnd } from "../metering/tap.ts";
import type { Source } from "../metering/values.ts";
import { actualCost, type Ending, holdStaysOpen, succeeded } from "./pricing.ts";

/** All that is known of a response once it is over. */
export interface Outcome {
  ending: Ending;
  end: BodyEnd;
  body: ResponseBody | undefined;
  isEventStream: boolean;
  source: Source;
  onFault(cause: string): void;
}

export interface ResponseCost {
  cost: Cost;
  /** The units in which the cost is a guess. */
  guessed: string[];
}

/** Whether the body stopped before it had said all that it had to. */
export const isCut = ({ end, body }: Outcome): boolean => end !== "whole" && !body?.saidDone;

/** The cost in each unit of `unread`, and in those that a model's usage gives. */
export function responseCost(priced: PricedRequest, unread: Price[], outcome: Outcome): ResponseCost {
  const { cost: estimate, call, route } = priced;
  const cut = isCut(outcome);
  const cost = actualCost(unread, outcome.source, outcome.onFault, cut ? estimate : undefined);
  const guessed = unread.map(({ unit }) => unit).filter((unit) => cut || cost[unit] === undefined);
  if (!call) return { cost, guessed };
  // Work in the background outlives its connection, so a cut or a timeout is no sign that it failed.
  const goesOn = call.background && holdStaysOpen(route, outcome.ending);
  const body = goesOn && !succeeded(outcome.ending) ? undefined : outcome.body;
  const bill = call.bill(body, !goesOn && providerFailed(outcome));
  return {
    cost: { ...cost, ...bill.cost },
    guessed: bill.estimated ? [...guessed, ...Object.keys(bill.cost)] : guessed,
  };
}

function providerFailed({ ending, end, body, isEventStream }: Outcome): boolean {
  if (ending.departed) return false;
  if (!succeeded(ending) || end === "broken") return true;
  // A connection that is dropped can look like the end of the body.
  return end === "whole" && (!body?.bytes || (isEventStream && !body.saidDone && !body.isGarbled));
}
