import { LEASED_ACCOUNT, nameIn, overrideChange } from "./scenario.ts";

const OBJECT = `account:${LEASED_ACCOUNT.id}`;
const BURSTS = 14;

/** One busy account whose limits are all leased, with the admin calls that must wait for its leases. */
export class LeasedTraffic {
  #world;
  #anyIsolate;
  #kill;
  #operator;
  #requests = 0;
  #underWay = [];

  constructor(world, operator, anyIsolate, kill) {
    this.#kill = kill;
    this.#world = world;
    this.#anyIsolate = anyIsolate;
    this.#operator = operator;
  }

  async open() {
    this.#world.record({ type: "leased", object: OBJECT, limits: this.#world.scenario.leased[0].account });
    for (const id of LEASED_ACCOUNT.keys)
      await this.#insist({ op: "addKey", account: LEASED_ACCOUNT.id, key: { id, sha256: id } });
  }

  async play() {
    const { random, scheduler, scenario } = this.#world;
    const routes = [0, 1].map(() => random.between(0, scenario.leased[0].routes.length - 1));
    for (let burst = 0; burst < BURSTS; burst++) {
      const [isolate, key, route] = [this.#anyIsolate(), random.pick(LEASED_ACCOUNT.keys), random.pick(routes)];
      const send = (size, gapMs, from = () => isolate) => this.#send(size, gapMs, from, key, route);
      if (scenario.hasEndings && random.chance(0.4)) this.#underWay.push(this.#endSecret(key));
      await send(random.between(9, 30), random.pick([2, 20, 60]));
      if (this.#world.strikes("killWorker", 2)) {
        this.#kill(isolate);
        // Its lease lapses, and others then take all the room that the object believes to be left.
        await scheduler.sleep(random.between(2500, 3500));
        await send(150, 25, this.#anyIsolate);
        continue;
      }
      if (random.chance(0.3)) this.#underWay.push(this.#change(key));
      // A lease is out now. It lies idle while a bucket could refill, and then meets a flood, or its own end.
      await scheduler.sleep(random.between(0, random.pick([100, 1100])));
      await send(random.pick([5, 25, 70]), random.pick([0, 0, 10, 60]), random.pick([undefined, this.#anyIsolate]));
      await scheduler.sleep(random.between(0, random.pick([300, 3500])));
    }
    await Promise.all(this.#underWay);
  }

  /** A view leaves out the room that is on lease, which only a request is shown. A late copy may have left a suspension. */
  async audit() {
    const caller = { account: LEASED_ACCOUNT.id };
    await this.#insist({ op: "configure", patch: { suspended: false } });
    await this.#insist({ op: "check", id: "audit", caller, cost: { requests: 0, credits: 0 } });
  }

  #insist(command, limits = this.#world.scenario.leased[0].account) {
    return this.#operator.insist(OBJECT, { ...command, limits });
  }

  #policyOf(isolate) {
    return this.#world.scenario.leased[isolate.policy.account.version - 1];
  }

  async #send(size, gapMs, from, key, routeIndex) {
    const { random, scheduler, secrets } = this.#world;
    const caller = secrets.callerOf(LEASED_ACCOUNT.id, key);
    for (let sent = 0; sent < size; sent++) {
      const id = `req_${Date.now().toString(16).padStart(12, "0")}7h${++this.#requests}`;
      const isolate = from();
      const route = this.#policyOf(isolate).routes[routeIndex];
      const cost = route.cost ?? { requests: 1, credits: random.between(1, 3) };
      this.#underWay.push(isolate.serveLeased(OBJECT, { op: "admit", id, limits: route.limits, cost, caller }));
      if (this.#world.strikes("crash")) this.#world.object(OBJECT).crash();
      if (gapMs > 0) await scheduler.sleep(random.between(0, gapMs));
    }
  }

  #changeKey(id, changes) {
    return this.#insist({ op: "changeKey", account: LEASED_ACCOUNT.id, id, ...changes });
  }

  #endSecret(key) {
    const { random, secrets } = this.#world;
    const changeKey = (changes) => this.#changeKey(key, changes);
    return random.chance(0.5) ? secrets.rotate(key, changeKey) : secrets.expire(changeKey);
  }

  #change(key) {
    const { random } = this.#world;
    const limits = this.#policyOf(this.#anyIsolate()).account;
    const configure = (patch) => this.#insist({ op: "configure", patch }, limits);
    const override = (name, low, high) => {
      const to = random.chance(0.3) ? "remove" : { limit: random.between(low, high) };
      return configure({ overrides: [overrideChange(limits, name, to)] });
    };
    const reset = (name) => this.#insist({ op: "reset", used: { [nameIn(limits, name)]: 0 } }, limits);
    const suspend = () => configure({ suspended: true }).then(() => configure({ suspended: false }));
    // A revocation is for good, so one key is spared.
    const revoke = () => this.#changeKey(key, { revoked: true });
    return random.pick([
      suspend,
      key === LEASED_ACCOUNT.keys[0] ? suspend : revoke,
      () => override("hotBucket", 10, 60),
      () => override("hotWindow", 20, 120),
      () => override("hotCredits", 100, 1500),
      () => reset(random.pick(["hotBucket", "hotWindow", "hotCredits"])),
    ])();
  }
}
