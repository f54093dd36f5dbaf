import { isRate } from "../core/limits/kinds.ts";
import type { LimitStatus } from "../core/limits/status.ts";
import { type Decision, type Refused, unavailable } from "../core/protocol/decision.ts";
import type { Connection } from "./connection.ts";
import { SOON_MS } from "./refusal.ts";

const MAX_WAITERS = 5000;
const MAX_WAITERS_PER_CALLER = 1000;
const FIRST_POLL_MS = 25;
/**
 * The runtime drops a cancelled request's timers and runs none of its `finally` blocks. So each waiter
 * wakes this often to show that it is alive, and the others pass over one that has stopped.
 */
const HEARTBEAT_MS = 500;

/** A call's place at one limit. Calls that draw on the same counter have the same `queue`. */
export interface Place {
  limit: string;
  queue: string;
  amount: number;
}

/** A call that would rather wait than be refused. */
export interface WaitingCall {
  /** Whose share of the room it uses. */
  object: string;
  places: Place[];
  waitMs: number;
  signal: AbortSignal | undefined;
  /** The longest that `attempt` or `peek` can take. */
  attemptMs: number;
  /** Tries to be admitted. A refusal must cost nothing. */
  attempt(): Promise<Decision>;
  /** Asks how the limits stand, and spends nothing. */
  peek(): Promise<Decision>;
}

/** The limit that has no room, and the earliest time at which it could have some. */
interface Shortage {
  by: LimitStatus;
  until: number;
}

interface Waiter {
  call: WaitingCall;
  arrival: number;
  deadline: number;
  /** After this, its request is taken to have been cancelled. */
  aliveUntil: number;
  /** It asks the object no sooner than this. */
  tryAt: number;
  pollMs: number;
  /** The one queue in which it holds up later calls, so that waiting for one limit blocks no other. */
  waitsIn?: string;
  /** Why it waits. Absent while it is only behind a call whose first answer has yet to come. */
  shortage?: Shortage;
  /** The latest answer that it had itself. */
  seen?: Decision;
  wake(): void;
}

const rooms = new WeakMap<Connection, WaitingRoom>();

/**
 * Lets the calls that wait for a limit have it in their order of arrival. Only the first in a queue asks
 * the object again. Each waiter sleeps on its own timer and makes its own calls, since the runtime does
 * not let one request use another's.
 */
export class WaitingRoom {
  readonly #connection: Connection;
  readonly #waiters = new Set<Waiter>();
  readonly #queues = new Map<string, Set<Waiter>>();
  readonly #countByCaller = new Map<string, number>();
  #arrivals = 0;
  #sweptAt = 0;

  static of(connection: Connection): WaitingRoom {
    const room = rooms.get(connection) ?? new WaitingRoom(connection);
    rooms.set(connection, room);
    return room;
  }

  private constructor(connection: Connection) {
    this.#connection = connection;
  }

  get isEmpty(): boolean {
    return this.#waiters.size === 0;
  }

  /** Resolves to the call's last decision. With the room full, the call has one try and no wait. */
  async wait(call: WaitingCall): Promise<Decision> {
    const waiter = this.#enter(call);
    if (!waiter) return call.attempt();
    try {
      for (;;) {
        call.signal?.throwIfAborted();
        if (this.#connection.closed) return unavailable("the namespace was reset");
        const decision = await this.#turn(waiter);
        if (decision) return decision;
      }
    } finally {
      this.#leave(waiter);
    }
  }

  /** Lets the first waiter at each place try now, because this isolate has just given something back there. */
  roomFreed(places: Place[]): void {
    for (const { queue } of places) this.#callNext(queue, 0);
  }

  /** Makes every waiter look again, as it must once the connection is closed. */
  wakeAll(): void {
    for (const waiter of this.#waiters) waiter.wake();
  }

  /** Sleeps, or asks the object, once. Returns a decision when the wait is over. */
  async #turn(waiter: Waiter): Promise<Decision | undefined> {
    const now = this.#connection.clock.now();
    const late = now >= waiter.deadline;
    if (now < waiter.tryAt && !late) return this.#sleep(waiter, waiter.tryAt - now);
    const [ahead, queue] = this.#firstAhead(waiter, now) ?? [];
    if (!ahead || (late && !ahead.shortage)) {
      if (waiter.shortage) waiter.shortage = { ...waiter.shortage, until: now };
      else this.#stand(waiter, undefined, undefined);
      const decision = await this.#ask(waiter, waiter.call.attempt);
      return decision.outcome === "refused" && !late && this.#canWaitOut(waiter, decision) ? undefined : decision;
    }
    this.#stand(waiter, queue, ahead.shortage);
    if (ahead.shortage && !waiter.seen) {
      // A call that could never pass, such as one larger than the limit, must not wait for its turn to learn that.
      const decision = await this.#ask(waiter, waiter.call.peek);
      const goesOn =
        decision.outcome === "refused" ? this.#canWaitOut(waiter, decision) : decision.outcome === "admitted";
      return goesOn ? undefined : decision;
    }
    if (ahead.shortage && (late || ahead.shortage.until > waiter.deadline))
      return refusedBehind(waiter, ahead.shortage, now);
    return this.#sleep(waiter, Infinity);
  }

  /** An earlier call that this one must let go first, and the queue in which they meet. */
  #firstAhead(waiter: Waiter, now: number): [Waiter, string] | undefined {
    for (const { queue, amount } of waiter.call.places) {
      for (const other of this.#queues.get(queue) ?? []) {
        if (other.arrival >= waiter.arrival) break;
        if (other.aliveUntil < now) continue;
        // First tries travel in order, and may share a batch. Only a smaller call could pass one that is refused.
        const couldBePassed =
          other.waitsIn === undefined && other.call.places.some((its) => its.queue === queue && its.amount > amount);
        if (other.waitsIn === queue || couldBePassed) return [other, queue];
      }
    }
    return undefined;
  }

  async #ask(waiter: Waiter, ask: () => Promise<Decision>): Promise<Decision> {
    waiter.aliveUntil = this.#connection.clock.now() + waiter.call.attemptMs + HEARTBEAT_MS;
    waiter.seen = await ask();
    return waiter.seen;
  }

  /** Whether room may come before the deadline. If so, it plans the next try. */
  #canWaitOut(waiter: Waiter, refusal: Refused): boolean {
    const now = this.#connection.clock.now();
    if (refusal.waitMs > waiter.deadline - now) return false;
    const by = refusal.limits.find(({ name }) => name === refusal.by) as LimitStatus;
    waiter.tryAt = now + Math.max(1, refusal.waitMs);
    if (!isRate(by.type)) {
      // Nobody can say when another isolate will free a slot, so the waiter asks at growing intervals.
      waiter.tryAt = Math.max(waiter.tryAt, now + waiter.pollMs);
      waiter.pollMs = Math.min(SOON_MS, waiter.pollMs * 2);
    }
    const queue = waiter.call.places.find(({ limit }) => limit === by.name)?.queue;
    this.#stand(waiter, queue, { by, until: now + refusal.waitMs });
    // The calls behind it need to hear only if this ends their wait, or if they have yet to peek.
    for (const other of this.#queues.get(queue as string) ?? []) {
      if (other.arrival > waiter.arrival && (!other.seen || other.deadline < now + refusal.waitMs)) other.wake();
    }
    return true;
  }

  #stand(waiter: Waiter, queue: string | undefined, shortage: Shortage | undefined): void {
    const moved = waiter.waitsIn !== queue;
    waiter.waitsIn = queue;
    waiter.shortage = shortage;
    if (moved) for (const place of waiter.call.places) this.#next(place.queue, waiter.arrival)?.wake();
  }

  #sleep(waiter: Waiter, ms: number): Promise<undefined> {
    const { clock } = this.#connection;
    const { signal } = waiter.call;
    const now = clock.now();
    waiter.aliveUntil = now + 2 * HEARTBEAT_MS;
    const woken = Promise.withResolvers<undefined>();
    // Another request may call this, so it touches nothing but the promise.
    const wake = (): void => woken.resolve(undefined);
    waiter.wake = wake;
    const cancel = clock.after(Math.min(ms, HEARTBEAT_MS, waiter.deadline - now), wake, true);
    signal?.addEventListener("abort", wake);
    return woken.promise.finally(() => {
      cancel();
      signal?.removeEventListener("abort", wake);
    });
  }

  /** The first live waiter in a queue that came after `arrival`. */
  #next(queue: string, arrival: number): Waiter | undefined {
    const now = this.#connection.clock.now();
    for (const waiter of this.#queues.get(queue) ?? []) {
      if (waiter.arrival > arrival && waiter.waitsIn === queue && waiter.aliveUntil >= now) return waiter;
    }
    return undefined;
  }

  #callNext(queue: string, arrival: number): void {
    const next = this.#next(queue, arrival);
    if (!next) return;
    next.tryAt = 0;
    next.wake();
  }

  #enter(call: WaitingCall): Waiter | undefined {
    const now = this.#connection.clock.now();
    if (Math.abs(now - this.#sweptAt) >= HEARTBEAT_MS) {
      this.#sweptAt = now;
      // A waiter that is only late, in a busy isolate, keeps its place for a while.
      for (const other of this.#waiters) if (other.aliveUntil + other.call.attemptMs < now) this.#leave(other);
    }
    const count = this.#countByCaller.get(call.object) ?? 0;
    if (this.#waiters.size >= MAX_WAITERS || count >= MAX_WAITERS_PER_CALLER) return undefined;
    const waiter: Waiter = {
      call,
      arrival: ++this.#arrivals,
      deadline: now + call.waitMs,
      aliveUntil: now + HEARTBEAT_MS,
      tryAt: 0,
      pollMs: FIRST_POLL_MS,
      wake: () => {},
    };
    this.#waiters.add(waiter);
    this.#countByCaller.set(call.object, count + 1);
    for (const { queue } of call.places) this.#queues.set(queue, (this.#queues.get(queue) ?? new Set()).add(waiter));
    return waiter;
  }

  #leave(waiter: Waiter): void {
    if (!this.#waiters.delete(waiter)) return;
    const { object, places } = waiter.call;
    const count = (this.#countByCaller.get(object) as number) - 1;
    if (count > 0) this.#countByCaller.set(object, count);
    else this.#countByCaller.delete(object);
    for (const { queue } of places) {
      const waiters = this.#queues.get(queue) as Set<Waiter>;
      waiters.delete(waiter);
      if (waiters.size === 0) this.#queues.delete(queue);
      else this.#callNext(queue, waiter.arrival);
    }
  }
}

/** The refusal of a call whose turn does not come in time, though it might have fitted by itself. */
function refusedBehind({ seen }: Waiter, { by, until }: Shortage, now: number): Refused {
  const own = seen && "limits" in seen ? seen.limits : [];
  const waitMs = Math.max(1, until - now);
  const index = own.findIndex(({ name }) => name === by.name);
  const status: LimitStatus = { ...(own[index] ?? by), waitMs, over: true };
  return { outcome: "refused", by: by.name, waitMs, limits: index < 0 ? [...own, status] : own.with(index, status) };
}
