import { waitUntil } from "cloudflare:workers";
import type { Context } from "hono";
import { objectName, type Progress } from "../ledger/commands.ts";
import { limiterOf } from "../limiter/bindings.ts";
import type { News } from "../limiter/charge.ts";
import { BodyMeter, isEventStream } from "../meter/body.ts";
import { type Order, readId } from "../meter/request.ts";
import { tapBody, tapSocket, type Watcher } from "../meter/tap.ts";
import { readsBody, type Source, Unreadable } from "../meter/values.ts";
import { actualTerms, type Price } from "../policy/policy.ts";
import type { Value } from "../policy/schema.ts";
import { actualCost, type Ending, holdStaysOpen, priceByStatus, succeeded } from "./pricing.ts";
import type { Visit } from "./visit.ts";

/** How long a release waits for a hold whose id is still on its way to the object. */
const RELEASE_WAIT_MS = 60_000;

/**
 * Follows an admitted request from the origin's answer to the end of its body. Refunds and holds are
 * stored before the headers leave; slots and costs in the body, before the body ends.
 */
export class Follower {
  readonly #c: Context;
  readonly #visit: Visit;
  readonly #order: Order;
  readonly #response: Response;
  readonly #ending: Ending;
  #unread: Price[] = [];
  #holdId: Value | undefined;
  #release: Order["release"];
  #body: BodyMeter | undefined;

  constructor(c: Context, visit: Visit, response: Response, clientLeft: boolean) {
    this.#c = c;
    this.#visit = visit;
    this.#order = visit.order as Order;
    this.#response = response;
    // Once the client has left, an error says nothing about the work.
    this.#ending = { status: response.status, departed: clientLeft && response.status >= 499 };
  }

  /** Resolves to the response to send. */
  async follow(): Promise<Response> {
    const [visit, response] = [this.#visit, this.#response];
    const news = this.#readStatus();
    const releasePrices = this.#release ? (this.#order.route.release?.prices ?? []) : [];
    const holdValues = [this.#holdId ?? [], actualTerms(releasePrices)].flat().filter(readsBody);
    const values = holdValues.concat(actualTerms(this.#unread).filter(readsBody));
    const hasBody = response.body !== null && this.#c.req.method !== "HEAD";
    const reading = values.length > 0 && (await this.#startReading(values, hasBody, holdValues.length > 0));
    const open = reading || ((hasBody || Boolean(response.webSocket)) && visit.hasSlot);

    if (!reading) await this.#conclude(true, { ...news, ended: !open });
    else if (holdValues.length > 0) await visit.report(news);
    else await Promise.all([visit.report({ ...news, hold: this.#namedHold() ?? news.hold }), this.#sendRelease()]);
    return open ? this.#tap(reading) : response;
  }

  /** What the status alone settles. It notes what is left to read from the response. */
  #readStatus(): News {
    const [visit, ending] = [this.#visit, this.#ending];
    const { route, release } = this.#order;
    const { cost, unread } = priceByStatus(route, ending);
    const hold = route.hold && { open: holdStaysOpen(route, ending) };
    visit.answered = true;
    this.#unread = unread.filter(({ unit }) => visit.declared[unit] === undefined);
    if (succeeded(ending)) [this.#holdId, this.#release] = [hold?.open ? route.hold?.id : undefined, release];
    return {
      cost: { ...cost, ...visit.declared },
      hold,
      uncounted: ending.departed ? [] : visit.uncountedOn(ending.status),
    };
  }

  /** Tells whether the body must be read as it passes. A hold's values are read ahead, unless that would delay events. */
  async #startReading(values: Value[], hasBody: boolean, forHold: boolean): Promise<boolean> {
    const streaming = isEventStream(this.#response.headers);
    const meter = (): BodyMeter => new BodyMeter(values, this.#visit.policy.maxBody, streaming);
    this.#body = meter();
    if (!hasBody || !forHold || streaming) return hasBody;
    const copy = this.#response.clone().body as ReadableStream;
    if (await this.#body.readAhead(copy, this.#order.route.originTimeoutMs)) return false;
    this.#body = meter();
    return true;
  }

  #tap(reading: boolean): Response {
    const [visit, response] = [this.#visit, this.#response];
    const over = Promise.withResolvers<void>();
    // So that the end is still reported when the client has left.
    waitUntil(over.promise);
    const watcher: Watcher = {
      signal: this.#c.req.raw.signal,
      silenceMs: visit.hasSlot ? this.#order.route.originTimeoutMs : undefined,
      onChunk: (chunk) => reading && this.#body?.feed(chunk),
      onEnd: (whole) =>
        (reading ? this.#conclude(whole, { ended: true }) : visit.report({ ended: true })).finally(over.resolve),
    };
    if (response.webSocket) {
      return new Response(null, {
        status: 101,
        headers: response.headers,
        webSocket: tapSocket(response.webSocket, watcher),
      });
    }
    const tapped = new Response(tapBody(response.body as ReadableStream, watcher), response);
    tapped.headers.delete("content-length");
    // The runtime has decoded these, and encoding them again would hold events back.
    if (isEventStream(tapped.headers) && /^(gzip|br)$/.test(tapped.headers.get("content-encoding") ?? "")) {
      tapped.headers.delete("content-encoding");
    }
    return tapped;
  }

  /** Reports all that the response had to say. */
  async #conclude(whole: boolean, news: News): Promise<void> {
    const visit = this.#visit;
    if (whole) this.#body?.end();
    const overflowed = this.#body?.overflowed === true;
    if (overflowed) this.#onFault(`The body is larger than ${visit.policy.maxBody} bytes`);
    const cut = overflowed || !(whole || this.#body?.saidDone);
    const actual = actualCost(this.#unread, this.#source, this.#onFault, cut ? this.#order.cost : undefined);
    await Promise.all([
      visit.report({
        ...news,
        cost: { ...news.cost, ...actual, ...visit.declared },
        hold: this.#namedHold() ?? news.hold,
      }),
      this.#sendRelease(!cut),
    ]);
  }

  /** The open hold under its id, the first time that this is asked. */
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
    const { account, policy } = this.#visit;
    const actual = whole ? actualCost(this.#order.route.release?.prices ?? [], this.#source, this.#onFault) : {};
    const cost = { ...release.cost, ...actual };
    await limiterOf(this.#c.env).tell(
      objectName("account", account),
      { op: "settle", target: release.target, cost, waitMs: RELEASE_WAIT_MS, release: true },
      policy.limiterTimeoutMs,
    );
  }

  readonly #source: Source = ({ header, json }) => {
    if (header !== undefined) return this.#response.headers.get(header);
    return json === undefined ? this.#body?.bytes : this.#body?.json(json);
  };

  readonly #onFault = (cause: string): void => {
    this.#visit.log({ event: "error", error: "a value could not be read from the response", cause });
  };
}
