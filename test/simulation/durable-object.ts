import { Instance } from "./instance.ts";
import { MemoryStore } from "./product.ts";

const LATEST_ALARM_MS = 60_000;
const ALARM_RETRIES = 6;
const FIRST_RETRY_MS = 2000;

/** What outlasts an instance: the rows, the alarm and the machine's clock. */
export class DurableObject {
  name;
  store = new MemoryStore();
  alarmAt;
  /** How far this object's clock is behind true time. It begins with a skew, and may step back. */
  behindMs;
  /** Calls fail until then. */
  downUntil = 0;
  /** Recalls are lost until then. */
  cutOffUntil = 0;
  #world;
  #instance;
  /** Counts the alarms set, so that one which was replaced does not ring. */
  #alarms = 0;

  constructor(world, name) {
    this.#world = world;
    this.name = name;
    this.behindMs = world.random.between(-world.scenario.skewMs, world.scenario.skewMs);
    world.record({ type: "clock", object: name, behindMs: this.behindMs });
  }

  get isEmpty() {
    return this.store.list({ start: "", end: "~", limit: 1 }).length === 0;
  }

  stepClockBack(ms) {
    this.behindMs += ms;
    this.#world.record({ type: "clock", object: this.name, behindMs: this.behindMs });
  }

  get now() {
    return this.#world.scheduler.now - this.behindMs;
  }

  /**
   * Takes and gives JSON text, as the real object does. Each arrival of a request, a lease or an operator's change is
   * recorded, since its sender may never learn of a copy, or of a call whose reply was lost.
   */
  async run(text, budgetMs) {
    const world = this.#world;
    const commands = JSON.parse(text);
    world.operations += commands.length;
    const instance = this.#awake();
    const arrivals = commands.map(({ op, id, change = op === "admit" || op === "lease" ? id : undefined }) =>
      change === undefined ? {} : world.record({ type: "arrival", object: this.name, id: change }),
    );
    try {
      const results = await instance.handle(async (runner) => runner.run(commands, budgetMs));
      for (const [index, { outcome, created, repeated }] of results.entries())
        Object.assign(arrivals[index], { outcome, created, repeated });
      return JSON.stringify(results);
    } finally {
      for (const arrival of arrivals) arrival.to = world.moment();
    }
  }

  /** Saves the rows, loses them all, and loads the backup. Tells whether it did, which needs a backup of this instant. */
  async restore(backup) {
    const world = this.#world;
    const { events } = world.scheduler;
    const pages = [];
    do {
      const save = async () => this.#awake().runner.run([{ op: "save", after: pages.at(-1)?.next }], 0);
      const [page] = await save().catch(() => []);
      if (page?.outcome !== "done" || world.scheduler.events !== events || !world.stormy) return false;
      pages.push(page);
    } while (pages.at(-1).next);

    world.count("restore");
    world.record({ type: "fault", fault: "restore" });
    this.crash();
    this.store.clear();
    this.setAlarm(undefined);
    // A failed write would leave the object half filled, and nobody here to go on with it.
    world.stormy = false;
    const instance = this.#awake();
    const loads = pages.map(({ rows, next }, index) => ({ index, isLast: !next, rows, startedAt: this.now }));
    const results = instance.runner.run(
      loads.map((page) => ({ op: "load", backup, page })),
      0,
    );
    if (results.at(-1).outcome !== "done") throw new Error(`the backup was not loaded: ${JSON.stringify(results)}`);
    instance.keepWrites();
    world.stormy = true;
    return true;
  }

  crash() {
    if (this.#instance?.dead === false) this.#instance.crash();
  }

  setAlarm(at) {
    const { scheduler, random } = this.#world;
    const alarm = ++this.#alarms;
    this.alarmAt = at;
    if (at === undefined) return;
    const lateMs = this.#world.strikes("lateAlarm") ? random.between(1, LATEST_ALARM_MS) : 0;
    scheduler.after(Math.max(0, at - this.now) + lateMs, () => this.#ring(alarm, 0));
  }

  async #ring(alarm, retries) {
    const { scheduler } = this.#world;
    if (alarm !== this.#alarms) return;
    if (this.now < this.alarmAt) return void scheduler.after(this.alarmAt - this.now, () => this.#ring(alarm, retries));
    try {
      await this.#awake().handle((runner) => runner.alarm());
    } catch {
      if (retries < ALARM_RETRIES) {
        return void scheduler.after(FIRST_RETRY_MS * 2 ** retries, () => this.#ring(alarm, retries + 1));
      }
    }
    if (alarm === this.#alarms) this.alarmAt = undefined;
  }

  #awake() {
    if (this.#instance?.dead === false && this.#instance.idle) {
      this.#world.count("evict");
      this.#instance.evict();
    }
    if (!this.#instance || this.#instance.dead) this.#instance = new Instance(this.#world, this);
    return this.#instance;
  }
}
