import type { Context } from "hono";
import { waitUntil } from "#runtime";
import { objectName, type Progress } from "../ledger/commands.ts";
import type { RequestUpdate } from "../limiter/progress.ts";
import { BodyMeter, isEventStream } from "../meter/body.ts";
import { declaredLength, HeldBody, SMALL_BODY_BYTES } from "../meter/held-body.ts";
import { codingOf } from "../meter/inflater.ts";
import { type BodyReader, readAhead } from "../meter/read-ahead.ts";
import { relaySocket } from "../meter/relay.ts";
import { type PricedRequest, readId } from "../meter/request.ts";
import { tapBody, type Watcher } from "../meter/tap.ts";
import { pointersOf, readsBody, type Source, Unreadable } from "../meter/values.ts";
import { actualTerms, type Price } from "../policy/policy.ts";
import type { Value } from "../policy/schema.ts";
import {
  actualCost,
  type Ending,
  holdStaysOpen,
  plainStatus,
  priceByStatus,
  succeeded,
  uncountedLimits,
} from "./pricing.ts";
import type { RequestState } from "./request-state.ts";

/** How long a release waits for a hold whose id is still on its way to the object. */
const RELEASE_WAIT_MS = 60_000;
/** How long a body is read after its client has left. The runtime allows 30 s. */
const DRAIN_MS = 20_000;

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
  #holdId: Value | undefined;
  #release: PricedRequest["release"];
  #body: BodyMeter | undefined;

  constructor(c: Context, state: RequestState, response: Response, clientLeft: boolean) {
    this.#c = c;
    this.#state = state;
    this.#priced = state.priced as PricedRequest;
    this.#response = response;
    // Once the client has left, an error says nothing about the work.
    this.#ending = { status: plainStatus(response.status), departed: clientLeft && response.status >= 499 };
  }

  /** Resolves to the response to send. */
  async follow(): Promise<Response> {
    const [state, response] = [this.#state, this.#response];
    const update = this.#readStatus();
    const releasePrices = this.#release ? (this.#priced.route.release?.prices ?? []) : [];
    const holdValues = [this.#holdId ?? [], actualTerms(releasePrices)].flat().filter(readsBody);
    const values = holdValues.concat(actualTerms(this.#unread).filter(readsBody));
    const hasBody = response.body !== null && this.#c.req.method !== "HEAD" && !this.#isUndecodable;
    const reading = values.length > 0 && (await this.#startReading(values, hasBody, holdValues.length > 0));
    const open = reading || ((hasBody || Boolean(response.webSocket)) && state.hasSlot);
    const mayBeWhole = open && hasBody && !isEventStream(response.headers) && !this.#c.req.raw.signal.aborted;
    const ahead = mayBeWhole ? await readAhead(this.#response.body as ReadableStream) : undefined;
    if (ahead instanceof Uint8Array) {
      if (reading) await this.#body?.feed(ahead);
      await this.#conclude(true, { ...update, ended: true });
      return new Response(ahead, this.#response);
    }

    if (!reading) await this.#conclude(true, { ...update, ended: !open });
    else if (holdValues.length > 0) await state.report(update);
    else await Promise.all([state.report({ ...update, hold: this.#namedHold() ?? update.hold }), this.#sendRelease()]);
    return open ? this.#tap(reading, ahead) : this.#response;
  }

  /** Returns the update that follows from the status alone, and notes which values must still be read from the response. */
  #readStatus(): RequestUpdate {
    const [state, ending] = [this.#state, this.#ending];
    const { route, release } = this.#priced;
    const { cost, unread } = priceByStatus(route, ending);
    const hold = route.hold && { open: holdStaysOpen(route, ending) };
    state.answered = true;
    this.#unread = unread.filter(({ unit }) => state.declared[unit] === undefined);
    if (succeeded(ending)) [this.#holdId, this.#release] = [hold?.open ? route.hold?.id : undefined, release];
    return {
      cost: { ...cost, ...state.declared },
      hold,
      uncounted: uncountedLimits(route, ending),
    };
  }

  /** Tells whether the body must be read as it passes. A hold's values are read ahead, unless that would delay events. */
  async #startReading(values: Value[], hasBody: boolean, forHold: boolean): Promise<boolean> {
    const [state, response] = [this.#state, this.#response];
    const eventStream = isEventStream(response.headers);
    const coding = state.verbatim ? codingOf(response.headers) : undefined;
    this.#body = new BodyMeter({ pointers: pointersOf(values), coding, eventStream });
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
    const over = Promise.withResolvers<void>();
    // This keeps the request alive, so that the end of the body is reported even if the client has left.
    waitUntil(over.promise);
    const watcher: Watcher = {
      signal: this.#c.req.raw.signal,
      clock: state.connection.clock,
      silenceMs: state.hasSlot ? this.#priced.route.originTimeoutMs : undefined,
      // A hold's id or a release's cost may be at the end of the body, so reading goes on without the client.
      drainMs: reading && (this.#holdId || this.#release) ? DRAIN_MS : 0,
      onChunk: (chunk) => (reading ? this.#body?.feed(chunk) : undefined),
      onEnd: (whole) =>
        (reading ? this.#conclude(whole, { ended: true }) : state.report({ ended: true })).finally(over.resolve),
    };
    if (response.webSocket) {
      const abort = (): void => (this.#c.executionCtx as ExecutionContext).abort("A WebSocket was not being read");
      const webSocket = relaySocket(response.webSocket, watcher, { ...state.claimTerms, abort });
      return new Response(null, { status: 101, headers: response.headers, webSocket });
    }
    const reader = ahead ?? (response.body as ReadableStream).getReader();
    const tapped = new Response(tapBody(reader, this.#length, watcher), response);
    if (state.verbatim) return tapped;
    tapped.headers.delete("content-length");
    // The runtime has decoded this stream. With the header kept it would compress it again, which delays events.
    if (isEventStream(tapped.headers) && /^(gzip|br)$/.test(tapped.headers.get("content-encoding") ?? "")) {
      tapped.headers.delete("content-encoding");
    }
    return tapped;
  }

  /** Reports the actual cost and the hold, and sends the release. `whole` is false if the body was cut short. */
  async #conclude(whole: boolean, update: RequestUpdate): Promise<void> {
    const state = this.#state;
    if (whole) await this.#body?.end();
    const cut = !(whole || this.#body?.saidDone);
    const actual = actualCost(this.#unread, this.#source, this.#onFault, cut ? this.#priced.cost : undefined);
    await Promise.all([
      state.report({
        ...update,
        cost: { ...update.cost, ...actual, ...state.declared },
        hold: this.#namedHold() ?? update.hold,
      }),
      this.#sendRelease(!cut),
    ]);
  }

  /** Reads the hold's id from the response. Only the first call gives it, so that it is reported once. */
  #namedHold(): Progress["hold"] {
    const value = this.#holdId;
    this.#holdId = undefined;
    try {
      return value && { open: true, id: readId(value, this.#source) };
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.#onFault(error.message);
      return undefined;
    }
  }

  async #sendRelease(whole = true): Promise<void> {
    const release = this.#release;
    this.#release = undefined;
    if (!release) return;
    const { account, policy, connection } = this.#state;
    const actual = whole ? actualCost(this.#priced.route.release?.prices ?? [], this.#source, this.#onFault) : {};
    const cost = { ...release.cost, ...actual };
    await connection.client.sendWithRetry(
      objectName("account", account),
      { op: "settle", target: release.target, cost, waitMs: RELEASE_WAIT_MS, release: true },
      policy.limiterTimeoutMs,
    );
  }

  readonly #source: Source = ({ header, json }) => {
    if (header !== undefined) return this.#response.headers.get(header);
    if (json !== undefined) return this.#body?.json(json);
    return this.#isUndecodable ? declaredLength(this.#response.headers) : this.#body?.bytes;
  };

  readonly #onFault = (cause: string): void => {
    this.#state.log({ event: "error", error: "a value could not be read from the response", cause });
  };
}
