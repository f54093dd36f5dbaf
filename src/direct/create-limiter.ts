/// <reference lib="esnext.disposable" preserve="true" />

import { env } from "#runtime";
import type { Cost } from "../core/limits/definition.ts";
import type { LimitStatus } from "../core/limits/status.ts";
import type { AccountIdentity } from "../edge/arguments.ts";
import { checkCost, needsHash, withHashes } from "../edge/arguments.ts";
import { connectionOf, connections, isNamespace } from "../edge/bindings.ts";
import type { Connection } from "../edge/connection.ts";
import { claimAtStart } from "../edge/limit-names.ts";
import type { Refusal } from "../edge/refusal.ts";
import type { Namespace } from "../objects/limiter/limiter.ts";
import { compileShared } from "../policy/compile.ts";
import type { Limit } from "../policy/policy.ts";
import type { DirectPolicy } from "../policy/schema.ts";
import { type CallOptions, readCall, readTarget } from "./call.ts";
import { DirectRequest, type Verb } from "./direct-request.ts";
import { headersOf } from "./headers.ts";
import { reset } from "./reset.ts";

interface WithHeaders {
  /** The headers that the middleware would send, for your own response. */
  headers: Record<string, string>;
}

/** A call that may go ahead. The fields of a refusal are declared too, so that any result can be destructured. */
export interface Admission extends WithHeaders {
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

export type LimitResult = Admission | (Refusal & WithHeaders);

/** Admitted work. The first of `settle`, `cancel` and disposal ends it, and the later ones do nothing. */
export interface Job extends Admission, AsyncDisposable {
  /** Frees the slots, and replaces the estimate by unit. Units that are left out keep their estimate. */
  settle(cost?: Cost): Promise<void>;
  /** Gives back all that the job took, under every limit. */
  cancel(): Promise<void>;
}

export type Reservation = Job | (Refusal & WithHeaders & AsyncDisposable);

type Method<Name extends string, Result> = (
  names: Name | readonly Name[],
  caller: string | AccountIdentity<Name>,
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
  /** Sets the caller's usage to 0, and ends any penalty. Rejects if that is not confirmed. */
  reset(names: Name | readonly Name[], caller: string | AccountIdentity<Name>): Promise<void>;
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

  const connect = (): Connection => {
    const connection = namespace ? connections.get(namespace) : connectionOf(env);
    connection.names.claim(policy);
    return connection;
  };
  const method =
    <Result>(verb: Verb, resultOf: (request: DirectRequest, refusal?: Refusal) => Result): Method<string, Result> =>
    async (names, who, options) => {
      const call = readCall(policy, names, needsHash(who) ? await withHashes(who) : who, options);
      const request = new DirectRequest(connect(), policy, verb, call);
      return resultOf(request, await request.decide());
    };
  return {
    limit: method("limit", resultOf),
    check: method("check", resultOf),
    reserve: method("reserve", (request, refusal) =>
      refusal
        ? { ...refusal, headers: headersOf(request, refusal), [Symbol.asyncDispose]: async () => {} }
        : jobOf(request),
    ),
    reset: async (names, who) => {
      const target = readTarget(policy, names, needsHash(who) ? await withHashes(who) : who);
      await reset(connect(), target, policy.limiterTimeoutMs);
    },
  };
}

function resultOf(request: DirectRequest, refusal?: Refusal): LimitResult {
  return refusal ? { ...refusal, headers: headersOf(request, refusal) } : admissionOf(request);
}

function admissionOf(request: DirectRequest): Admission {
  const { requestId, limits, outcome } = request;
  const admission: Admission = { ok: true, requestId, limits, headers: headersOf(request) };
  return outcome === "admitted" ? admission : { ...admission, outcome };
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
