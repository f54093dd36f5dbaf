import { gatewayExtras, LedgerRunner, PEER_BUDGET_MS } from "./product.ts";

const IDLE_MS = 10_000;

/** One life of an object in memory: the production host, behind an output gate, until it crashes or is evicted. */
export class Instance {
  runner;
  dead = false;
  #world;
  #object;
  #activeAt;
  /** The calls and alarms that are running, each by the way to fail it. */
  #running = new Set();
  /** What a crash would undo, and the messages that wait until it no longer can. */
  #unconfirmed;

  constructor(world, object) {
    this.#world = world;
    this.#object = object;
    this.#activeAt = world.scheduler.now;
    const runtime = {
      storage: {
        get: (key) => this.#store.get(key),
        list: (range) => this.#store.list(range),
        write: (changes) => this.#write(changes),
        clear: () => this.#clear(),
      },
      now: () => {
        this.#checkAlive();
        this.#activeAt = world.scheduler.now;
        return object.now;
      },
      call: (peer, commands) =>
        new Promise((resolve) => this.#gate(() => resolve(world.network.call(peer, commands, PEER_BUDGET_MS)))),
      setAlarm: (at) => {
        this.#checkAlive();
        this.#transaction();
        object.setAlarm(at);
      },
      name: object.name,
      after: (ms, work) => void world.scheduler.after(ms, () => this.dead || work()),
      log: () => {},
      deliver: (id, body) => this.#deliver(id, body),
    };
    this.runner = new LedgerRunner(runtime, gatewayExtras(runtime));
    this.runner.alarmAt = object.alarmAt ?? Number.MAX_SAFE_INTEGER;
  }

  get idle() {
    return this.#running.size === 0 && this.#world.scheduler.now - this.#activeAt >= IDLE_MS;
  }

  /** Gives the outcome of `work` once the gate is open, or fails if the instance dies first. */
  handle(work) {
    return new Promise((resolve, reject) => {
      this.#running.add(reject);
      const leave = (settle) => (value) =>
        this.#gate(() => {
          this.#running.delete(reject);
          settle(value);
        });
      work(this.runner).then(leave(resolve), leave(reject));
    });
  }

  /** No crash undoes what has been written so far. */
  keepWrites() {
    this.#unconfirmed.undo.clear();
    this.#unconfirmed.alarmAt = this.#object.alarmAt;
  }

  evict() {
    this.dead = true;
    this.#world.record({ type: "eviction", object: this.#object.name });
  }

  crash() {
    this.dead = true;
    this.#world.record({ type: "crash", object: this.#object.name });
    if (this.#unconfirmed) {
      const { undo, alarmAt } = this.#unconfirmed;
      this.#object.store.write(undo);
      if (alarmAt !== this.#object.alarmAt) this.#object.setAlarm(alarmAt);
    }
    for (const fail of this.#running) fail(Object.assign(new Error("the object was reset"), { retryable: true }));
  }

  get #store() {
    this.#checkAlive();
    return this.#object.store;
  }

  #checkAlive() {
    if (this.dead) throw new Error("this instance has been replaced");
  }

  #deliver(id, body) {
    return new Promise((resolve) =>
      this.#gate(() => resolve(this.#world.receiver.receive(this.#object.name, id, body))),
    );
  }

  #write(changes) {
    const store = this.#store;
    if (this.#world.strikes("failWrite")) {
      this.#world.record({ type: "crash", object: this.#object.name });
      throw new Error("the write failed");
    }
    const { undo } = this.#transaction();
    for (const key of changes.keys()) if (!undo.has(key)) undo.set(key, store.get(key));
    store.write(changes);
  }

  #clear() {
    const store = this.#store;
    const { undo } = this.#transaction();
    for (const [key, value] of store.list({ start: "", end: "~" })) if (!undo.has(key)) undo.set(key, value);
    this.#world.record({ type: "deletion", object: this.#object.name });
    store.clear();
    this.#object.setAlarm(undefined);
  }

  #transaction() {
    if (!this.#unconfirmed) {
      this.#unconfirmed = { undo: new Map(), held: [], alarmAt: this.#object.alarmAt };
      this.#world.scheduler.after(this.#world.latency(), () => this.#confirm());
    }
    return this.#unconfirmed;
  }

  #confirm() {
    if (this.dead) return;
    if (this.#world.strikes("crashBeforeWrite")) return this.crash();
    const { held } = this.#unconfirmed;
    this.#unconfirmed = undefined;
    if (this.#world.strikes("crashAfterWrite")) return this.crash();
    for (const send of held) send();
  }

  #gate(send) {
    if (this.dead) return;
    if (this.#unconfirmed) this.#unconfirmed.held.push(send);
    else send();
  }
}
