import { Claim, type ClaimTerms } from "./budget.ts";
import { type Watcher, watch } from "./tap.ts";

const POLL_MS = 250;
const CLAIM_TTL_MS = 10_000;
/** How long a socket that was cut has to take its close frame. */
const GRACE_MS = 100;
/** What the runtime keeps for a queued message, besides its data. */
const MESSAGE_BYTES = 400;
const TRY_AGAIN_LATER = 1013;

export interface RelayTerms extends Omit<ClaimTerms, "ttlMs"> {
  /** Ends the request, and its connections with it. Nothing else frees what a socket has yet to send. */
  abort(): void;
}

/**
 * A socket that relays `origin`, so that its closing can be seen. A Worker cannot stop reading from a
 * socket, so what the other side has not yet taken counts against the budget, and past it both are cut.
 */
export function relaySocket(origin: WebSocket, watcher: Watcher, terms: RelayTerms): WebSocket {
  const { 0: client, 1: clientSide } = new WebSocketPair();
  const overflow = Promise.withResolvers<void>();
  const claim = new Claim({ ...terms, ttlMs: CLAIM_TTL_MS }, () => {
    relaying = false;
    overflow.resolve();
  });
  let relaying = true;
  let closing: Promise<void> | undefined;
  let polling = false;

  const backlogs = [new Backlog(clientSide), new Backlog(origin)] as const;
  const unsent = (): number => backlogs[0].bytes() + backlogs[1].bytes();
  const shrinkClaim = (): void => {
    for (const backlog of backlogs) backlog.forgetEmpty();
    claim.resize(Math.min(claim.bytes, unsent()));
    polling = claim.bytes > 0;
    if (polling) setTimeout(shrinkClaim, POLL_MS);
  };
  const relay = (to: Backlog, data: string | ArrayBuffer): void => {
    if (!relaying) return;
    relaying = claim.resize(unsent() + MESSAGE_BYTES + (typeof data === "string" ? data.length : data.byteLength));
    if (relaying) to.send(data);
    else overflow.resolve();
    if (!polling) setTimeout(shrinkClaim, POLL_MS);
    polling = true;
  };
  const close = (code: number, reason: string): Promise<void> => {
    relaying = false;
    watching.stop();
    closing ??= watcher.onEnd("whole").then(() => {
      for (const socket of [origin, clientSide]) closeSocket(socket, code, reason);
    });
    return closing;
  };
  void overflow.promise.then(async () => {
    await close(TRY_AGAIN_LATER, "Messages were sent faster than they were read");
    setTimeout(() => {
      claim.release();
      if (unsent() > 0) terms.abort();
    }, GRACE_MS);
  });

  const watching = watch(watcher, ({ message }) => void close(1001, message));
  for (const [from, to] of [
    [origin, backlogs[0]],
    [clientSide, backlogs[1]],
  ] as const) {
    from.binaryType = "arraybuffer";
    // The socket may stay half open, so that a client's close frame is answered only once its slot is free.
    from.accept({ allowHalfOpen: true });
    from.addEventListener("message", ({ data }) => {
      watching.heard();
      relay(to, data);
    });
    from.addEventListener("close", ({ code, reason }) => void close(code, reason));
    from.addEventListener("error", () => void close(1011, "The connection broke"));
  }
  // When the client's connection breaks, the request and its timers end, so the claim is released here and not by
  // the next poll.
  clientSide.addEventListener("close", ({ code }) => code === 1006 && claim.release());
  clientSide.addEventListener("error", () => claim.release());
  watcher.signal.addEventListener("abort", () => claim.release());
  return client;
}

/** The messages that a socket has yet to send. `bufferedAmount` tells of their data, but not of their number. */
class Backlog {
  readonly #socket: WebSocket;
  #sentBytes = 0;
  /** For each queued message, how many bytes must have left the socket before that message surely has. */
  readonly #ends: number[] = [];

  constructor(socket: WebSocket) {
    this.#socket = socket;
  }

  send(data: string | ArrayBuffer): void {
    const before = this.#socket.bufferedAmount;
    this.#socket.send(data);
    const bytes = this.#socket.bufferedAmount - before;
    this.#ends.push(this.#sentBytes + Math.max(1, bytes));
    this.#sentBytes += bytes;
  }

  bytes(): number {
    const buffered = this.#socket.bufferedAmount;
    while ((this.#ends[0] ?? Infinity) <= this.#sentBytes - buffered) this.#ends.shift();
    return buffered + this.#ends.length * MESSAGE_BYTES;
  }

  /**
   * `bufferedAmount` cannot show that an empty message has left, so each poll of an empty buffer assumes that a few
   * have.
   */
  forgetEmpty(): void {
    if (this.#socket.bufferedAmount === 0) this.#ends.splice(0, 4);
  }
}

function closeSocket(socket: WebSocket, code: number, reason: string): void {
  try {
    // The protocol forbids sending 1005 (no code) and 1006 (broken connection) in a close frame.
    if (code === 1005) socket.close();
    else socket.close(code === 1006 ? 1011 : code, reason);
  } catch {
    // That side is gone already.
  }
}
