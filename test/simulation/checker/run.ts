/** Stands for "unlimited". It is finite, so that it can be multiplied by nothing. */
export const UNLIMITED = Number.MAX_SAFE_INTEGER;
/** A Worker keeps trying a correction for 25 s. Its last try, and a slow network, may add to that. */
export const TRIES_MS = 37_000;

export const amountOf = (written) => (written === "unlimited" ? UNLIMITED : written);
export const msOf = (written) => Number.parseInt(written, 10);
export const firstName = (name) => name.replace("_renamed", "");
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

export const isRate = ({ type }) => type === "sliding-window" || type === "token-bucket";
export const isBilled = ({ type }) => type === "quota" || type === "spend" || type === "balance";
export const isShared = ({ per }) => per === "team" || per === "platform";
/** The object of an address, or of one value of a limit per platform, deletes itself. */
export const isForgettable = (object) => /^(ip|value):/.test(object);

/**
 * One history, with what the checks need to look up in it. Its times are moments of true time, and an event that took
 * time lasts `from` one `to` another. A limit goes by the name that the first policy gives it.
 */
export class Run {
  /** By name. Each has the first policy's settings, and in `versions` those of each policy. */
  limits = new Map();
  #byType;
  #found = new Map();
  #arrivals;
  #deaths;

  constructor(scenario, history, expect) {
    Object.assign(this, { scenario, expect, routes: scenario.documents[0].routes });
    this.#byType = Map.groupBy(history, ({ type }) => type);
    this.#arrivals = Map.groupBy(this.all("arrival"), ({ object, id }) => `${object} ${id}`);
    this.#deaths = new Map(this.all("death").map(({ isolate, from }) => [isolate, from]));
    this.firstFault = this.all("fault")[0]?.from ?? Infinity;
    this.quietAt = this.all("quiet")[0].from;
    for (const [name, settings] of Object.entries(scenario.documents[0].limits)) {
      const versions = scenario.documents.map(({ limits, plans, shadow }) => {
        const named = Object.keys(limits).find((each) => firstName(each) === name);
        return { ...limits[named], pro: plans.pro[named], inShadowPolicy: shadow };
      });
      // Each value's object decides such a limit by itself, so nothing about it is shared.
      const per = settings.by && settings.per === "platform" ? "value" : settings.per;
      this.limits.set(name, { ...settings, per, name, versions, windowMs: settings.window && msOf(settings.window) });
    }
  }

  all(type, object) {
    const all = this.#byType.get(type) ?? [];
    if (!object) return all;
    return this.once(type, () => Map.groupBy(all, (event) => event.object)).get(object) ?? [];
  }

  once(key, find) {
    if (!this.#found.has(key)) this.#found.set(key, find());
    return this.#found.get(key);
  }

  /** Each time that a request, a lease or a change reached its object. */
  arrivalsOf({ object, id }) {
    return this.#arrivals.get(`${object} ${id}`) ?? [];
  }

  diedAt({ isolate }) {
    return this.#deaths.get(isolate) ?? Infinity;
  }

  accountOf(object) {
    return this.scenario.accounts.find(({ id }) => `account:${id}` === object);
  }

  teamOf({ object, caller }) {
    return this.accountOf(object)?.keys.find(({ id }) => id === caller.key).team;
  }

  /** The limits of its route that this admission is about. A limit per team leaves out a key that has none. */
  limitsOf(admission) {
    const [kind, name] = admission.object.split(":");
    if (kind === "value") return [this.limits.get(name)];
    const isAddress = kind === "ip";
    return this.routes[admission.route].limits
      .map((each) => this.limits.get(each))
      .filter(({ per }) => per !== "value")
      .filter(({ per }) => (per === "ip") === isAddress && (per !== "team" || this.teamOf(admission)));
  }

  /** Each time that a change may have been made. One that `isSure` was made. */
  executionsOf(change) {
    return this.arrivalsOf(change)
      .filter(({ outcome, created }) => outcome !== "rejected" && created !== false)
      .map(({ from, to, outcome, repeated }) => ({ from, to, isSure: outcome === "done", repeated, change }));
  }

  executions(object, key, isFit) {
    return this.once(`executions ${object} ${key}`, () =>
      this.all("change", object)
        .filter(isFit)
        .flatMap((change) => this.executionsOf(change)),
    );
  }

  erasures(object) {
    return this.executions(object, "erasures", ({ erases }) => erases);
  }

  /** Each time that a call may have closed periods: all of them, or those that the end of a timed plan changes. */
  closings(object) {
    return this.executions(object, "closings", ({ closes, settings }) => closes || settings?.timedPlan === null);
  }

  /** A closing moves its object's clock on to the next millisecond. This is how far that may be ahead at a moment. */
  aheadMs(object, moment) {
    const closings = this.closings(object);
    if (closings.length === 0) return 0;
    const since = Math.floor(moment) - closings.length - this.steppedMs(object, moment);
    return closings.filter(({ from, to }) => from <= moment && to >= since).length;
  }

  /** When a lease came back. An erasure forgets that, and a request for it that comes late is then granted anew. */
  backAt(lease) {
    const isAfter = (erasure) =>
      erasure.to > lease.from &&
      this.arrivalsOf(lease).some(({ to }, index) => to > erasure.from && (index > 0 || to > lease.to));
    return this.erasures(lease.object).some(isAfter) ? Infinity : (lease.to ?? Infinity);
  }

  /** How far an object's clock has stepped back by this moment. */
  steppedMs(object, moment) {
    const clocks = this.all("clock", object);
    return clocks.length > 1
      ? (clocks.findLast(({ from }) => from <= moment) ?? clocks[0]).behindMs - clocks[0].behindMs
      : 0;
  }

  /** A ledger's time stands still after its clock has stepped back, and after a closing has put it ahead. */
  mayStandStill(object, moment) {
    return this.steppedMs(object, moment) + this.aheadMs(object, moment) > 0;
  }

  /** The earliest and the latest time that an object's clock may show between two moments. */
  clock(object, from, to) {
    const zero = this.scenario.start - (this.all("clock", object)[0]?.behindMs ?? 0);
    return [zero + Math.floor(from) - this.steppedMs(object, to), zero + Math.floor(to) + this.aheadMs(object, to)];
  }

  /** The first and the last moment at which an object's clock may reach this time. */
  whenShown(object, at) {
    const first = at - this.clock(object, 0, 0)[1];
    return [first - this.aheadMs(object, first), first + this.steppedMs(object, Infinity)];
  }

  crashes(object, from, to) {
    return this.all("crash", object).filter((crash) => crash.from >= from && crash.from <= to);
  }
}
