import { dayOf } from "../core/limits/calendar.ts";
import type { Command } from "../core/protocol/commands.ts";
import type { Clock } from "../runtime/time.ts";
import type { WaitUntil } from "./batcher.ts";

const SEND_AFTER_MS = 1000;

interface Transport {
  /** It never rejects. */
  send(object: string, command: Command<"refused">, timeoutMs: number): Promise<unknown>;
  waitUntil: WaitUntil;
  clock: Clock;
}

/** One account's refusals that have yet to be sent, by day, key and route. */
interface Pending {
  counts: Map<string, Command<"refused">>;
  /** When they would have gone, had the runtime not ended the request that was to send them. */
  staleAt: number;
  send(): void;
}

/**
 * Counts the refusals that an isolate gives by itself, and tells each account once a second. Each count is sent once.
 */
export class RefusalCounts {
  readonly #transport: Transport;
  readonly #pending = new Map<string, Pending>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Counts add up, and a later `last` replaces an earlier one. */
  add(
    object: string,
    key: string | undefined,
    route: string | undefined,
    timeoutMs: number,
    { count, ...more }: Pick<Command<"refused">, "count" | "last" | "of"> = { count: 1 },
  ): void {
    const now = this.#transport.clock.now();
    if (now >= (this.#pending.get(object)?.staleAt ?? Infinity)) this.send(object);
    const { counts } = this.#pending.get(object) ?? this.#begin(object, now, timeoutMs);
    const id = `${dayOf(now)}\n${key}\n${route}`;
    const command = counts.get(id) ?? { op: "refused", at: now, key, route, count: 0 };
    counts.set(id, Object.assign(command, more, { count: command.count + count }));
  }

  /** Sends one account's counts, or all, now: ahead of any command that follows. */
  send(object?: string): void {
    const all = object === undefined ? [...this.#pending.values()] : [this.#pending.get(object)];
    for (const pending of all) pending?.send();
  }

  #begin(object: string, now: number, timeoutMs: number): Pending {
    const { clock, waitUntil } = this.#transport;
    const sent = Promise.withResolvers<unknown>();
    const send = (): void => {
      if (this.#pending.get(object) !== pending) return;
      this.#pending.delete(object);
      const sending = [...pending.counts.values()].map((command) => this.#transport.send(object, command, timeoutMs));
      sent.resolve(Promise.all(sending));
    };
    const pending: Pending = { counts: new Map(), staleAt: now + 2 * SEND_AFTER_MS, send };
    this.#pending.set(object, pending);
    waitUntil(sent.promise.then(clock.after(SEND_AFTER_MS, send)));
    return pending;
  }
}
