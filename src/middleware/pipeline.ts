import { waitUntil } from "cloudflare:workers";
import type { Context, Next } from "hono";
import type { StatusCode } from "hono/utils/http-status";
import { type Answer, answer, creditsAnswer } from "../dialects/answer.ts";
import { setLimitHeaders, setRetryAdvice } from "../dialects/limit-headers.ts";
import type { Verdict } from "../dialects/verdict.ts";
import type { Standing } from "../ledger/decision.ts";
import { parseCostHeader } from "../meter/values.ts";
import { type Match, matchRoute } from "../policy/match.ts";
import { isCallersQuota, type Policy } from "../policy/policy.ts";
import { admit, type Identify } from "./admit.ts";
import { preflightAnswer, preflightMethod, setCorsHeaders } from "./cors.ts";
import { Follower } from "./follow.ts";
import { NO_ROUTE } from "./passage.ts";
import { Visit } from "./visit.ts";

/** Where the gateway and the middleware differ. */
export interface Gate {
  identify: Identify;
  /** The path that the next handler will act on. */
  path(c: Context): string;
  unmatched: "pass" | "refuse";
  /** Whether the next handler gives the origin's own bytes, still in their `Content-Encoding`. */
  verbatim: boolean;
}

const UNMATCHED = {
  none: { outcome: "no-route" },
  ambiguous: {
    outcome: "unreadable",
    status: 400,
    cause: "The path is ambiguous: spell it without dot segments, parameters or encoded slashes",
  },
} satisfies Record<string, Verdict>;

/** request → match route → address limits → identify → admit → next handler → settle */
export function pipeline(c: Context, next: Next, policy: Policy, gate: Gate): Promise<void> {
  const asked = policy.corsOrigins && !policy.shadow ? preflightMethod(c.req.raw) : null;
  const match = matchRoute(policy, asked ?? c.req.method, gate.path(c));
  if (match.outcome === "none" && gate.unmatched === "pass") {
    // Another of these middlewares may have matched it.
    if (!c.get("esclusa")) c.set("esclusa", NO_ROUTE);
    return next();
  }
  const visit = new Visit(c.req.raw, policy, gate.verbatim);
  c.set("esclusa", visit);
  if (asked !== null) return Promise.resolve(send(c, visit, respond(c, preflightAnswer(c.req.raw, asked))));
  const work = pass(c, next, visit, match, gate);
  // A client that leaves would otherwise take the rest of this with it, and leave its slot, hold or body unreleased.
  if (
    match.outcome === "matched" &&
    match.candidates.some(({ route }) => route.followed || !route.fixedCost || route.when)
  )
    waitUntil(work.catch(() => {}));
  return work;
}

async function pass(c: Context, next: Next, visit: Visit, match: Match, gate: Gate): Promise<void> {
  try {
    const verdict =
      match.outcome === "matched" ? await admit(c, visit, match.candidates, gate.identify) : UNMATCHED[match.outcome];
    if (verdict) {
      const refusal = answer(verdict, visit.dialect, visit.requestId);
      const [, { status }] = refusal;
      const { shadow } = visit.policy;
      visit.logVerdict(shadow ? "shadow_refusal" : "refusal", verdict, status);
      // Only the address can have been charged, and it stays so.
      if (visit.charges.length > 0) await visit.report({ uncounted: visit.uncountedOn(status), ended: true });
      if (!shadow) return send(c, visit, respond(c, refusal));
      visit.outcome = "shadow-refused";
    } else if (visit.route?.followed) return send(c, visit, await serve(c, next, visit));
    await next();
    send(c, visit, c.res);
  } catch (error) {
    // The app's error handler has yet to answer, so this is charged as a 500 would be.
    const failed = new Response(null, { status: 500 });
    if (visit.order && !visit.answered) await new Follower(c, visit, failed, c.req.raw.signal.aborted).follow();
    else await visit.report({ ended: true });
    throw error;
  } finally {
    visit.heldBody?.release();
  }
}

/** Gets the answer to an admitted request whose cost may still change, and charges by it. */
async function serve(c: Context, next: Next, visit: Visit): Promise<Response> {
  const { signal } = c.req.raw;
  const { shadow } = visit.policy;
  if (signal.aborted && !shadow) {
    // The client left while the limiter decided. No work has begun, so this costs what an unreachable origin does.
    const unsent = respond(c, answer({ outcome: "upstream", status: 502 }, visit.dialect, visit.requestId));
    return new Follower(c, visit, unsent, false).follow();
  }
  if (visit.route?.respond && !shadow) return new Follower(c, visit, respond(c, credits(visit)), false).follow();

  // A slot outlasts a client that leaves, for as long as the handler or the origin goes on working.
  await next();
  const header = c.res.headers.get("esclusa-cost");
  if (header !== null) {
    const onFault = (cause: string): void => visit.log({ event: "error", error: "Esclusa-Cost is wrong", cause });
    visit.declared = { ...parseCostHeader(header, onFault), ...visit.declared };
  }
  return new Follower(c, visit, c.res, signal.aborted).follow();
}

function credits({ limits }: Visit): Answer {
  const quotas = limits.filter(isCallersQuota);
  return creditsAnswer(quotas.find(({ unit }) => unit === "credits") ?? (quotas[0] as Standing));
}

/** Through Hono, so that the headers of earlier middleware stay. */
function respond(c: Context, [body, { status, headers }]: Answer): Response {
  const response = c.newResponse(body, status as StatusCode);
  const own = response.headers;
  for (const name in headers) own.set(name, headers[name] as string);
  return response;
}

function send(c: Context, visit: Visit, response: Response): void {
  let sent = response;
  try {
    setHeaders(sent, c.req.raw, visit);
  } catch {
    // Those of `fetch` and `Response.redirect` cannot be changed.
    sent = new Response(response.body, response);
    setHeaders(sent, c.req.raw, visit);
  }
  if (c.finalized && c.res === sent) return;
  // Hono copies the headers of a response that is replaced, which would bring back any that were removed.
  c.res = undefined;
  c.res = sent;
}

function setHeaders({ headers, status }: Response, request: Request, visit: Visit): void {
  const { policy, requestId, dialect, limits } = visit;
  if (headers.has("esclusa-cost")) headers.delete("esclusa-cost");
  if (policy.shadow) return;
  headers.set("X-Request-Id", requestId);
  setLimitHeaders(headers, status, dialect, limits);
  if (dialect === "openai" || (status === 504 && visit.route?.moneyUnits.length)) setRetryAdvice(headers, status);
  if (visit.caller) keepPrivate(headers);
  if (policy.corsOrigins) setCorsHeaders(headers, request, policy.corsOrigins);
}

/** A shared cache keeps answers to `Authorization` apart, but knows nothing of other credentials. */
function keepPrivate(headers: Headers): void {
  if (!/(^|,)\s*(public|s-maxage|no-store|private\s*(,|$))/i.test(headers.get("cache-control") ?? ""))
    headers.append("Cache-Control", "private");
}
