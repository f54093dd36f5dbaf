import { DurableObject } from "./durable-object.ts";
import { Network } from "./network.ts";
import { Random } from "./random.ts";
import { Receiver } from "./receiver.ts";
import { scenario } from "./scenario.ts";
import { Scheduler } from "./scheduler.ts";
import { Secrets } from "./secrets.ts";

/** All that one history's parts have in common. */
export class World {
  random;
  scenario;
  scheduler;
  network = new Network(this);
  receiver = new Receiver(this);
  secrets = new Secrets(this);
  objects = new Map();
  history = [];
  /** Commands that reached an object. */
  operations = 0;
  /** How often each fault, and each other event of note, came about. */
  counts = {};
  /** Faults strike only while this is set. */
  stormy = false;
  /** The instance that is running. */
  active;

  constructor(seed) {
    this.random = new Random(seed);
    this.scenario = scenario(seed, this.random);
    this.scheduler = new Scheduler(this.scenario.start);
    if (this.scenario.skewMs > 0) this.record({ type: "skew", mostMs: this.scenario.skewMs });
    if (this.scenario.renames.length > 0) this.record({ type: "renamed", names: this.scenario.renames });
  }

  object(name) {
    if (!this.objects.has(name)) this.objects.set(name, new DurableObject(this, name));
    return this.objects.get(name);
  }

  record(event) {
    event.time = this.scheduler.now;
    this.history.push(event);
    return event;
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
