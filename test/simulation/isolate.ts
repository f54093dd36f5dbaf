import { LimiterClient } from "../../src/limiter/client.ts";
import { OpenRequest } from "../../src/limiter/open-request.ts";
import { systemClock } from "../../src/time/clock.ts";

const TIMEOUT_MS = 2000;
const BUDGET_SHARE = 0.75;
const RELEASE_WAIT_MS = 60_000;

/** A Worker's isolate: the production client, and requests that use it as the middleware does. */
export class Isolate {
  policy;
  #world;
  #id;
  #client;
  #dead = false;

  constructor(world, id, policy) {
    this.#world = world;
    this.#id = id;
    this.policy = policy;
    const { leased, skewMs } = world.scenario;
    const aheadMs = leased ? world.random.between(-skewMs, skewMs) : 0;
    // Only leases go by this clock. Its timers ring late, so that a lease's end cannot rest on them alone.
    const clock = {
      now: () => world.scheduler.now + aheadMs,
      after: (ms, work) => systemClock.after(ms + world.latency(), work),
    };
    const transport = {
      send: (object, commands, timeoutMs) =>
        this.#dead ? new Promise(() => {}) : world.network.call(object, commands, timeoutMs * BUDGET_SHARE),
      waitUntil: () => {},
      onLost: (object, command) => this.#record({ type: "gaveUp", object, command }),
    };
    this.#client = new LimiterClient(transport, clock);
  }

  /** Its requests run on, to clear their timers, but nobody hears of them again. */
  kill() {
    this.#record({ type: "died" });
    this.#dead = true;
  }

  /** One try, as an admin call makes. */
  async ask(object, command) {
    const sentAt = this.#world.scheduler.now;
    const result = await this.#client.ask(object, command, TIMEOUT_MS);
    this.#record({ type: "answer", object, command, result, sentAt });
    return this.#dead ? { outcome: "unavailable" } : result;
  }

  /** A request from start to end. `onWork` hears of work that the origin may bill later. A public route has an `address` for its caller. */
  async serve(id, { address, ...who }, routeIndex, { onWork, onDecision }) {
    const { random, scheduler } = this.#world;
    const route = (address ? this.policy.publicRoutes : this.policy.routes)[routeIndex];
    const { name, limits, hold, cost = this.#amounts(random.chance(0.9) ? 1 : 0) } = route;
    const [object, caller] = address ? [`ip:${address}`] : [`account:${who.account}`, who];
    const command = { op: "admit", id, limits, cost, caller, hold };
    const sentAt = scheduler.now;
    const decision = await this.#client.admit(object, command, TIMEOUT_MS);
    this.#record({ type: "decision", object, route: name, command, decision, sentAt, timeoutMs: TIMEOUT_MS });
    onDecision?.(decision);
    if (decision.outcome !== "admitted" || this.#dead) return;

    const charge = new OpenRequest(this.#client, object, command, decision, TIMEOUT_MS);
    const reports = this.#origin(command);
    if (hold || limits.definitions.some(({ unit }) => unit === "money")) {
      onWork({ object, requestId: id, kind: hold?.kind, id: reports.at(-1).hold?.id });
    }
    for (const news of reports) {
      await scheduler.sleep(random.between(0, random.pick([0, 40, 40, 600, 3000, 11_000])));
      await charge.report(news);
      this.#record({ type: "reported", object, id, news });
    }
  }

  /** A request on a route whose limits are all leased. No response can change those, so it ends with its decision. */
  async serveLeased(object, command) {
    if (this.#dead) return;
    const leased = this.#client.admitOnLease(object, command, TIMEOUT_MS);
    if (leased) this.#world.count("admitOnLease");
    const decision = leased ?? (await this.#client.admit(object, command, TIMEOUT_MS));
    this.#record({ type: "leasedDecision", object, command, decision, onLease: leased !== undefined });
  }

  /** A route with `release`. */
  async release(object, target, cost) {
    const command = { op: "settle", target, cost, waitMs: RELEASE_WAIT_MS, release: true };
    await this.#client.sendWithRetry(object, command, TIMEOUT_MS);
    this.#record({ type: "released", object, command });
  }

  /** What the Worker learns with the response's headers, and then at the end of its body. */
  #origin({ id, limits, hold, cost }) {
    const { random } = this.#world;
    const failed = random.chance(limits.definitions.some(({ countOn }) => countOn) ? 0.6 : 0.25);
    const [headers, body] = [{}, { ended: true }];
    headers.uncounted = limits.definitions.filter(({ countOn }) => countOn && !failed).map(({ name }) => name);
    if (hold) headers.hold = { open: !failed };
    // Few names are shared, as when the origin answers a retry with the work that it has already.
    if (hold && !failed)
      body.hold = { open: true, id: random.chance(0.3) ? `job${random.between(1, 2)}` : `job-${id}` };
    if (cost.money !== undefined) {
      if (failed) headers.cost = { credits: 0, money: 0, tokens: 0 };
      else for (const news of [headers, body]) if (random.chance(0.35)) news.cost = this.#amounts(0);
    }
    for (const news of [headers, body])
      if (news.cost && random.chance(0.5)) news.declared = random.pick([["money"], ["money", "credits"]]);
    return random.chance(0.4) ? [{ ...headers, ...body }] : [headers, body];
  }

  #amounts(least) {
    const { random } = this.#world;
    const [credits, money, tokens] = [5, 60, 70].map((most) => random.between(least, most));
    return { requests: 1, credits, money, tokens };
  }

  #record(event) {
    if (!this.#dead) this.#world.record({ ...event, isolate: this.#id });
  }
}
