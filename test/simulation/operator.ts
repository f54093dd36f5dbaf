import { ACCOUNTS, nameIn, overrideChange, UNLIMITED } from "./scenario.ts";

const DAY_MS = 86_400_000;
const SETTLEMENT_WAIT_MS = 25 * 3_600_000;
const CROWD = ACCOUNTS.filter(({ id }) => id !== "lone");
/** The checker does not follow a change of billing day, which opening an account again under traffic would be. */
const ERASABLE = CROWD.filter(({ billingDay }) => !billingDay);
const RESETTABLE = ["sliding-window", "token-bucket", "quota", "spend"];

/** The admin calls: opening accounts, changing them, paying in, settling and looking. */
export class Operator {
  #world;
  #anyIsolate;

  constructor(world, anyIsolate) {
    this.#world = world;
    this.#anyIsolate = anyIsolate;
  }

  async open() {
    const { team, platform } = this.#anyIsolate().policy;
    await this.insist("team:red", { op: "configure", limits: team, patch: {} });
    await this.insist("platform", { op: "configure", limits: platform, patch: {} });
    for (const account of ACCOUNTS) await this.#openAccount(account);
  }

  /** One call of any kind. */
  act() {
    const { random, scheduler, scenario } = this.#world;
    const { id, keys } = random.pick(CROWD);
    const object = `account:${id}`;
    const limits = this.#anyIsolate().policy.account;
    const configure = (patch) => this.insist(object, { op: "configure", limits, patch });
    const override = (name, low, high, more) => {
      const to = random.chance(0.3) ? "remove" : { limit: random.between(low, high), ...more };
      return configure({ overrides: [overrideChange(limits, name, to)] });
    };
    const until = scheduler.now + random.between(1, 20_000);
    const deposit = (name, amounts) =>
      // Ids come round again, as those of a payment webhook do.
      this.insist(object, {
        op: "deposit",
        limits,
        id: `d${random.between(1, 12)}`,
        name: nameIn(limits, name),
        amount: random.pick(amounts),
      });
    return random.pick([
      () => deposit("balance", [300, 300, 300, -100]),
      () => deposit("balance", [300]),
      () => deposit("credits", [15, -10]),
      () => configure({ plan: random.pick(["pro", null]) }),
      () => configure({ suspended: true }).then(() => configure({ suspended: false })),
      () => override(random.pick(["window", "slots", "bucket", "keyWindow"]), 1, 12),
      () => override("credits", 0, 120, { until, overage: random.pick([undefined, 0, 10]) }),
      () => this.#changeTeam(),
      () => this.#reset(object, limits),
      () => this.#reset(object, limits, random.pick(keys).id),
      () => (scenario.erases ? this.#eraseAndOpen(random.pick(ERASABLE)) : this.#reset(object, limits)),
      () => this.insist(object, { op: "view", limits }),
    ])();
  }

  /** One call that sets or lifts something with an end, or the standing terms beneath it. */
  setEnding() {
    const { random, scheduler, secrets } = this.#world;
    const { id: account, keys } = random.pick(CROWD);
    const { id } = random.pick(keys);
    const limits = this.#anyIsolate().policy.account;
    const configure = (patch) => this.insist(`account:${account}`, { op: "configure", limits, patch });
    const changeKey = (changes) =>
      this.insist(`account:${account}`, { op: "changeKey", account, id, limits, ...changes });
    const until = scheduler.now + random.between(1, random.pick([3000, 30_000]));
    const override = (...choices) => {
      const [name, low, high] = random.pick(choices);
      const [standing, timed] = [{ limit: random.between(low, high) }, { limit: random.between(low, high), until }];
      const changes = random.pick([[standing, timed], [timed, standing], [timed], [standing], ["end"], ["remove"]]);
      return { overrides: changes.map((to) => overrideChange(limits, name, to)) };
    };
    const anyPlan = () => random.pick(["pro", null, undefined]);
    return random.pick([
      () => configure({ plan: anyPlan(), planUntil: until, nextPlan: anyPlan() }),
      () => configure(random.pick([{ plan: "pro", planUntil: until }, { planUntil: null }])),
      () => configure(override(["credits", 0, 120], ["keyCredits", 5, 80], ["spend", 100, 900])),
      () => configure(override(["window", 1, 20], ["bucket", 1, 20], ["tokenBucket", 40, 400])),
      () => changeKey(override(["keyCredits", 5, 80], ["keyWindow", 1, 8])),
      () => secrets.rotate(id, changeKey),
      () => secrets.expire(changeKey),
    ])();
  }

  overrideTrial(account) {
    const { random } = this.#world;
    const limits = this.#anyIsolate().policy.account;
    const overrides = ["trialCredits", "keyTrial"].map((name) =>
      overrideChange(limits, name, random.pick(["remove", { limit: random.between(0, 40) }])),
    );
    return this.insist(`account:${account}`, { op: "configure", limits, patch: { overrides } });
  }

  /** Tells an account of a policy's periodic limits, as the directory does: never, once or again, and perhaps late. */
  async announce(object, { version, definitions }) {
    const { random, scheduler } = this.#world;
    const limits = { version, definitions: definitions.filter(({ period }) => period) };
    for (let left = random.pick([0, 1, 1, 2]); left > 0; left--) {
      await scheduler.sleep(random.between(0, random.pick([50, 3000, 40_000])));
      await this.#anyIsolate().ask(object, { op: "adopt", limits });
    }
  }

  /** Bills a request, perhaps before its hold has a name, after it has expired, or twice. */
  async settle({ object, requestId, kind, id }) {
    const { random, scheduler } = this.#world;
    let cost = { money: random.between(0, 90) };
    for (let left = random.pick([0, 1, 1, 2]); left > 0; left--) {
      await scheduler.sleep(random.between(0, random.pick([50, 3000, 20_000])));
      const target = id !== undefined && random.chance(0.7) ? { kind, id } : { requestId };
      if (target.kind && random.chance(0.3)) await this.#anyIsolate().release(object, target, random.pick([cost, {}]));
      else await this.insist(object, { op: "settle", target, cost, waitMs: SETTLEMENT_WAIT_MS });
      if (random.chance(0.3)) cost = { money: random.between(0, 90), credits: 2 };
    }
  }

  /** Shared objects come first, so that they show what accounts told them without being woken by a call. */
  async audit() {
    const { account: limits, team, platform } = this.#anyIsolate().policy;
    await this.insist("team:red", { op: "view", limits: team });
    await this.insist("platform", { op: "view", limits: platform });
    for (const { id } of ACCOUNTS) {
      await this.insist(`account:${id}`, { op: "view", limits });
      await this.insist(`account:${id}`, { op: "keys", limits, limit: 10 });
      await this.insist(`account:${id}`, { op: "holds", limit: 10 });
    }
  }

  /** Reads an account's periods, or some days of its usage, often in small pages. */
  async read(object) {
    const { random, scenario } = this.#world;
    if (random.chance(0.35)) return this.insist(object, { op: "periods", limit: 1000 });
    const from = Math.floor(scenario.start / DAY_MS) + random.pick([-1, 0, 0, 1]);
    const [to, by] = [from + random.pick([0, 1, 2]), random.pick([undefined, "key", "route"])];
    const query = this.#usage({ from, to, by, limit: random.pick([1, 4, 1000]) });
    let page = await this.insist(object, query);
    while (page.next) page = await this.insist(object, { ...query, after: page.next });
  }

  /** Reads the whole of an account's history, in each way. */
  async readAll(object) {
    await this.insist(object, { op: "periods", limit: 1000 });
    const first = Math.floor(this.#world.scenario.start / DAY_MS);
    for (const by of [undefined, "key", "route"])
      await this.insist(object, this.#usage({ from: first - 1, to: first + 40, by, limit: 1000 }));
  }

  eraseAddress(address) {
    return this.insist(`ip:${address}`, { op: "erase" });
  }

  #usage(query) {
    return { op: "usage", limits: this.#anyIsolate().policy.account, ...query };
  }

  async #openAccount({ id: account, keys, billingDay }) {
    const object = `account:${account}`;
    const limits = this.#anyIsolate().policy.account;
    for (const key of keys) {
      const overrides = key.id === "b2" ? [overrideChange(limits, "keyCredits", { limit: 9 })] : [];
      this.#world.secrets.forget(key.id);
      await this.insist(object, { op: "addKey", account, key: { ...key, sha256: key.id, overrides }, limits });
    }
    await this.insist(object, { op: "configure", limits, patch: { billingDay } });
    await this.insist(object, { op: "deposit", limits, id: "opening", name: nameIn(limits, "balance"), amount: 500 });
  }

  /** As the admin API erases. The account is back at once, so that requests of its last life meet the new one. */
  async #eraseAndOpen(account) {
    const object = `account:${account.id}`;
    const limits = this.#anyIsolate().policy.account;
    await this.insist(object, { op: "configure", limits, patch: { suspended: true } });
    const { teams } = await this.insist(object, { op: "erase" });
    for (const team of teams) await this.insist(`team:${team}`, { op: "leave", account: account.id });
    await this.#openAccount(account);
  }

  #reset(object, limits, key) {
    const { random } = this.#world;
    const named = limits.definitions.filter(
      ({ type, per }) => RESETTABLE.includes(type) && (per === "key") === (key !== undefined) && random.chance(0.7),
    );
    const used = Object.fromEntries(named.map(({ name }) => [name, random.pick([0, 0, 2])]));
    return this.insist(object, { op: "reset", limits, used, key });
  }

  async #changeTeam() {
    const { random } = this.#world;
    const [name, limit] = random.pick([
      ["teamSpend", random.between(200, 2000)],
      ["teamSlots", random.between(1, 6)],
      ["teamCalls", random.between(0, 70)],
      ["teamCredits", random.between(10, 100)],
    ]);
    const to = random.pick([{ limit }, { limit: UNLIMITED }, "remove"]);
    const limits = this.#anyIsolate().policy.team;
    const patch = { overrides: [overrideChange(limits, name, to)] };
    const { profile } = await this.insist("team:red", { op: "configure", limits, patch });
    const terms = { revision: profile.revision, overrides: profile.overrides };
    await Promise.all(["ana", "ben"].map((id) => this.insist(`account:${id}`, { op: "learn", team: "red", terms })));
  }

  /** Repeats a call until it is answered. */
  async insist(object, command) {
    for (;;) {
      const result = await this.#anyIsolate().ask(object, command);
      if (result.outcome !== "unavailable") return result;
      await this.#world.scheduler.sleep(this.#world.random.between(100, 3000));
    }
  }
}
