import type { Context, Next } from "hono";
import type { StatusCode } from "hono/utils/http-status";
import type { LimitStatus } from "../../core/limits/status.ts";
import { connectionOf } from "../../edge/bindings.ts";
import type { Refusal } from "../../edge/refusal.ts";
import { dependsOnCredential, type Match, matchRoute } from "../../policy/match.ts";
import { apiOf, hasStatus, isCallersQuota, type Policy, type Route } from "../../policy/policy.ts";
import { parseCostHeader } from "../metering/values.ts";
import type { ModelApi } from "../models/model-api.ts";
import { type Answer, answer, creditsAnswer } from "../responses/answer.ts";
import { isApiDialect } from "../responses/api-errors.ts";
import { setLimitHeaders, setRetryAdvice } from "../responses/limit-headers.ts";
import { type Verdict, wordingOf } from "../responses/verdict.ts";
import { type AdmissionHooks, admit } from "./admit.ts";
import { NO_ROUTE } from "./context.ts";
import { preflightAnswer, preflightMethod, setCorsHeaders } from "./cors.ts";
import { matchInApp } from "./mount.ts";
import { plainStatus, uncountedLimits } from "./pricing.ts";
import { keepingBody } from "./request-body.ts";
import { RequestState } from "./request-state.ts";
import { ResponseTracker } from "./response-tracker.ts";

/** A request that the middleware is about to answer itself. */
export interface HttpRefusal extends Refusal<string> {
  /** The status and the sentence of Esclusa's own response. */
  status: number;
  message: string;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that only watches may have no `return`.
export type OwnResponse = Response | undefined | void;

/** Where the gateway and the middleware differ. */
export interface Hooks extends AdmissionHooks {
  /** The path that the next handler will act on. */
  path(c: Context): string;
  unmatched: "pass" | "refuse";
  /** Without this, a request is anonymous if `identify` finds no caller. */
  isAnonymous?(c: Context, policy: Policy): boolean;
  /** Names the caller's credential in a log line, without giving it away. */
  fingerprint?(c: Context, policy: Policy): Promise<string | undefined>;
  /** Whether the next handler gives the origin's own bytes, still in their `Content-Encoding`. */
  verbatim: boolean;
  /** Whether other policies may use the same namespace, and so must agree with this one on each limit's name. */
  sharesNamespace?: boolean;
  /** Whether the handler goes on seeing an earlier `esclusa()`, whose cost it may have to set. */
  keepsContext?: boolean;
  onRefusal?(c: Context, refusal: HttpRefusal): OwnResponse | Promise<OwnResponse>;
  onDecision?(state: RequestState, verdict: Verdict | undefined): void;
}

const MAX_LOGGED_PATH = 200;

const UNMATCHED = {
  none: { outcome: "no-route" },
  ambiguous: {
    outcome: "unreadable",
    status: 400,
    cause: "The path is ambiguous: spell it without dot segments, parameters or encoded slashes",
  },
} satisfies Record<string, Verdict>;

/** request → match route → address limits → identify → admit → next handler → settle */
export function pipeline(c: Context, next: Next, policy: Policy, hooks: Hooks): Promise<void> {
  const asked = policy.corsOrigins && !policy.shadow ? preflightMethod(c.req.raw) : null;
  const [method, path] = [asked ?? c.req.method, hooks.path(c)];
  const matchAs = (anonymous: boolean): Match =>
    hooks.unmatched === "pass"
      ? matchInApp(c, policy, method, path, anonymous)
      : matchRoute(policy, method, path, anonymous);
  const match = matchAs(true);
  // A preflight has no credential, whatever the request after it will have, so any route may answer it.
  if (asked !== null || !dependsOnCredential(policy, match)) return begin(c, next, policy, hooks, match, asked);
  const beginAs = (anonymous: boolean, own: Hooks): Promise<void> =>
    begin(c, next, policy, own, anonymous ? match : matchAs(false), null);
  if (hooks.isAnonymous) return beginAs(hooks.isAnonymous(c, policy), hooks);
  return Promise.resolve(hooks.identify(c, policy)).then((identity) =>
    beginAs(identity.outcome === "unauthorized", { ...hooks, identify: () => identity }),
  );
}

/** `asked` is the method that a preflight asks about. */
function begin(
  c: Context,
  next: Next,
  policy: Policy,
  hooks: Hooks,
  match: Match,
  asked: string | null,
): Promise<void> {
  if (match.outcome === "none" && hooks.unmatched === "pass") {
    // An earlier `esclusa()` may have matched the request, and its context must stay.
    if (!c.get("esclusa")) c.set("esclusa", NO_ROUTE);
    return next();
  }
  const connection = connectionOf(c.env);
  if (hooks.sharesNamespace) connection.names.claim(policy);
  const state = new RequestState(connection, policy, c.req.raw, hooks.verbatim);
  const earlier = c.get("esclusa");
  if (earlier instanceof RequestState) {
    state.stack = earlier.stack;
    state.stack.push(state);
  }
  if (!hooks.keepsContext || state.stack.length === 1) c.set("esclusa", state);
  if (asked !== null) return Promise.resolve(send(c, state, respond(c, preflightAnswer(c.req.raw, asked))));
  const routes = match.outcome === "matched" ? match.candidates : [];
  const outlasts = routes.some(({ route }) => route.outlastsClient);
  // An app's handler may still set a cost once the client has left. The gateway would cancel its call to the origin.
  if (!outlasts && (hooks.verbatim || !routes[0]?.route.followed)) return pass(c, next, state, match, hooks);
  // The runtime cancels a request whose client leaves. `waitUntil` lets it go on to release its slot, hold or body.
  if (outlasts) state.onLeave(() => state.startDrain());
  return state.keepAlive(() => pass(c, next, state, match, hooks));
}

async function pass(c: Context, next: Next, state: RequestState, match: Match, hooks: Hooks): Promise<void> {
  try {
    const verdict =
      match.outcome === "matched" ? await admit(c, state, match.candidates, hooks) : UNMATCHED[match.outcome];
    hooks.onDecision?.(state, verdict);
    if (verdict) {
      const refusal = answer(verdict, state.dialect, state.requestId);
      const [, { status }] = refusal;
      const stands = state.refuse(verdict, status, state.policy.shadow ? await cluesOf(c, state, verdict, hooks) : {});
      // A policy in shadow forwards the request, and the origin must not take it for the account's.
      if (verdict.outcome === "unauthorized") state.caller = undefined;
      // Only the address's limits can have admitted the request. They keep it, unless `count_on` leaves this status
      // out.
      if (state.isOpen && state.route)
        await state.report({ uncounted: uncountedLimits(state.route, { status, departed: false }), ended: true });
      if (stands) {
        c.set("esclusa", state);
        const own = hooks.onRefusal && (await askApp(c, state, verdict, hooks));
        return send(c, state, own ?? respond(c, refusal));
      }
    } else if (state.route?.followed) return send(c, state, keepingBody(c, state, await serve(c, next, state, hooks)));
    await next();
    send(c, state, keepingBody(c, state, c.res));
  } catch (error) {
    // The app's error handler has yet to answer, so this is charged as a 500 would be.
    const failed = new Response(null, { status: 500 });
    if (state.priced && !state.answered) await new ResponseTracker(c, state, failed, c.req.raw.signal.aborted).follow();
    else await state.report({ ended: true });
    throw error;
  } finally {
    state.heldBody?.release();
  }
}

/**
 * What an operator needs from a policy in shadow to find the keys and paths that it lacks. The query may hold a key.
 */
async function cluesOf(c: Context, { policy }: RequestState, { outcome }: Verdict, hooks: Hooks): Promise<object> {
  if (outcome !== "unauthorized" && outcome !== "throttled" && outcome !== "no-route") return {};
  const fingerprint = await hooks.fingerprint?.(c, policy);
  return { fingerprint, method: c.req.method, path: hooks.path(c).slice(0, MAX_LOGGED_PATH) };
}

/** The app's own response to a refusal, if it gives one. It gets Esclusa's `Retry-After` unless it has its own. */
async function askApp(c: Context, state: RequestState, verdict: Verdict, hooks: Hooks): Promise<Response | undefined> {
  const { status, reason, sentence, retryAfterMs } = wordingOf(verdict);
  const { requestId, limits } = state;
  const refusal: HttpRefusal = { ok: false, requestId, limits, reason, status, message: sentence };
  if (verdict.outcome === "refused") refusal.by = verdict.by.name;
  if (retryAfterMs !== undefined) refusal.retryAfterMs = retryAfterMs;
  // The refusal has been charged for, so an error in the hook must not charge the request again as a 500.
  state.answered = true;
  const own = await hooks.onRefusal?.(c, refusal);
  // A hook such as `(c, refusal) => seen.push(refusal)` returns something that is no response.
  if (typeof own?.headers?.has !== "function") return undefined;
  if (retryAfterMs === undefined || own.status < 400 || own.headers.has("retry-after")) return own;
  const response = new Response(own.body, own);
  response.headers.set("Retry-After", String(Math.ceil(retryAfterMs / 1000)));
  return response;
}

/** Gets the answer to an admitted request whose cost may still change, and charges by it. */
async function serve(c: Context, next: Next, state: RequestState, hooks: Hooks): Promise<Response> {
  const { signal } = c.req.raw;
  const { shadow } = state.policy;
  if (signal.aborted && !shadow) {
    // The client left while the limiter decided. No work has begun, so this costs what an unreachable origin does.
    const unsent = respond(c, answer({ outcome: "upstream", status: 502 }, state.dialect, state.requestId));
    return new ResponseTracker(c, state, unsent, false).follow();
  }
  if (state.route?.respond && !shadow) {
    const api = apiOf(state.route);
    const own = api ? (hooks.apis[api] as ModelApi).list(state, hooks.path(c)) : credits(state);
    return new ResponseTracker(c, state, respond(c, own), false).follow();
  }

  if (state.priced?.call?.prepare) await state.priced.call.prepare(c, state);
  // A slot outlasts a client that leaves, for as long as the handler or the origin goes on working.
  await next();
  const header = c.res.headers.get("esclusa-cost");
  if (header !== null) {
    const onFault = (cause: string): void => state.log({ event: "error", error: "Esclusa-Cost is wrong", cause });
    state.declared = { ...parseCostHeader(header, onFault), ...state.declared };
  }
  if (!keepsItsCost(state, c.res)) return new ResponseTracker(c, state, c.res, signal.aborted).follow();
  state.answered = true;
  return c.res;
}

/** Most answers are a success at the cost that was admitted, which no object needs to hear of. */
function keepsItsCost({ route, declared }: RequestState, { status }: Response): boolean {
  const { outlastsClient, refundOn } = route as Route;
  return !outlastsClient && status < 300 && !hasStatus(refundOn, status) && Object.keys(declared).length === 0;
}

function credits({ limits }: RequestState): Answer {
  const quotas = limits.filter(isCallersQuota);
  return creditsAnswer(quotas.find(({ unit }) => unit === "credits") ?? (quotas[0] as LimitStatus));
}

/** Builds the response through Hono, so that it keeps the headers that earlier middleware set. */
function respond(c: Context, [body, { status, headers }]: Answer): Response {
  const response = c.newResponse(body, status as StatusCode);
  const own = response.headers;
  for (const name in headers) own.set(name, headers[name] as string);
  return response;
}

function send(c: Context, state: RequestState, response: Response): void {
  let sent = response;
  try {
    setHeaders(sent, c, state);
  } catch {
    // The headers of `fetch` and `Response.redirect` cannot be changed.
    sent = new Response(response.body, response);
    setHeaders(sent, c, state);
  }
  if (c.finalized && c.res === sent) return;
  // Hono copies the headers of a response that is replaced, which would bring back any that were removed.
  c.res = undefined;
  c.res = sent;
}

function setHeaders({ headers, status }: Response, c: Context, state: RequestState): void {
  const { policy, dialect, stack } = state;
  const limits = stack.length > 1 ? stack.flatMap((each) => (each.policy.shadow ? [] : each.limits)) : state.limits;
  if (headers.has("esclusa-cost")) headers.delete("esclusa-cost");
  if (policy.shadow) return;
  headers.set("X-Request-Id", c.get("esclusa").requestId ?? state.requestId);
  setLimitHeaders(headers, status, dialect, limits);
  const plain = plainStatus(status);
  if (isApiDialect(dialect) || (plain === 504 && state.route?.moneyUnits.length)) setRetryAdvice(headers, plain);
  if (state.caller) keepPrivate(headers);
  if (policy.corsOrigins) setCorsHeaders(headers, c.req.raw, policy.corsOrigins);
}

/** A shared cache keeps answers to `Authorization` apart, but knows nothing of other credentials. */
function keepPrivate(headers: Headers): void {
  if (!/(^|,)\s*(public|s-maxage|no-store|private\s*(,|$))/i.test(headers.get("cache-control") ?? ""))
    headers.append("Cache-Control", "private");
}
