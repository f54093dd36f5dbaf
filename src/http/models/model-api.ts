// All that the middleware knows of models. It has only types, so an app with no model routes bundles none of their code.
import type { Context } from "hono";
import type { Cost } from "../../core/limits/definition.ts";
import type { ModelUse } from "../../core/protocol/commands.ts";
import type { ApiName, Model } from "../../policy/schema.ts";
import type { PricedRequest } from "../metering/request.ts";
import type { BodyNeeds, RequestBody } from "../metering/request-body.ts";
import type { DocumentReader } from "../metering/response-body.ts";
import type { RequestState } from "../middleware/request-state.ts";
import type { Outcome } from "../middleware/response-cost.ts";
import type { Answer } from "../responses/answer.ts";
import type { WireFormat } from "./wire-format.ts";

/** An API that a route may name in `usage`. */
export interface ModelApi {
  name: ApiName;
  format: WireFormat;
  /** Begins to read one request, whose route will speak one of these APIs. */
  inspect(apis: ModelApi[]): Inspection;
  /** The answer of a route with `respond = "models"`. */
  list(state: RequestState, path: string): Answer;
}

export interface Inspection {
  needs: BodyNeeds;
  /** Adds the call and what it reserves. Throws `Unreadable` for a request that cannot be priced. */
  price(priced: PricedRequest, models: Map<string, Model>, request: Request, body: RequestBody): PricedRequest;
}

/** Something in the provider's storage that a request names, and what to send in its place. */
export interface Stored {
  what: string;
  advice: string;
}

export interface Bill {
  cost: Cost;
  /** The units in which the cost is a guess. */
  guessed: string[];
  use?: ModelUse;
}

/** A call to a model, or a poll of one that runs in the background. */
export interface ModelWork {
  readonly modelName?: string;
  /** How far the reservation may be cut down, to the funds that are left. */
  readonly least?: Cost;
  readonly stored?: Stored;
  readonly reader: DocumentReader;
  /** Called once the request is admitted, before the next handler. */
  prepare?(c: Context, state: RequestState): Promise<void>;
  /** The request's own bill, once its response is over. It has none while its work goes on in the background. */
  conclude(state: RequestState, outcome: Outcome): Promise<Bill | undefined>;
}
