/// <reference lib="esnext.disposable" preserve="true" />

import { env } from "#runtime";
import type { Cost } from "../core/limits/definition.ts";
import type { LimitStatus } from "../core/limits/status.ts";
import type { AccountIdentity } from "../edge/arguments.ts";
import { checkCost } from "../edge/arguments.ts";
import { connectionOf, connections, isNamespace } from "../edge/bindings.ts";
import { claimAtStart } from "../edge/limit-names.ts";
import type { Refusal } from "../edge/refusal.ts";
import type { Namespace } from "../objects/limiter/limiter.ts";
import { compileShared } from "../policy/compile.ts";
import type { Limit } from "../policy/policy.ts";
import type { DirectPolicy } from "../policy/schema.ts";
import { type CallOptions, readCall } from "./call.ts";
import { DirectRequest, type Verb } from "./direct-request.ts";

/** A call that may go ahead. The fields of a refusal are declared too, so that any result can be destructured. */
export interface Admission {
  ok: true;
  requestId: string;
  /** How each limit stands. For `limit` and `reserve`, this call's cost is included. */
  limits: readonly LimitStatus[];
  /** Set if the call passed uncounted: under `on_failure = "allow"`, or because the policy is in shadow. */
  outcome?: "failed-open" | "shadow-refused";
  reason?: undefined;
  by?: undefined;
  retryAfterMs?: undefined;
}

export type LimitResult = Admission | Refusal;

/** Admitted work. The first of `settle`, `cancel` and disposal ends it, and the later ones do nothing. */
export interface Job extends Admission, AsyncDisposable {
  /** Frees the slots, and replaces the estimate by unit. Units that are left out keep their estimate. */
  settle(cost?: Cost): Promise<void>;
  /** Gives back all that the job took, under every limit. */
  cancel(): Promise<void>;
}

export type Reservation = Job | (Refusal & AsyncDisposable);

type Method<Name extends string, Result> = (
  names: Name | readonly Name[],
  caller: string | AccountIdentity,
  options?: CallOptions,
) => Promise<Result>;

/** Each method takes one limit's name, or a list that is decided as one. */
export interface DirectLimiter<Name extends string = string> {
  /** Spends the cost, if every limit has room for it. */
  limit: Method<Name, LimitResult>;
  /** Tells whether `limit` would pass now, and spends nothing. */
  check: Method<Name, LimitResult>;
  /** Takes the cost as an estimate, and any slots, until the job ends. `await using` ends it at the estimate. */
  reserve: Method<Name, Reservation>;
}

export interface LimiterOptions {
  /** The namespace of `Limiter` objects. By default it is the Worker's `LIMITER` binding. */
  namespace?: Namespace;
}

/**
 * Limits any work in a Worker. Throws a `PolicyError` at once if the policy is invalid.
 *
 * @example
 * const limiter = createLimiter({ limits: { emails: { type: "sliding-window", limit: 10, window: "1m" } } });
 * const { ok, retryAfterMs } = await limiter.limit("emails", "acme");
 */
export function createLimiter<const Name extends string = never>(
  document: DirectPolicy<Name>,
  { namespace }: LimiterOptions = {},
): DirectLimiter<Name> {
  const policy = compileShared(document, { needsRoutes: false });
  if (namespace !== undefined && !isNamespace(namespace))
    throw new TypeError("`namespace` must be a Durable Object binding, or the result of memoryNamespace()");
  if (namespace === undefined || namespace === (env as { LIMITER?: unknown }).LIMITER) claimAtStart(policy);

  const start = (verb: Verb, ...args: Parameters<Method<string, unknown>>): DirectRequest => {
    const call = readCall(policy, ...args);
    const connection = namespace ? connections.get(namespace) : connectionOf(env);
    connection.names.claim(policy);
    return new DirectRequest(connection, policy, verb, call);
  };
  const decide = async (request: DirectRequest): Promise<LimitResult> =>
    (await request.decide()) ?? admissionOf(request);
  return {
    limit: async (...args) => decide(start("limit", ...args)),
    check: async (...args) => decide(start("check", ...args)),
    reserve: async (...args) => {
      const request = start("reserve", ...args);
      const refusal = await request.decide();
      return refusal ? { ...refusal, [Symbol.asyncDispose]: async () => {} } : jobOf(request);
    },
  };
}

function admissionOf({ requestId, limits, outcome }: DirectRequest): Admission {
  return outcome === "admitted" ? { ok: true, requestId, limits } : { ok: true, requestId, limits, outcome };
}

function jobOf(request: DirectRequest): Job {
  let ended: Promise<void> | undefined;
  const settle = async (cost: Cost = {}): Promise<void> => {
    checkCost(cost, request.route?.limits as Limit[], "this job");
    ended ??= request.settle(cost);
    await ended;
  };
  const cancel = (): Promise<void> => {
    ended ??= request.cancel();
    return ended;
  };
  const dispose = (): Promise<void> => {
    ended ??= request.abandon();
    return ended;
  };
  return { ...admissionOf(request), settle, cancel, [Symbol.asyncDispose]: dispose };
}
