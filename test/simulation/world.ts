import { DurableObject } from "./durable-object.ts";
import { Network } from "./network.ts";
import { withAlways } from "./policies.ts";
import { compilePolicy } from "./product.ts";
import { Random } from "./random.ts";
import { Receiver } from "./receiver.ts";
import { scenario } from "./scenario.ts";
import { Scheduler } from "./scheduler.ts";

/** Sets apart the moments of one millisecond. */
const TICK_MS = 2 ** -16;

/** All that one history's parts have in common. */
export class World {
  random;
  scenario;
  /** The compiled policies, the first version first. */
  policies;
  scheduler;
  network = new Network(this);
  receiver = new Receiver(this);
  objects = new Map();
  history = [];
  /** Commands that reached an object. */
  operations = 0;
  /** How often each fault, and each other event of note, came about. */
  counts = {};
  /** Faults strike only while this is set. */
  stormy = false;
  #moment = 0;
  #requests = 0;

  constructor(seed) {
    this.random = new Random(seed);
    this.scenario = scenario(seed, this.random);
    this.scheduler = new Scheduler(this.scenario.start);
    this.policies = this.scenario.documents.map((document, index) => compilePolicy(withAlways(document), index + 1));
  }

  object(name) {
    if (!this.objects.has(name)) this.objects.set(name, new DurableObject(this, name));
    return this.objects.get(name);
  }

  /** True time, in milliseconds since the start. Its fraction puts the events of one millisecond in order. */
  moment() {
    this.#moment = Math.max(this.#moment + TICK_MS, this.scheduler.now - this.scenario.start);
    return this.#moment;
  }

  /** An event begins at `from`. One that takes time is given its `to` when it is over. */
  record(event) {
    event.from = this.moment();
    this.history.push(event);
    return event;
  }

  /** It begins with the time, as the Worker's do. Theirs end in random digits, which no seed would repeat. */
  newRequestId() {
    return `req_${Date.now().toString(16).padStart(12, "0")}7${String(++this.#requests).padStart(19, "0")}`;
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  /** Whether this fault happens now. Some occasions are `times` as likely to meet it. */
  strikes(fault, times = 1) {
    if (!this.stormy || !this.random.chance(this.scenario.faults[fault] * times)) return false;
    this.count(fault);
    this.record({ type: "fault", fault });
    return true;
  }

  latency() {
    return this.random.between(0, this.scenario.latencyMs);
  }
}
