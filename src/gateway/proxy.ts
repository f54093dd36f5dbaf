import type { Context } from "hono";
import { readsBody } from "../http/metering/values.ts";
import { CLIENT_LEFT, plainStatus } from "../http/middleware/pricing.ts";
import type { RequestState } from "../http/middleware/request-state.ts";
import { answer } from "../http/responses/answer.ts";
import { isApiDialect } from "../http/responses/api-errors.ts";
import { isFromProxy } from "../identity/address.ts";
import { withoutDotSegments } from "../policy/paths.ts";
import { type Policy, type Route, responseValues } from "../policy/policy.ts";
import { within } from "../runtime/time.ts";
import type { GatewayEnv } from "./env.ts";
import { rewriteOriginUrls } from "./origin-urls.ts";
import { BindingError, type Origin, originOf } from "./origins.ts";
import { hideAccount, maskKey, replaceCredential } from "./provider-account.ts";
import type { TrafficWatch } from "./traffic/watch.ts";
import { withheld } from "./withheld.ts";

const HOP_BY_HOP = [
  "connection",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
];
const FAILURES = { 502: "the origin could not be reached", 504: "the origin did not answer in time" };

/** Passes a request that the middleware let through to the origin. */
export async function proxy(c: Context<{ Bindings: GatewayEnv }>, traffic: TrafficWatch): Promise<Response> {
  const state = c.get("esclusa") as RequestState;
  const { route, policy } = state;
  const { signal } = c.req.raw;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  let heard: ((status?: number) => void) | undefined;
  let drain: ReturnType<typeof setTimeout> | undefined;
  const onLeave = (): void => {
    // The origin may go on with work that it has begun. Only its answer says when that ends, and what it cost.
    if (state.drains) drain = setTimeout(abort, state.startDrain());
    else {
      heard?.();
      abort();
    }
  };
  // The answer to a hold or a release is still wanted when the client has left: it says what to settle.
  if (!route?.hold && !route?.release) signal.addEventListener("abort", onLeave);
  try {
    const origin = originOf(c.env, route);
    const { address, credential } = origin;
    const verdict = credential && withheld(c.req.raw, state);
    if (verdict) return new Response(...answer(verdict, state.dialect, state.requestId));
    const url = withoutDotSegments(c.req.url);
    const publicUrl = publicUrlOf(c.req.raw, url, policy);
    const headers = forwardedHeaders(c.req.raw, state, origin, publicUrl);
    if (credential) replaceCredential(headers, url, credential, policy.identity);
    heard = traffic.followCall(state);
    const call = send(address, url, c.req.raw, headers, stop.signal);
    const answered = await within(route?.originTimeoutMs ?? policy.originTimeoutMs, call);
    heard(answered ? plainStatus(answered.status) : 504);
    if (!answered) {
      state.letGo(call, abort);
      return signal.aborted ? new Response(null, { status: CLIENT_LEFT }) : failure(state, 504);
    }
    if (credential && answered.status === 401) {
      // The body may quote the credential, and the status would tell the client that its own key is wrong.
      answered.body?.cancel().catch(() => {});
      return misconfigured(state, "the origin refused its credential", `401 for ${origin.binding}_CREDENTIAL`);
    }
    if (plainStatus(answered.status) !== answered.status) {
      answered.body?.cancel().catch(() => {});
      return failure(state, plainStatus(answered.status) as 502 | 504, `Cloudflare's ${answered.status}`);
    }
    const { body, status, statusText, webSocket } = answered;
    const response = new Response(credential && body && status >= 400 ? maskKey(body, credential) : body, {
      status,
      statusText,
      headers: answered.headers,
      webSocket,
      encodeBody: "manual",
    });
    // The middleware reads `Esclusa-Cost`, and then removes it.
    strip(response.headers, (name) => name !== "esclusa-cost" && isEsclusaHeader(name), status === 101);
    // A page that had the console's own opener policy could keep a handle on the console's window.
    if (response.headers.get("cross-origin-opener-policy")?.startsWith("noopener-allow-popups"))
      response.headers.set("Cross-Origin-Opener-Policy", "same-origin-allow-popups");
    if (credential) hideAccount(response.headers, credential);
    if (address instanceof URL) rewriteOriginUrls(response.headers, address, publicUrl);
    return response;
  } catch (error) {
    if (error instanceof BindingError) return misconfigured(state, FAILURES[502], error.message);
    // A call that breaks while it is being drained has failed by itself.
    if (signal.aborted && (drain === undefined || stop.signal.aborted))
      return new Response(null, { status: CLIENT_LEFT });
    heard?.(502);
    return failure(state, 502, withoutUrls(String(error)));
  } finally {
    heard?.();
    if (drain !== undefined) clearTimeout(drain);
    signal.removeEventListener("abort", onLeave);
  }
}

function failure(state: RequestState, status: 502 | 504, cause?: string, error = FAILURES[status]): Response {
  state.timedOut = status === 504;
  state.log({ event: "error", error, status, cause });
  return new Response(...answer({ outcome: "upstream", status }, state.dialect, state.requestId));
}

/** A 502 that only the operator can cure. */
function misconfigured(state: RequestState, error: string, cause: string): Response {
  const response = failure(state, 502, cause, error);
  if (isApiDialect(state.dialect)) response.headers.set("x-should-retry", "false");
  return response;
}

/** Where the client sent the request. */
function publicUrlOf(request: Request, url: URL, { trustedProxies }: Policy): URL {
  if (!isFromProxy(request, trustedProxies)) return url;
  // In a list, only the last entry is surely the proxy's own.
  const forwarded = (name: string): string | undefined => request.headers.get(name)?.split(",").at(-1)?.trim();
  const given = forwarded("x-forwarded-proto")?.replace(/^ws/i, "http");
  const scheme = given && /^https?$/i.test(given) ? given : url.protocol.slice(0, -1);
  return URL.parse(`${scheme}://${forwarded("x-forwarded-host") || url.host}`) ?? url;
}

function forwardedHeaders(request: Request, state: RequestState, { secret }: Origin, publicUrl: URL): Headers {
  const headers = new Headers(request.headers);
  strip(headers, isEsclusaHeader, headers.get("upgrade")?.toLowerCase() === "websocket");
  headers.delete("expect");
  headers.set("X-Forwarded-Host", publicUrl.host);
  headers.set("X-Forwarded-Proto", publicUrl.protocol.slice(0, -1));
  headers.set("Esclusa-Request-Id", state.requestId);
  if (state.account !== undefined) headers.set("Esclusa-Account", headerText(state.account));
  if (state.key !== undefined) headers.set("Esclusa-Key", headerText(state.key));
  if (secret) headers.set("Esclusa-Secret", secret);
  // Ask for an uncompressed body. Otherwise a client could choose a coding that cannot be read here, and be charged
  // only the estimate.
  if (state.route && metersBody(state.route)) headers.set("Accept-Encoding", "identity");
  return headers;
}

export function send(
  origin: URL | Fetcher,
  url: URL,
  request: Request,
  headers: Headers,
  signal: AbortSignal,
): Promise<Response> {
  // Left to itself the runtime decodes a response that is read, which fails on a range of a compressed file.
  const init: RequestInit = { headers, redirect: "manual", signal, encodeResponseBody: "manual" };
  if (!(origin instanceof URL)) return origin.fetch(new Request(url, request), init);

  const target = new URL(origin);
  // The path is assigned, since one that starts with two slashes would name another host in `new URL(path, base)`.
  target.pathname = target.pathname.replace(/\/$/, "") + url.pathname;
  target.search = url.search;
  headers.delete("host");
  // Cloudflare's cache would hand one account's answer, and its cost, to another. This is what
  // `cache: "no-store"` sets, without the request headers that would stop an origin from answering 304.
  return fetch(new Request(target, request), { ...init, cf: { cacheTtl: -1, cacheLevel: "bypass" } });
}

/** Some servers read an underscore in a header's name as a hyphen. */
function isEsclusaHeader(name: string): boolean {
  return name.startsWith("esclusa-") || name.startsWith("esclusa_");
}

/**
 * Removes unwanted and hop-by-hop headers. Those that `Connection` lists are kept, or a client could have a header
 * priced and then hidden from the origin.
 */
function strip(headers: Headers, unwanted: (name: string) => boolean, upgrading: boolean): void {
  for (const name of [...headers.keys()]) {
    if (upgrading && (name === "upgrade" || name === "connection")) continue;
    if (unwanted(name) || HOP_BY_HOP.includes(name)) headers.delete(name);
  }
}

function metersBody(route: Route): boolean {
  return route.usage !== undefined || responseValues(route).some(readsBody);
}

/** Percent-encodes what a header cannot carry, so that `decodeURIComponent` gives any id back. */
function headerText(id: string): string {
  return id.replace(/[^ -$&-~]+/g, encodeURIComponent);
}

/** Removes URLs from a message for the log, since a query may hold an API key. */
function withoutUrls(message: string): string {
  return message.replace(/\w+:\/\/\S+/g, "<url>");
}
