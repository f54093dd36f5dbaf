/** No sound history comes near this. It turns a livelock into a failure with a seed. */
const MAX_EVENTS = 500_000;

/** Never begins again: objects share a cache by these ids, so one history would find another's records there. */
let uuids = 0;

/** A tick that is asked for within a promise callback comes after every other such callback. */
const promisesSettled = () => new Promise((resolve) => process.nextTick(resolve));

/** Simulated time. Events run one by one, each with all the promise callbacks that it sets off. */
export class Scheduler {
  /** True time, which only moves forward. */
  now;
  /** How far the Workers' clock has stepped back. */
  behindMs = 0;
  /** How many events have run. */
  events = 0;
  /** The latest event comes first. */
  #queue = [];

  constructor(start) {
    this.now = start;
  }

  after(ms, run) {
    const event = { at: this.now + Math.max(0, Math.ceil(ms)), run };
    let index = this.#queue.length;
    while (index > 0 && this.#queue[index - 1].at <= event.at) index--;
    this.#queue.splice(index, 0, event);
    return event;
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs `main` to its end with this scheduler in place of the global clock, timers and random ids. */
  async run(main) {
    const real = { setTimeout, setInterval, clearTimeout, clearInterval };
    const realNow = Date.now;
    // An object keeps only the end of a UUID.
    crypto.randomUUID = () => `${"0".repeat(24)}uuid${String(++uuids).padStart(8, "0")}`;
    Object.assign(globalThis, this.#timers());
    Date.now = () => this.now - this.behindMs;
    try {
      let over = false;
      const finished = main().finally(() => {
        over = true;
      });
      finished.catch(() => {});
      await null;
      await promisesSettled();
      while (!over) {
        const event = this.#queue.pop();
        if (!event || ++this.events > MAX_EVENTS) throw new Error("the history never came to an end");
        this.now = event.at;
        event.run();
        await promisesSettled();
      }
      return await finished;
    } finally {
      Object.assign(globalThis, real);
      Date.now = realNow;
      delete crypto.randomUUID;
    }
  }

  #timers() {
    const clear = (timer) => {
      const index = timer ? this.#queue.lastIndexOf(timer.event) : -1;
      if (index >= 0) this.#queue.splice(index, 1);
    };
    return {
      setTimeout: (run, ms) => ({ event: this.after(ms, run) }),
      setInterval: (run, ms) => {
        const tick = () => {
          timer.event = this.after(ms, tick);
          run();
        };
        const timer = { event: this.after(ms, tick) };
        return timer;
      },
      clearTimeout: clear,
      clearInterval: clear,
    };
  }
}
