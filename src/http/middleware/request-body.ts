import type { Context } from "hono";
import { Throttle } from "../../runtime/throttle.ts";
import { declaredLength, HeldBody, SMALL_BODY_BYTES } from "../metering/held-body.ts";
import { checkCoding, codingOf } from "../metering/inflater.ts";
import { MAX_DEPTH } from "../metering/json-scanner.ts";
import { type BodyNeeds, RequestBody } from "../metering/request-body.ts";
import { tapBody } from "../metering/tap.ts";
import { Unreadable } from "../metering/values.ts";
import type { RequestState } from "./request-state.ts";

/** Ordinary JSON inflates to no more than this many times its size, and that much is free. */
const USUAL_INFLATION = 8;
const TOKEN_BYTES = 64 * 1024;

/**
 * Rations further inflated bytes, to 40 MiB at once and 4 MiB a second. A few compressed KB could otherwise take the
 * CPU of a whole upload.
 */
class InflationThrottle extends Throttle {
  constructor() {
    super({ burst: 640, everyMs: 1000 / 64 });
  }
}

const tooLarge = (maxBody: number): Unreadable => new Unreadable(`The body is larger than ${maxBody} bytes`, 413);

/** Reads a request's body for what prices it. The next handler still gets it as it was sent. */
export async function meterRequestBody(c: Context, state: RequestState, needs: BodyNeeds): Promise<RequestBody> {
  const { maxBody } = state.policy;
  const coding = needs.pointers.length > 0 ? codingOf(c.req.raw.headers) : undefined;
  if (coding !== undefined) checkCoding(coding);
  const chunks = await chunksOf(c, state);
  let paidBytes = USUAL_INFLATION * chunks.reduce((sum, { length }) => sum + length, 0);
  const check = (bytes: number, parts: number): void => {
    if (bytes > maxBody) throw tooLarge(maxBody);
    if (parts > MAX_DEPTH) throw new Unreadable(`The body has more than ${MAX_DEPTH} strings, objects and arrays`, 413);
    for (; paidBytes < bytes; paidBytes += TOKEN_BYTES) {
      if (!state.connection.recent(InflationThrottle).take(state.holder))
        throw new Unreadable("too many bytes are being inflated for this caller", 429);
    }
  };
  const body = new RequestBody(needs, coding, check);
  for (const chunk of chunks) await body.meter.feed(chunk);
  await body.meter.end();
  if (needs.form) {
    const { headers } = c.req.raw;
    if (codingOf(headers) !== undefined) throw new Unreadable("A form cannot be read if it is compressed", 415);
    body.form = await new Response(new Blob([...chunks]), { headers }).formData().catch(() => undefined);
  }
  return body;
}

async function chunksOf(c: Context, state: RequestState): Promise<readonly Uint8Array[]> {
  const request = c.req.raw;
  // Hono keeps a body that an earlier middleware has read.
  if (request.bodyUsed) return [new Uint8Array(await c.req.arrayBuffer())];
  if (!request.body) return [];
  // `new Request` refuses a body for GET and HEAD, so such a request is cloned and not rebuilt.
  const keepsBody = request.method === "GET" || request.method === "HEAD";
  const body = (keepsBody ? request.clone() : request).body as ReadableStream<Uint8Array>;
  const held = new HeldBody(body, declaredLength(request.headers), { ...state.claimTerms, copies: keepsBody ? 2 : 1 });
  state.heldBody = held;
  const outcome = await held.read();
  if (!keepsBody) c.req.raw = new Request(request, { body: held.stream(), duplex: "half" } as RequestInit);
  if (outcome === "whole") return held.chunks;
  if (outcome === "too-large") throw tooLarge(state.policy.maxBody);
  if (outcome === "no-room") throw new Unreadable("too many bytes of bodies are being held", 429);
  throw new Unreadable("The body could not be read to its end");
}

/** A handler may read the request's body while it responds, so an unread body counts against the budget until then. */
export function keepingBody(c: Context, state: RequestState, response: Response): Response {
  const held = state.heldBody;
  if (!held || held.chunks.length === 0 || held.bytes <= SMALL_BODY_BYTES || !response.body) return response;
  state.heldBody = undefined;
  const length = state.verbatim ? declaredLength(response.headers) : undefined;
  const watcher = {
    signal: c.req.raw.signal,
    clock: state.connection.clock,
    onChunk: () => undefined,
    onEnd: async () => held.release(),
  };
  return new Response(tapBody(response.body.getReader(), length, watcher), response);
}
