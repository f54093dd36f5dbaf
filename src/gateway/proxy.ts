import type { Context } from "hono";
import { answer } from "../dialects/answer.ts";
import { readsBody } from "../meter/values.ts";
import type { Visit } from "../middleware/visit.ts";
import { withoutDotSegments } from "../policy/paths.ts";
import { actualTerms, type Route } from "../policy/policy.ts";
import type { GatewayEnv } from "./env.ts";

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
/** No client sees it. It tells the middleware that the origin never got to answer. */
const CLIENT_LEFT = 499;

/** Passes a request that the middleware let through to the origin. */
export async function proxy(c: Context<{ Bindings: GatewayEnv }>): Promise<Response> {
  const visit = c.get("esclusa") as Visit;
  const { route, policy } = visit;
  const { signal } = c.req.raw;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, route?.originTimeoutMs ?? policy.originTimeoutMs);
  // The answer to a hold or a release is still wanted when the client has left: it says what to settle.
  if (!route?.hold && !route?.release) signal.addEventListener("abort", abort);
  try {
    const answered = await send(c, visit, stop.signal);
    const response = new Response(answered.body, answered);
    // The middleware reads `Esclusa-Cost`, and then removes it.
    strip(response.headers, (name) => name !== "esclusa-cost" && isOurs(name), answered.status === 101);
    return response;
  } catch (error) {
    if (signal.aborted) return new Response(null, { status: CLIENT_LEFT });
    const status = stop.signal.aborted ? 504 : 502;
    visit.log({
      event: "error",
      error: status === 504 ? "the origin did not answer in time" : "the origin could not be reached",
      status,
      cause: status === 502 ? withoutUrls(String(error)) : undefined,
    });
    return new Response(...answer({ outcome: "upstream", status }, visit.dialect, visit.requestId));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

function send(c: Context<{ Bindings: GatewayEnv }>, visit: Visit, signal: AbortSignal): Promise<Response> {
  const { ORIGIN, ORIGIN_SECRET } = c.env;
  const url = withoutDotSegments(c.req.url);
  const headers = new Headers(c.req.raw.headers);
  strip(headers, isOurs, headers.get("upgrade")?.toLowerCase() === "websocket");
  headers.delete("expect");
  headers.set("X-Forwarded-Host", url.host);
  headers.set("X-Forwarded-Proto", url.protocol.slice(0, -1));
  headers.set("Esclusa-Request-Id", visit.requestId);
  if (visit.account !== undefined) headers.set("Esclusa-Account", headerText(visit.account));
  if (visit.key !== undefined) headers.set("Esclusa-Key", headerText(visit.key));
  if (ORIGIN_SECRET) headers.set("Esclusa-Secret", ORIGIN_SECRET);
  // Or a client could ask for a coding that cannot be read here, and be charged only the estimate.
  if (visit.route && metersBody(visit.route)) headers.set("Accept-Encoding", "identity");
  const init: RequestInit = { headers, redirect: "manual", signal };
  if (typeof ORIGIN === "object") return ORIGIN.fetch(new Request(url, c.req.raw), init);

  const target = URL.parse(ORIGIN ?? "");
  if (!target || !/^https?:$/.test(target.protocol))
    throw new Error("ORIGIN is not set to an http or https URL, or to a service binding");
  // Assigned, since a path that starts with two slashes would name another host in `new URL(path, base)`.
  target.pathname = target.pathname.replace(/\/$/, "") + url.pathname;
  target.search = url.search;
  headers.delete("host");
  // Cloudflare's cache would hand one account's answer, and its cost, to another. This is what
  // `cache: "no-store"` sets, without the request headers that would stop an origin from answering 304.
  return fetch(new Request(target, c.req.raw), { ...init, cf: { cacheTtl: -1 } });
}

/** Some servers read an underscore in a header's name as a hyphen. */
function isOurs(name: string): boolean {
  return name.startsWith("esclusa-") || name.startsWith("esclusa_");
}

/** Headers that `Connection` merely names stay: a client could have one priced, and then dropped. */
function strip(headers: Headers, unwanted: (name: string) => boolean, upgrading: boolean): void {
  for (const name of [...headers.keys()]) {
    if (upgrading && (name === "upgrade" || name === "connection")) continue;
    if (unwanted(name) || HOP_BY_HOP.includes(name)) headers.delete(name);
  }
}

function metersBody({ prices, hold, release }: Route): boolean {
  return [hold?.id ?? [], actualTerms(prices.concat(release?.prices ?? []))].flat().some(readsBody);
}

/** Percent-encodes what a header cannot carry, so that `decodeURIComponent` gives any id back. */
function headerText(id: string): string {
  return id.replace(/[^ -$&-~]+/g, encodeURIComponent);
}

/** A URL may hold a key. */
function withoutUrls(message: string): string {
  return message.replace(/\w+:\/\/\S+/g, "<url>");
}
