import { Isolate } from "./isolate.ts";
import { LeasedTraffic } from "./leased-traffic.ts";
import { Operator } from "./operator.ts";
import { ACCOUNTS, ADDRESSES, LEASED_ACCOUNT } from "./scenario.ts";

const CALLERS = ACCOUNTS.flatMap(({ id, keys }) => keys.map((key) => ({ account: id, key: key.id })));
const LONE = CALLERS.pop();
/** Longer than a Worker's tries, a hold, an alarm's retries and a late alarm together. */
const QUIET_MS = 300_000;
/** Past the last day on which a paid request is kept, and the end of every period that had usage. */
const FORGOTTEN_MS = 36 * 86_400_000;

/** The plot of one history: accounts are opened, traffic meets faults, all goes quiet, and the books are read. */
export class Traffic {
  #world;
  #isolates = [];
  #operator;
  #leased;
  #started = 0;
  #requests = 0;
  #underWay = [];

  constructor(world) {
    this.#world = world;
    const anyIsolate = () => world.random.pick(this.#isolates);
    this.#operator = new Operator(world, anyIsolate);
    if (world.scenario.leased)
      this.#leased = new LeasedTraffic(world, this.#operator, anyIsolate, (isolate) => this.#kill(isolate));
    for (let index = 0; index < world.scenario.isolates; index++) this.#startIsolate(index, world.scenario.policies[0]);
  }

  async play() {
    const world = this.#world;
    const { random, scheduler, scenario } = world;
    await this.#operator.open();
    await this.#leased?.open();
    const accounts = ACCOUNTS.concat(this.#leased ? LEASED_ACCOUNT : []).map(({ id }) => `account:${id}`);
    world.stormy = true;
    if (this.#leased) this.#underWay.push(this.#leased.play());
    this.#underWay.push(this.#loneClient(), this.#visitors(), this.#pest());
    if (scenario.announces) this.#underWay.push(this.#trialUsers());
    while (this.#requests < scenario.requests) {
      await this.#burst();
      if (random.chance(0.35)) this.#underWay.push(this.#operator.act());
      if (scenario.hasEndings && random.chance(0.5)) this.#underWay.push(this.#operator.setEnding());
      if (random.chance(0.3)) this.#underWay.push(this.#operator.read(random.pick(accounts)));
      if (random.chance(0.06)) random.pick(this.#isolates).policy = scenario.policies[1];
      if (scenario.announces && random.chance(0.04)) this.#announce();
      this.#mishaps();
      await scheduler.sleep(random.chance(0.04) ? random.between(10_000, 25_000) : random.between(0, 900));
    }
    await scheduler.sleep(random.between(0, 20_000));
    world.stormy = false;
    while (this.#underWay.length > 0) await this.#underWay.pop();

    await scheduler.sleep(QUIET_MS);
    world.record({ type: "quiet" });
    await this.#operator.audit();
    await this.#leased?.audit();
    await scheduler.sleep(FORGOTTEN_MS);
    for (const [object, { store }] of world.objects) {
      const keys = store.list({ start: "", end: "~" }).map(([key]) => key);
      world.record({ type: "rows", object, keys, borrowers: store.get("borrowers") });
    }
    for (const account of accounts) await this.#operator.readAll(account);
  }

  /** A push may be announced before any isolate has it, or after a newer one. */
  #announce() {
    const { random, scenario } = this.#world;
    const index = random.pick([0, 1, 1, 1]);
    const tell = ({ id }, policies) =>
      this.#underWay.push(this.#operator.announce(`account:${id}`, policies[index].account));
    for (const account of ACCOUNTS) tell(account, scenario.policies);
    if (scenario.leased) tell(LEASED_ACCOUNT, scenario.leased);
  }

  /** Requests at once, or nearly: mostly of one caller on one route, so that they contend. */
  async #burst() {
    const { random, scheduler, scenario } = this.#world;
    const [caller, route] = [random.pick(CALLERS), random.pick(scenario.routes)];
    const size = route === 0 ? random.between(5, 45) : random.pick([1, 1, 2, 4, 9]);
    const gapMs = random.pick([0, 5, 60]);
    for (let sent = 0; sent < size; sent++) {
      const other = random.chance(0.2);
      this.#underWay.push(this.#request(other ? random.pick(CALLERS) : caller, route));
      if (this.#world.strikes("crash")) this.#world.object(`account:${caller.account}`).crash();
      if (gapMs > 0) await scheduler.sleep(random.between(0, gapMs));
    }
  }

  /** Calls one at a time, and waits just as long as a refusal says. */
  async #loneClient() {
    const { random, scheduler } = this.#world;
    const route = random.between(1, 2);
    for (let sent = 0; sent < 15; sent++) {
      const decision = await new Promise((resolve) => this.#underWay.push(this.#request(LONE, route, resolve)));
      if (decision.outcome !== "refused") continue;
      await scheduler.sleep(decision.waitMs);
      this.#world.record({ type: "waited", object: `account:${LONE.account}` });
    }
  }

  /** Ignores every refusal, so that one block follows another. */
  async #pest() {
    const { random, scheduler, scenario } = this.#world;
    const caller = random.pick(CALLERS);
    const route = scenario.policies[0].routes.findIndex(({ name }) => name === "guarded");
    for (let sent = 0; sent < scenario.pestRequests; sent++) {
      this.#underWay.push(this.#request(caller, route));
      await scheduler.sleep(random.between(0, 400));
    }
  }

  /** Each runs into overage and falls idle, while its account's numbers go up and down. */
  async #trialUsers() {
    const { random, scheduler, scenario } = this.#world;
    const route = scenario.policies[0].routes.findIndex(({ name }) => name === "metered");
    for (let turn = 0; turn < 4; turn++) {
      const caller = random.pick(CALLERS);
      for (let left = random.between(3, 10); left > 0; left--) this.#underWay.push(this.#request(caller, route));
      for (let left = random.between(0, 3); left > 0; left--) {
        await scheduler.sleep(random.between(0, 2000));
        await this.#operator.overrideTrial(caller.account);
      }
      await scheduler.sleep(random.between(0, 8000));
    }
  }

  /** Callers with no key. Some pauses are long enough for an address's object to delete itself, and some nearly. */
  async #visitors() {
    const { random, scheduler, scenario } = this.#world;
    const routes = [random.between(0, 2), random.between(0, 2)];
    for (let visit = 0; visit < scenario.visits; visit++) {
      const [address, route] = [random.pick(ADDRESSES), random.pick(routes)];
      for (let left = random.between(1, 10); left > 0; left--) {
        this.#underWay.push(this.#request({ address }, route));
        await scheduler.sleep(random.between(0, random.pick([0, 700])));
      }
      if (random.chance(0.1)) this.#underWay.push(this.#operator.eraseAddress(address));
      await scheduler.sleep(random.between(0, random.pick([3000, 3000, 100_000])));
    }
  }

  #request({ address, account, key }, route, onDecision) {
    const caller = address ? { address } : this.#world.secrets.callerOf(account, key);
    const onWork = (work) => this.#underWay.push(this.#operator.settle(work));
    const isolate = this.#world.random.pick(this.#isolates);
    return isolate.serve(this.#newId(), caller, route, { onWork, onDecision });
  }

  /** Ids begin with the time, as the Worker's do, but for a few such as format 1 had. */
  #newId() {
    const number = ++this.#requests;
    return number % 20 === 0 ? `r${number}` : `req_${Date.now().toString(16).padStart(12, "0")}7${number}`;
  }

  #mishaps() {
    const world = this.#world;
    const { random, scheduler } = world;
    const object = random.pick([...world.objects.values()]);
    if (world.strikes("outage")) object.downUntil = scheduler.now + random.between(500, 35_000);
    if (world.strikes("killWorker")) this.#kill(random.pick(this.#isolates));
    if (world.strikes("stepClockBack")) {
      const clock = random.chance(0.2) ? scheduler : object;
      clock.behindMs += random.between(1, 3000);
      // A step back comes with a move to another machine, most of the time.
      if (clock === object && random.chance(0.6)) object.crash();
    }
  }

  #kill(isolate) {
    const { random, scenario } = this.#world;
    const index = this.#isolates.indexOf(isolate);
    if (index < 0) return;
    isolate.kill();
    this.#startIsolate(index, random.pick(scenario.policies));
  }

  #startIsolate(index, policy) {
    this.#isolates[index] = new Isolate(this.#world, ++this.#started, policy);
  }
}
