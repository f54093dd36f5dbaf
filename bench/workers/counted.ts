// The benchmark's Worker under the tests' probe, with what a bill needs besides calls and rows: how long each object
// has a timer pending, and how much it stores for how long.
import { countsOf, Limiter as ProbedLimiter, setClock, withProbe } from "../../test/support/probe.ts";
import app from "./esclusa.ts";

const { AsyncLocalStorage } = process.getBuiltinModule("node:async_hooks");
/** The meter of the object whose code is running. */
const running = new AsyncLocalStorage();
const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = globalThis;

/** One object's pending timers and stored bytes, each summed over the probe's clock. It outlives an eviction. */
class Meter {
  timers = new Map();
  bytes = 0;
  #timerMs = 0;
  #byteMs = 0;
  #readAt = Date.now();

  /** Brings the sums up to now, so it must be called before `timers` or `bytes` change. */
  read() {
    const ms = Date.now() - this.#readAt;
    this.#readAt += ms;
    if (this.timers.size > 0) this.#timerMs += ms;
    this.#byteMs += this.bytes * ms;
    return { timerMs: this.#timerMs, bytes: this.bytes, byteMs: this.#byteMs };
  }

  /** The timer fires when the real clock or the probe's reaches it, whichever is first. */
  setTimer(work, ms) {
    const fire = () => {
      this.clearTimer(id);
      work();
    };
    const id = realSetTimeout(fire, ms);
    this.read();
    this.timers.set(id, { at: Date.now() + ms, fire });
    return id;
  }

  clearTimer(id) {
    this.read();
    this.timers.delete(id);
    realClearTimeout(id);
  }
}

const meters = new Map();
globalThis.setTimeout = (work, ms = 0) => running.getStore()?.setTimer(work, ms) ?? realSetTimeout(work, ms);
globalThis.clearTimeout = (id) => (running.getStore() ? running.getStore().clearTimer(id) : realClearTimeout(id));

let callsUnderWay = 0;

/** `env`, with a namespace that keeps `callsUnderWay`. */
const watched = (env) => ({
  ...env,
  LIMITER: {
    idFromName: (name) => env.LIMITER.idFromName(name),
    getByName: (...which) => ({
      async run(...args) {
        callsUnderWay++;
        try {
          return await env.LIMITER.getByName(...which).run(...args);
        } finally {
          callsUnderWay--;
        }
      },
    }),
  },
});

export class Limiter extends ProbedLimiter {
  #meter;

  constructor(ctx, env) {
    super(ctx, watched(env));
    if (!meters.has(ctx.id.name)) meters.set(ctx.id.name, new Meter());
    this.#meter = meters.get(ctx.id.name);
  }

  run(...args) {
    return running.run(this.#meter, () => super.run(...args));
  }

  readMeter() {
    this.#meter.read();
    this.#meter.bytes = this.ctx.storage.sql.databaseSize;
    return this.#meter.read();
  }

  /** When its next timer or its alarm is due. */
  async dueAt() {
    this.readMeter();
    const alarm = (await this.ctx.storage.getAlarm()) ?? Infinity;
    return Math.min(alarm, ...[...this.#meter.timers.values()].map(({ at }) => at));
  }

  fireDue() {
    return running.run(this.#meter, () => {
      for (const { at, fire } of this.#meter.timers.values()) if (at <= Date.now()) fire();
      return this.wakeIfDue();
    });
  }
}

/** Moves the clock to `end`, and stops on the way for each timer and alarm of these objects. */
async function advance(env, names, end) {
  const objects = names.map((name) => env.LIMITER.getByName(name));
  for (;;) {
    do await scheduler.wait(1);
    while (callsUnderWay > 0);
    const dueAt = Math.min(...(await Promise.all(objects.map((object) => object.dueAt()))));
    setClock(Math.max(Date.now(), Math.min(dueAt, end)));
    if (dueAt > end) return;
    for (const object of objects) await object.fireDue();
  }
}

/** What these objects have used, and what they still store. */
const remains = (env, names) =>
  Promise.all(
    names.map(async (name) => {
      const object = env.LIMITER.getByName(name);
      return { ...(await object.dump()), ...(await object.readMeter()), counts: countsOf(name) };
    }),
  );

export default withProbe({ fetch: (request, env, ctx) => app.fetch(request, watched(env), ctx) }, { advance, remains });
