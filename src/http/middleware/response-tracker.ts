import type { Context } from "hono";
import { waitUntil } from "#runtime";
import type { RequestUpdate } from "../../edge/progress.ts";
import { actualTerms, type Price } from "../../policy/policy.ts";
import type { Value } from "../../policy/schema.ts";
import { declaredLength, HeldBody, SMALL_BODY_BYTES } from "../metering/held-body.ts";
import { codingOf } from "../metering/inflater.ts";
import { type BodyReader, readAhead } from "../metering/read-ahead.ts";
import { relaySocket } from "../metering/relay.ts";
import type { PricedRequest } from "../metering/request.ts";
import { isEventStream, ResponseBody } from "../metering/response-body.ts";
import { type BodyEnd, tapBody, type Watcher } from "../metering/tap.ts";
import { pointersOf, readsBody, type Source } from "../metering/values.ts";
import {
  CLIENT_LEFT,
  type Ending,
  holdStaysOpen,
  keptEstimates,
  plainStatus,
  priceByStatus,
  uncountedLimits,
} from "./pricing.ts";
import type { RequestState } from "./request-state.ts";
import { isCut, type Outcome, responseCost } from "./response-cost.ts";
import { ResponseHolds } from "./response-holds.ts";

/** An answer that names a hold is still read for this long, however late after its client it came. */
const LEAST_HOLD_DRAIN_MS = 1000;

/**
 * Follows an admitted request from the origin's answer to the end of its body. Refunds and holds are
 * stored before the headers leave; slots and costs in the body, before the body ends.
 */
export class ResponseTracker {
  readonly #c: Context;
  readonly #state: RequestState;
  readonly #priced: PricedRequest;
  #response: Response;
  readonly #ending: Ending;
  #unread: Price[] = [];
  readonly #holds: ResponseHolds;
  #body: ResponseBody | undefined;

  constructor(c: Context, state: RequestState, response: Response, clientLeft: boolean) {
    this.#c = c;
    this.#state = state;
    this.#priced = state.priced as PricedRequest;
    this.#response = response;
    // Once the client has left, an error says nothing about the work, unless the gateway has waited for the origin's
    // own answer.
    const isOriginsOwn = state.verbatim && state.drains && !this.#priced.route.hold && response.status !== CLIENT_LEFT;
    this.#ending = {
      status: plainStatus(response.status),
      departed: clientLeft && response.status >= CLIENT_LEFT && !isOriginsOwn,
    };
    this.#holds = new ResponseHolds(state, this.#ending, this.#source, this.#onFault);
  }

  /** Resolves to the response to send. */
  async follow(): Promise<Response> {
    const [state, response] = [this.#state, this.#response];
    const update = this.#readStatus();
    const { call } = this.#priced;
    const forHold = this.#holds.values.filter(readsBody);
    const values = forHold.concat(actualTerms(this.#unread).filter(readsBody));
    const hasBody = response.body !== null && this.#c.req.method !== "HEAD" && !this.#isUndecodable;
    const reading =
      (values.length > 0 || call !== undefined) && (await this.#startReading(values, hasBody, forHold.length > 0));
    const open = reading || ((hasBody || Boolean(response.webSocket)) && state.hasSlot);
    const mayBeWhole = open && hasBody && !isEventStream(response.headers) && !this.#c.req.raw.signal.aborted;
    const ahead = mayBeWhole ? await readAhead(this.#response.body as ReadableStream) : undefined;
    if (ahead instanceof Uint8Array) {
      if (reading) await this.#body?.feed(ahead);
      await this.#conclude("whole", { ...update, ended: true });
      state.stopListening();
      return new Response(ahead, this.#response);
    }

    if (!reading) await this.#conclude("whole", { ...update, ended: !open });
    else if (forHold.length > 0 || call) await state.report(update);
    else {
      const held = this.#holds.takeUpdate(update.cost);
      // A cost here means that no work was begun, so the body has no price to give.
      if (held.cost) this.#unread = [];
      await Promise.all([state.report({ ...update, ...held }), this.#holds.sendRelease()]);
    }
    return open ? this.#tap(reading, ahead) : this.#response;
  }

  /**
   * Returns the update that follows from the status alone, and notes which values must still be read from the response.
   */
  #readStatus(): RequestUpdate {
    const [state, ending] = [this.#state, this.#ending];
    const { route } = this.#priced;
    const { cost, unread } = priceByStatus(route, ending);
    const hold = route.hold && { open: holdStaysOpen(route, ending) };
    state.answered = true;
    this.#unread = unread.filter(({ unit }) => state.declared[unit] === undefined);
    return {
      cost: { ...cost, ...state.declared },
      hold,
      uncounted: uncountedLimits(route, ending),
    };
  }

  /**
   * Tells whether the body must be read as it passes. A hold's values are read ahead, unless that would delay events.
   */
  async #startReading(values: Value[], hasBody: boolean, forHold: boolean): Promise<boolean> {
    const [state, response] = [this.#state, this.#response];
    const eventStream = isEventStream(response.headers);
    const coding = state.verbatim ? codingOf(response.headers) : undefined;
    const reader = this.#priced.call?.reader;
    this.#body = new ResponseBody({ pointers: pointersOf(values), coding, eventStream, reader });
    if (!hasBody || !forHold || eventStream) return hasBody;
    const held = new HeldBody(response.body as ReadableStream, this.#length, state.claimTerms);
    const whole = (await held.read()) === "whole";
    for (const chunk of whole ? held.chunks : []) await this.#body.feed(chunk);
    const { signal } = this.#c.req.raw;
    if (signal.aborted || held.bytes <= SMALL_BODY_BYTES) held.release();
    else signal.addEventListener("abort", () => held.release());
    this.#response = new Response(held.stream(), response);
    return !whole;
  }

  /** The runtime would decode this range of a compressed file as it is read, and fail. So it passes unread. */
  get #isUndecodable(): boolean {
    const { status, headers } = this.#response;
    return !this.#state.verbatim && status === 206 && codingOf(headers) !== undefined;
  }

  /** An app's own `Content-Length` may be that of a body which the runtime has since decoded. */
  get #length(): number | undefined {
    return this.#state.verbatim ? declaredLength(this.#response.headers) : undefined;
  }

  #tap(reading: boolean, ahead: BodyReader | undefined): Response {
    const [state, response] = [this.#state, this.#response];
    const filter = reading ? this.#body?.filter : undefined;
    const over = Promise.withResolvers<void>();
    // This keeps the request alive, so that the end of the body is reported even if the client has left.
    waitUntil(over.promise);
    const watcher: Watcher = {
      signal: this.#c.req.raw.signal,
      clock: state.connection.clock,
      silenceMs: state.hasSlot ? this.#priced.route.originTimeoutMs : undefined,
      onSilence: () => (state.timedOut = true),
      // A cost or a hold's id may be at the end of the body, so reading goes on without the client.
      drainMs: () => {
        if (!reading || !this.#priced.route.readsOn || this.#body?.saidDone) return 0;
        return Math.max(state.startDrain(), this.#holds.isPending ? LEAST_HOLD_DRAIN_MS : 0);
      },
      filter,
      gathers: reading && isEventStream(response.headers),
      onChunk: (chunk) => (reading ? this.#body?.feed(chunk) : undefined),
      onEnd: (end) =>
        (reading ? this.#conclude(end, { ended: true }) : state.report({ ended: true })).finally(over.resolve),
    };
    if (response.webSocket) {
      const abort = (): void => (this.#c.executionCtx as ExecutionContext).abort("A WebSocket was not being read");
      const webSocket = relaySocket(response.webSocket, watcher, { ...state.claimTerms, abort });
      return new Response(null, { status: 101, headers: response.headers, webSocket });
    }
    const reader = ahead ?? (response.body as ReadableStream).getReader();
    const tapped = new Response(tapBody(reader, filter ? undefined : this.#length, watcher), response);
    if (state.verbatim && !filter) return tapped;
    tapped.headers.delete("content-length");
    // The runtime has decoded this stream. With the header kept it would compress it again, which delays events.
    if (isEventStream(tapped.headers) && /^(gzip|br)$/.test(tapped.headers.get("content-encoding") ?? "")) {
      tapped.headers.delete("content-encoding");
    }
    return tapped;
  }

  /** Reports the actual cost and the hold, and sends the release. */
  async #conclude(end: BodyEnd, update: RequestUpdate): Promise<void> {
    const [state, ending, body] = [this.#state, this.#ending, this.#body];
    const { route, call } = this.#priced;
    if (route.costIsKnown) return state.report({ ...update, cost: { ...update.cost, ...state.declared } });
    if (end === "whole") await body?.end();
    const outcome: Outcome = {
      ending,
      end,
      body,
      isEventStream: isEventStream(this.#response.headers),
      source: this.#source,
      onFault: this.#onFault,
    };
    const actual = responseCost(this.#priced.cost, this.#unread, outcome);
    const bill = call && (await call.conclude(state, outcome));
    const cost = { ...update.cost, ...actual.cost, ...bill?.cost, ...state.declared };
    // A model's bill ends the hold. Only a background response that has reported no usage keeps it, and its estimate.
    const isPending = call && !bill;
    const held = bill ? this.#holds.close() : this.#holds.takeUpdate(cost, isCut(outcome));
    const learnt = {
      ...update,
      cost: isPending ? { ...update.cost, ...state.declared } : cost,
      use: bill?.use,
      ...held,
    };
    const staysHeld = route.hold && (learnt.hold?.open ?? holdStaysOpen(route, ending));
    const guessed = [...actual.guessed, ...(bill?.guessed ?? []), ...keptEstimates(route, ending)];
    const estimated = state.noteGuess(cost, staysHeld || held.cost ? [] : guessed);
    await Promise.all([state.report({ ...learnt, estimated }), this.#holds.sendRelease(!isCut(outcome))]);
  }

  readonly #source: Source = ({ header, json }) => {
    if (header !== undefined) return this.#response.headers.get(header);
    if (json !== undefined) return this.#body?.json([json].flat());
    return this.#isUndecodable ? declaredLength(this.#response.headers) : this.#body?.bytes;
  };

  readonly #onFault = (cause: string): void => {
    this.#state.log({ event: "error", error: "a value could not be read from the response", cause });
  };
}
