// TypeScript drops this file's addition to `ContextVariableMap` if the first of Hono 5's own middleware to add
// to that map is loaded after it. Loading the types of one here, the smallest, keeps the order right.
export type {} from "hono/secure-headers";

import type { Cost } from "../../core/limits/definition.ts";
import type { LimitStatus } from "../../core/limits/status.ts";

declare module "hono" {
  interface ContextVariableMap {
    esclusa: EsclusaContext;
  }
}

/** What a handler finds in `c.get("esclusa")`. */
export interface EsclusaContext {
  readonly requestId: string;
  /**
   * `failed-open` passed while the limiter was down, and `shadow-refused` only because the policy is in
   * shadow. An `unmatched` request has no route in the policy, and so no id and no cost.
   */
  readonly outcome: "admitted" | "failed-open" | "shadow-refused" | "unmatched";
  /** Undefined on a public route. */
  readonly account: string | undefined;
  /** The key's id. */
  readonly key: string | undefined;
  /** How each limit stands, this request's estimate included. */
  readonly limits: readonly LimitStatus[];
  /**
   * Replaces the estimate, by unit. Once the response is on its way, as from within a stream,
   * await it before the stream ends.
   *
   * @example
   * c.get("esclusa").setCost({ credits: 0 });
   */
  setCost(cost: Cost): Promise<void>;
}

export const NO_ROUTE: EsclusaContext = {
  requestId: "",
  outcome: "unmatched",
  account: undefined,
  key: undefined,
  limits: [],
  setCost: async () => {},
};
