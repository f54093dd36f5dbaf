import { drawCost } from "./origin.ts";
import { DEAREST, drawNumbers } from "./policies.ts";
import { valueObject } from "./product.ts";
import { ACCOUNTS, TEAMS, VALUES } from "./scenario.ts";

const DAY_MS = 86_400_000;
const SETTLEMENT_WAIT_MS = 25 * 3_600_000;
const RELEASE_WAIT_MS = 60_000;
const NEVER = Number.MAX_SAFE_INTEGER;

const FUNDED = ["quota", "spend", "balance"];
const RESETTABLE = ["sliding-window", "token-bucket", "quota", "spend"];
const OWNERS = [...TEAMS.map((team) => `team:${team}`), "platform"];
const OWN = ["account", "key"];

const stored = (amount) => (amount === "unlimited" ? Number.MAX_SAFE_INTEGER : amount);
const namesOf = ({ name, storedAs = [name] }) => storedAs;

/**
 * The admin calls. Each change goes into the history in the operator's own words, and its command carries its number,
 * so that the checker needs to know no command.
 */
export class Operator {
  #world;
  #anyIsolate;
  #changes = 0;
  /** By key, the secrets that it has been given, the oldest first. */
  #secrets = new Map();
  /** The grants that have been sold, each with its `account` and `id`. */
  #grants = [];

  constructor(world, anyIsolate) {
    this.#world = world;
    this.#anyIsolate = anyIsolate;
  }

  async open() {
    for (const account of ACCOUNTS) await this.#openAccount(account);
  }

  /** Some clients have yet to hear of the last rotations. */
  secretOf(key) {
    const { random } = this.#world;
    const given = this.#secrets.get(key);
    return random.pick([given.at(-1), random.pick(given.slice(-3))]);
  }

  // The changes that a scenario may name. Each is given an account, one of its keys, the limits that it is using, and its value.

  /** A payment webhook may come again, and a mistaken one may use its id for another amount. */
  async deposit({ id: account }) {
    const { random } = this.#world;
    const limit = this.#anyLimit(({ type, per, by }) => FUNDED.includes(type) && !by && per === "account");
    if (!limit) return;
    const [id, amount] = [`deposit${++this.#changes}`, random.pick([8, 8, 3, -2]) * DEAREST[limit.unit]];
    const amounts = [amount].concat(random.pick([[], [amount], [amount + 1]]));
    for (const each of amounts) await this.#deposit(account, limit, id, each);
  }

  /** Sells a pack, which may end with the period, on a date or never. */
  async grant({ id: account }) {
    const { random, scenario, scheduler } = this.#world;
    const limit = this.#anyLimit(({ period, per, by }) => period && !by && per === "account");
    if (!limit) return;
    const [id, amount] = [`grant${++this.#changes}`, random.pick(scenario.grantSizes) * DEAREST[limit.unit]];
    const date = random.pick([this.#soon(), this.#soon(), scenario.midnight, scheduler.now + 10 * DAY_MS]);
    const endsAt = { never: NEVER, date }[random.pick(scenario.grantEnds)];
    for (let left = random.pick([1, 1, 2]); left > 0; left--) {
      const { result } = await this.#deposit(account, limit, id, amount, endsAt);
      if (result.outcome !== "done") return;
    }
    this.#grants.push({ account, id });
  }

  /** Takes back a pack, which may be paying for requests in flight, or be spent, over or reversed already. */
  async reverse({ id: account }) {
    const { random, scheduler } = this.#world;
    const [object, limits] = [`account:${account}`, this.#limits(OWN)];
    const look = () => this.#ask({ type: "view", object, version: limits.version }, { op: "view", limits });
    const nextToPay = (await look()).result.meters.flatMap(({ grants }) => grants?.[0] ?? []);
    const sold = this.#grants.filter((each) => each.account === account);
    const grant = random.pick(random.pick([nextToPay, nextToPay, sold]));
    if (!grant) return;
    const reversal = { id: `reversal${++this.#changes}`, reverses: grant.id };
    for (let left = random.pick([1, 1, 2]); left > 0; left--)
      await this.#change(object, { reversal }, { op: "reverse", limits, ...reversal });
    await scheduler.sleep(random.between(0, 10_000));
    await look();
  }

  /** Closes the account's periods, perhaps with a change of plan. */
  close({ id }) {
    const settings = this.#world.random.pick([{}, { plan: "pro" }, { plan: null }]);
    return this.#configure(`account:${id}`, settings, { ...settings, closePeriod: true });
  }

  /** Replaces an account with a backup of this instant. What it owes a team or the platform would need theirs too. */
  async restore({ id }) {
    const { limits } = this.#world.scenario.documents[0];
    if (Object.values(limits).some(({ per }) => per === "team" || per === "platform")) return;
    const object = `account:${id}`;
    if (await this.#world.object(object).restore(`backup${++this.#changes}`))
      await this.#insist(object, { op: "pause", paused: false });
  }

  plan({ id }) {
    const { random } = this.#world;
    const [plan, next] = [0, 1].map(() => random.pick(["pro", null]));
    const until = this.#soon();
    const [settings, patch] = random.pick([
      [{ plan }, { plan }],
      [
        { timedPlan: { plan, until }, plan: next },
        { plan, planUntil: until, nextPlan: next },
      ],
      [{ timedPlan: null }, { planUntil: null }],
    ]);
    return this.#configure(`account:${id}`, settings, patch);
  }

  override({ id: account }, usedKey, inUse) {
    const { random, scenario } = this.#world;
    const limit = this.#anyLimit(({ name }) => scenario.adjustable.includes(name) && inUse.includes(name));
    if (!limit) return;
    const key = limit.per === "key" && random.chance(0.4) ? usedKey : undefined;
    const [standing, timed] = [{}, { until: this.#soon() }].map((end) => ({ ...this.#numbers(limit), ...end }));
    const steps = random.pick([
      [standing, timed],
      [timed, standing],
      [timed],
      [standing],
      [standing],
      ["end"],
      ["remove"],
    ]);
    const settings = {};
    for (const step of steps) {
      if (step !== standing) settings[`timed ${limit.name} ${key ?? ""}`] = step === timed ? timed : null;
      if (step === standing || step === "remove")
        settings[`standing ${limit.name} ${key ?? ""}`] = step === standing ? standing : null;
    }
    const overrides = steps.map((to) => ({ names: this.#storedNames(limit), to }));
    if (key) return this.#changeKey(account, key, settings, { overrides });
    return this.#configure(`account:${account}`, settings, { overrides });
  }

  /** As the admin API does it: the team has it first, and the call returns once its accounts do. */
  async teamOverride() {
    const { random } = this.#world;
    const limit = this.#anyLimit(({ per }) => per === "team");
    if (!limit) return;
    const to = random.pick([this.#numbers(limit), "remove", limit.burst ? "remove" : { limit: stored("unlimited") }]);
    const settings = { [`standing ${limit.name} `]: to === "remove" ? null : to };
    const command = {
      op: "configure",
      limits: this.#limits(["team"]),
      patch: { overrides: [{ names: this.#storedNames(limit), to }] },
    };
    const change = await this.#change("team:red", { settings }, command);
    const { revision, overrides } = change.result.profile;
    const members = ACCOUNTS.filter(({ keys }) => keys.some(({ team }) => team === "red"));
    const learn = { op: "storeTeam", team: "red", terms: { revision, overrides } };
    await Promise.all(members.map(({ id }) => this.#insist(`account:${id}`, learn)));
    change.to = this.#world.moment();
  }

  async suspend({ id }) {
    const { random, scheduler } = this.#world;
    await this.#suspend(id, true);
    await scheduler.sleep(random.between(0, 1500));
    await this.#suspend(id, false);
  }

  reset({ id }, usedKey, _inUse, value = VALUES[0]) {
    const { random } = this.#world;
    const key = random.chance(0.4) ? usedKey : undefined;
    const limits = this.#limits(OWN);
    const named = limits.definitions.filter(
      ({ type, per }) => RESETTABLE.includes(type) && (per === "key") === (key !== undefined) && random.chance(0.7),
    );
    const used = Object.fromEntries(named.map(({ name }) => [name, 0]));
    const resets = named.map((definition) => `${namesOf(definition)[0]} ${key ?? ""}${definition.by ? value : ""}`);
    const values = Object.fromEntries(named.flatMap(({ name, by }) => (by ? [[name, value]] : [])));
    return this.#change(`account:${id}`, { resets }, { op: "reset", limits, used, key, values });
  }

  /** As the admin API erases. The account is back at once, so that requests of its last life meet the new one. */
  async erase(account) {
    // The checker does not follow a change of billing day, which opening the account again would be.
    if (account.billingDay) return;
    await this.#suspend(account.id, true);
    const { result } = await this.#change(`account:${account.id}`, { erases: true }, { op: "erase" });
    for (const team of result.teams) await this.#insist(`team:${team}`, { op: "leave", account: account.id });
    await this.#openAccount(account);
  }

  /** Rotates a key, revokes an account's second one, or lets one expire and then gives it more time. */
  async endSecret({ id: account, keys }, id) {
    const { random, scheduler } = this.#world;
    if (id !== keys[0].id && random.chance(0.15))
      return this.#changeKey(account, id, { [`revoked ${id}`]: true }, { revoked: true });
    if (random.chance(0.5)) {
      const rotate = { sha256: `${id}.${++this.#changes}`, graceMs: random.between(0, random.pick([1500, 9000])) };
      const { result } = await this.#changeKey(account, id, { [`secret ${id}`]: rotate }, { rotate });
      if (result.outcome === "done") this.#secrets.get(id).push(rotate.sha256);
      return;
    }
    for (const expiresAt of [scheduler.now + random.between(0, random.pick([1500, 3000])), null]) {
      await this.#changeKey(account, id, { [`expiry ${id}`]: expiresAt }, { expiresAt });
      await scheduler.sleep(random.between(1000, 5000));
    }
  }

  /** Tells an account of a policy's periodic limits, as the directory does: never, once or again, and perhaps late. */
  async announce({ id }, version) {
    const { random, scheduler } = this.#world;
    const definitions = this.#limits(OWN, version).definitions.filter(({ period }) => period);
    for (let left = random.pick([0, 1, 1, 2]); left > 0; left--) {
      await scheduler.sleep(random.between(0, random.pick([50, 3000, 40_000])));
      await this.#change(
        `account:${id}`,
        { announces: true },
        { op: "storeDefinitions", limits: { version, definitions } },
      );
    }
  }

  /** Bills a request, perhaps before its hold has a name, after it has expired, or twice. */
  async settle(admission, hold) {
    const { random, scheduler } = this.#world;
    const { object, id: requestId } = admission;
    const target = hold && random.chance(0.7) ? hold : { requestId };
    const release = (target === hold && random.chance(0.3)) || undefined;
    let cost;
    for (let left = random.pick([0, 1, 1, 2]); left > 0; left--) {
      await scheduler.sleep(random.between(1, random.pick([50, 3000, 20_000])));
      if (!cost || (!release && random.chance(0.5))) cost = drawCost(random, Object.keys(admission.cost));
      const command = { op: "settle", target, cost, release, waitMs: release ? RELEASE_WAIT_MS : SETTLEMENT_WAIT_MS };
      await this.#ask({ type: "settlement", object, id: requestId, cost, release }, command);
    }
  }

  /** Sends a settlement of money again, by its request's id. */
  async settleAgain() {
    const settled = ({ type, cost, result }) => type === "settlement" && cost.money && result.status === "settled";
    const { object, id, cost } = this.#world.history.find(settled) ?? {};
    if (id)
      await this.#ask(
        { type: "lateSettlement", object, id },
        { op: "settle", target: { requestId: id }, cost, waitMs: 0 },
      );
  }

  /** Reads an account's meters, and those of its keys and values. */
  async view({ id, keys }) {
    const [object, limits] = [`account:${id}`, this.#limits(OWN)];
    const { version } = limits;
    await this.#ask({ type: "view", object, version }, { op: "view", limits });
    await this.#ask({ type: "view", object, version }, { op: "keys", limits, limit: 10 });
    for (const definition of limits.definitions.filter(({ by }) => by)) {
      const key = definition.per === "key" ? this.#world.random.pick(keys).id : undefined;
      const command = { op: "viewValue", limits: { version, definitions: [definition] }, key };
      for (const value of VALUES)
        await this.#ask({ type: "view", object, version, key, value }, { ...command, hash: value });
    }
  }

  /** Shared objects come first, so that they show what accounts told them without being woken by a call. */
  async audit() {
    for (const object of OWNERS) {
      const { version, definitions } = this.#limits([object.split(":")[0]]);
      const limits = { version, definitions: definitions.filter(({ by }) => !by) };
      await this.#ask({ type: "view", object, version }, { op: "view", limits });
      for (const definition of definitions.filter(({ by }) => by)) {
        const command = { op: "viewValue", limits: { version, definitions: [{ ...definition, by: undefined }] } };
        for (const value of VALUES)
          await this.#ask(
            { type: "view", object: valueObject(namesOf(definition)[0], value), version, value },
            command,
          );
      }
    }
    for (const account of ACCOUNTS) {
      await this.view(account);
      await this.#ask({ type: "holds", object: `account:${account.id}` }, { op: "holds", limit: 10 });
      // A view leaves out the room that is on lease, which only a request is shown.
      const limits = this.#limits(["account"]);
      const check = { op: "check", id: "audit", limits, caller: { account: account.id }, cost: {} };
      await this.#ask({ type: "leftOnLease", object: `account:${account.id}` }, check);
    }
    // This recalls every slice that is still out.
    for (const object of OWNERS) await this.#insist(object, { op: "collect" });
  }

  /** Ends the pauses that a 410 began. An erased account's events may have taken one along. */
  async resend() {
    const erased = [...this.#world.objects.keys()].filter((name) => name.startsWith("erased:"));
    const { paused } = this.#world.receiver;
    for (const object of paused.size > 0 ? [...paused, ...erased] : [])
      await this.#insist(object, { op: "events", resend: true, limit: 1000 });
  }

  /** Reads an account's periods, its undelivered events, and its usage in each way and often in small pages. */
  async readBills({ id }) {
    const { random, scenario } = this.#world;
    const object = `account:${id}`;
    await this.#ask({ type: "undelivered", object }, { op: "events", limit: 10 });
    await this.#ask({ type: "periods", object }, { op: "periods", limit: 1000 });
    await this.#ask({ type: "funds", object }, { op: "view", limits: this.#limits(OWN) });
    const first = Math.floor(scenario.start / DAY_MS);
    for (const by of [undefined, "key", "route"]) {
      const query = { op: "usage", limits: this.#limits(OWN), from: first - 1, to: first + 40, by };
      const usage = this.#world.record({ type: "usage", object, by, items: [] });
      for (let page; !page || page.next; usage.items.push(...page.items))
        page = await this.#insist(object, { ...query, after: page?.next, limit: random.pick([1, 4, 1000]) });
    }
  }

  async #openAccount({ id: account, keys, billingDay }) {
    const object = `account:${account}`;
    for (const { id, team } of keys) {
      this.#secrets.set(id, [id]);
      const command = { op: "addKey", account, key: { id, team, sha256: id }, limits: this.#limits(OWN) };
      await this.#change(object, { settings: { [`secret ${id}`]: { sha256: id } } }, command);
    }
    await this.#configure(object, {}, { billingDay });
    const { documents, size } = this.#world.scenario;
    for (const [name, limit] of Object.entries(documents[0].limits)) {
      const amount = (size === "roomy" ? 40 : 8) * DEAREST[limit.unit];
      if (limit.type === "balance") await this.#deposit(account, { name }, `opening${++this.#changes}`, amount);
    }
  }

  #deposit(account, { name: limit }, id, amount, endsAt) {
    const limits = this.#limits(OWN);
    const { name } = limits.definitions.find((definition) => namesOf(definition)[0] === limit);
    return this.#change(
      `account:${account}`,
      { deposit: { id, limit, amount, endsAt } },
      { op: "deposit", limits, id, name, amount, endsAt },
    );
  }

  #suspend(account, suspended) {
    return this.#configure(`account:${account}`, { suspended }, { suspended });
  }

  #configure(object, settings, patch) {
    return this.#change(
      object,
      { settings, closes: patch.closePeriod },
      { op: "configure", limits: this.#limits(OWN), patch },
    );
  }

  #changeKey(account, id, settings, changes) {
    const command = { op: "changeKey", account, id, limits: this.#limits(OWN), ...changes };
    return this.#change(`account:${account}`, { settings }, command);
  }

  #change(object, meaning, command) {
    const id = `change${++this.#changes}`;
    const event = { type: "change", id, object, version: command.limits?.version, ...meaning };
    return this.#ask(event, { ...command, change: id });
  }

  /** Gives the event, with the call's result. */
  async #ask(event, command) {
    this.#world.record(event);
    const result = await this.#insist(event.object, command);
    return Object.assign(event, { result, to: this.#world.moment() });
  }

  /** Repeats a call until it is answered. */
  async #insist(object, command) {
    for (;;) {
      const result = await this.#anyIsolate().ask(object, command);
      if (result.outcome !== "unavailable") return result;
      await this.#world.scheduler.sleep(this.#world.random.between(100, 3000));
    }
  }

  #limits(pers, version = this.#anyIsolate().version) {
    const all = [...this.#world.policies[version - 1].limits.values()].map(({ definition }) => definition);
    return { version, definitions: all.filter(({ per }) => pers.includes(per)) };
  }

  /** One of the first policy's limits, with its name. */
  #anyLimit(isFit) {
    const { random, scenario } = this.#world;
    const all = Object.entries(scenario.documents[0].limits).map(([name, limit]) => ({ name, ...limit }));
    return random.pick(all.filter(isFit));
  }

  #storedNames({ name, per }) {
    return this.#limits([per])
      .definitions.map(namesOf)
      .find(([first]) => first === name);
  }

  #numbers(limit) {
    const { random, scenario } = this.#world;
    const numbers = drawNumbers(random, limit, random.pick([scenario.size, scenario.size, "tight"]));
    return Object.fromEntries(Object.entries(numbers).map(([field, amount]) => [field, stored(amount)]));
  }

  #soon() {
    const { random, scheduler } = this.#world;
    return scheduler.now + random.between(1, random.pick([3000, 30_000]));
  }
}
