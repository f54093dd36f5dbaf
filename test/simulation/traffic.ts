import { Isolate } from "./isolate.ts";
import { Operator } from "./operator.ts";
import { drawEstimate } from "./origin.ts";
import { ACCOUNTS, ADDRESSES, VALUES } from "./scenario.ts";

/** Longer than a Worker's tries, a slot, a hold, an alarm's retries and a late alarm together. */
const QUIET_MS = 360_000;
/** Within the 35 days for which a paid request is on record, and past the end of every period that had usage. */
const LATE_MS = 34 * 86_400_000;
const FORGOTTEN_MS = 2 * 86_400_000;

/** The plot of one history: accounts are opened, traffic meets faults, all goes quiet, and the bills are read. */
export class Traffic {
  #world;
  #isolates = [];
  #operator;
  #started = 0;
  #requests = 0;
  #isPushed = false;
  #underWay = [];
  /** By account and route, the last hold that its object is known to have a name for. */
  #named = new Map();
  /** Half of the calls are like one of these, so that they meet the same limits. */
  #favourites = [];

  constructor(world) {
    this.#world = world;
    this.#operator = new Operator(world, () => this.#anyIsolate());
    for (let index = 0; index < world.scenario.isolates; index++) this.#startIsolate(index, 1);
  }

  async play() {
    const world = this.#world;
    const { random, scheduler, scenario } = world;
    await this.#operator.open();
    this.#favourites = [this.#anyCall(), this.#anyCall()];
    world.stormy = true;
    this.#underWay.push(this.#steadyClient(), this.#steadyClient(), this.#aroundMidnight());
    const leased = world.policies[0].routes.flatMap((route, index) => (route.leased ? index : []));
    while (this.#requests < scenario.requests) {
      const call = this.#anyCall();
      if (leased.length > 0 && random.chance(0.6)) await this.#rush({ ...call, route: random.pick(leased) });
      else if (scenario.size === "roomy" && random.chance(0.5)) await this.#crowd(call);
      else await this.#burst(call);
      this.#operate(random.pick([call, this.#anyCall()]));
      this.#mishaps();
      // Accounts fall idle and objects are evicted in a pause. In a long one, an address's object may delete itself.
      await scheduler.sleep(random.between(0, random.chance(0.05) ? random.pick([25_000, 25_000, 100_000]) : 900));
    }
    await scheduler.sleep(random.between(0, 20_000));
    world.stormy = false;
    while (this.#underWay.length > 0) await this.#underWay.pop();

    await scheduler.sleep(QUIET_MS);
    world.record({ type: "quiet" });
    await this.#operator.audit();
    await this.#operator.resend();
    await scheduler.sleep(LATE_MS);
    await this.#operator.settleAgain();
    await scheduler.sleep(FORGOTTEN_MS);
    for (const [object, { isEmpty }] of world.objects) world.record({ type: "forgotten", object, isEmpty });
    for (const account of ACCOUNTS) await this.#operator.readBills(account);
  }

  #operate({ account, key, route, value }) {
    const { random, scenario } = this.#world;
    if (random.chance(0.15)) this.#underWay.push(this.#operator.view(account));
    for (const change of scenario.changes.filter((name) => random.chance(name === "erase" ? 0.05 : 0.2))) {
      if (change === "push") this.#push();
      else this.#underWay.push(this.#operator[change](account, key, scenario.documents[0].routes[route].limits, value));
    }
  }

  /** A push reaches the isolates one by one. It may be announced before any has it, and an older one after it. */
  #push() {
    const { random } = this.#world;
    if (this.#requests < 40 || random.chance(0.3)) return;
    if (random.chance(0.6)) this.#anyIsolate().version = 2;
    const version = this.#isPushed ? random.pick([1, 2, undefined, undefined]) : 2;
    for (const account of version ? ACCOUNTS : []) this.#underWay.push(this.#operator.announce(account, version));
    this.#isPushed = true;
  }

  #anyCall() {
    const { random, scenario } = this.#world;
    if (this.#favourites.length > 0 && random.chance(0.5)) return random.pick(this.#favourites);
    return this.#callOn(random.between(0, scenario.documents[0].routes.length - 1));
  }

  /** A route that has a limit in common with this one. */
  #neighbourOf(index) {
    const { random, scenario } = this.#world;
    const { routes } = scenario.documents[0];
    const isNear = ({ limits }) => limits.some((name) => routes[index].limits.includes(name));
    return routes.indexOf(random.pick(routes.filter(isNear)));
  }

  #callOn(route) {
    const { random, policies } = this.#world;
    const account = random.pick(ACCOUNTS);
    const call = { route, account, key: random.pick(account.keys).id, address: random.pick(ADDRESSES) };
    return policies[0].routes[route].countsByValue ? { ...call, value: random.pick(VALUES) } : call;
  }

  /** Requests at once, or nearly: mostly of one caller, and all on one route, so that they contend. */
  async #burst(call) {
    const { random } = this.#world;
    const next = () => (random.chance(0.2) ? this.#callOn(call.route) : call);
    await this.#send(random.pick([1, 1, 2, 4, 9, 14]), random.pick([0, 5, 60]), next);
  }

  /** Every account calls often enough for a slice. One caller then takes all that it can, and the others call again. */
  async #crowd(call) {
    const { random, scheduler } = this.#world;
    const anyone = () => this.#callOn(call.route);
    await this.#send(12, 60, anyone);
    this.#operate(call);
    await scheduler.sleep(random.between(0, random.pick([0, 3000])));
    const flood = random.pick([call, this.#anyCall(), this.#callOn(this.#neighbourOf(call.route))]);
    await this.#send(random.pick([10, 50]), random.pick([0, 20]), () => flood);
    await this.#send(8, 20, anyone);
  }

  /** Each object's period ends at another moment, with slices and leases out. */
  async #aroundMidnight() {
    const { random, scheduler, scenario } = this.#world;
    const route = random.pick([0, this.#anyCall().route]);
    await scheduler.sleep(scenario.midnight - scheduler.now - random.pick([600, 4000]));
    await this.#send(random.pick([0, 40]), random.pick([60, 400]), () => this.#callOn(route));
  }

  /** One caller is busy enough for a lease. That lies idle for a while, and then meets a flood or its end. */
  async #rush(call) {
    const { random, scheduler } = this.#world;
    const isolate = this.#anyIsolate();
    await this.#send(random.between(9, 25), random.pick([2, 20, 60]), () => ({ ...call, isolate }));
    const dies = this.#world.strikes("killWorker", 5);
    if (dies) this.#kill(isolate);
    for (const _ of [1, 2]) this.#operate(call);
    await scheduler.sleep(dies ? random.between(2500, 3500) : random.between(0, 400) + random.pick([0, 850]));
    const next = random.pick([{ ...call, isolate }, { ...call, isolate }, call, this.#callOn(call.route)]);
    await this.#send(dies ? 70 : random.pick([3, 3, 15, 50]), random.pick([0, 10, 60]), () => (dies ? call : next));
  }

  async #send(size, gapMs, next) {
    const { random, scheduler } = this.#world;
    for (let sent = 0; sent < size; sent++) {
      const call = next();
      this.#underWay.push(this.#request(call));
      const account = `account:${call.account.id}`;
      if (this.#world.strikes("crash", 2))
        this.#world.object(random.pick([account, account, "platform", "team:red"])).crash();
      if (gapMs > 0) await scheduler.sleep(random.between(0, gapMs));
    }
  }

  /** Calls one at a time. Either it waits just as long as a refusal says, or it ignores every refusal. */
  async #steadyClient() {
    const { random, scheduler } = this.#world;
    const [call, isPatient] = [this.#anyCall(), random.chance(0.5)];
    for (let left = random.pick([0, 15, 45]); left > 0; left--) {
      const admission = await new Promise((resolve) => this.#underWay.push(this.#request(call, resolve)));
      const { waitMs = 0 } = admission?.decision ?? {};
      await scheduler.sleep(isPatient && waitMs < 20_000 ? waitMs : random.between(0, 400));
    }
  }

  async #request({ route: index, account, key, address, value, isolate = this.#anyIsolate() }, onDecided) {
    const { random, scenario } = this.#world;
    this.#requests++;
    const route = scenario.documents[0].routes[index];
    const caller = { account: account.id, key, sha256: this.#operator.secretOf(key) };
    const call = { route: index, address, caller, value, cost: drawEstimate(random, route) };
    // One caller's values must not be taken for each other.
    if (value && random.chance(0.2)) call.value = random.pick(VALUES);
    const place = `${account.id} ${index}`;
    // The origin answers a retry with the work that it has already.
    const retryOf = random.chance(0.2) && this.#remembersWork(route) ? this.#named.get(place) : undefined;
    const onDecision = (admission, isAdmitted) => {
      onDecided?.(admission);
      const isBilledLater = isAdmitted && !route.public && !retryOf && (route.hold || route.cost.money);
      const hold = route.hold && { kind: route.hold.kind, id: admission?.id };
      if (isBilledLater) this.#underWay.push(this.#operator.settle(admission, hold));
    };
    const served = await isolate.serve(call, { onDecision, nameWork: ({ id }) => retryOf ?? id });
    if (served?.reports.at(-1).news.hold?.id && !served.troubledAt && !retryOf) this.#named.set(place, served.id);
  }

  /** An account forgets a hold with nothing to bill once it is over, and every hold when it is erased. */
  #remembersWork(route) {
    const { documents, changes } = this.#world.scenario;
    const bills = ({ type, per, by }) =>
      ["quota", "spend", "balance"].includes(type) && per !== "ip" && per !== "team" && !(by && per === "platform");
    return !changes.includes("erase") && route.limits.some((name) => bills(documents[0].limits[name]));
  }

  #mishaps() {
    const world = this.#world;
    const { random, scheduler } = world;
    const object = random.pick([...world.objects.values()]);
    if (world.strikes("outage")) object.downUntil = scheduler.now + random.between(500, 35_000);
    if (world.strikes("killWorker")) this.#kill(this.#anyIsolate());
    if (!world.strikes("stepClockBack")) return;
    const ms = random.between(1, 3000);
    if (random.chance(0.2)) scheduler.behindMs += ms;
    else {
      object.stepClockBack(ms);
      // A step back comes with a move to another machine, most of the time.
      if (random.chance(0.6)) object.crash();
    }
  }

  #anyIsolate() {
    return this.#world.random.pick(this.#isolates);
  }

  #kill(isolate) {
    const index = this.#isolates.indexOf(isolate);
    if (index < 0) return;
    isolate.kill();
    this.#startIsolate(index, this.#isPushed ? this.#world.random.between(1, 2) : 1);
  }

  #startIsolate(index, version) {
    this.#isolates[index] = new Isolate(this.#world, ++this.#started, version);
  }
}
