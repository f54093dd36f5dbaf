/** Applies changes to overrides, which are by limit, each as `{ standing, timed }`. */
export function changeOverrides(overrides, changes = []) {
  for (const { names, to } of changes) {
    const { standing, timed } = overrides[names[0]] ?? {};
    if (to === "remove") overrides[names[0]] = {};
    else if (to === "end") overrides[names[0]] = { standing };
    else overrides[names[0]] = to.until === undefined ? { standing: to, timed } : { standing, timed: to };
  }
  return overrides;
}

/** Which numbers are in force for an account: by policy version, plan and overrides. */
export class Terms {
  profile = { overrides: {} };
  /** By id, each key's team and overrides. */
  keys = new Map();
  #team = { revision: -1, overrides: {} };
  #timedPlan;
  #newest = new Map();

  configure({ overrides, planUntil: until, nextPlan, ...patch }, now) {
    if (until === null) this.#timedPlan = undefined;
    if (until) {
      this.#timedPlan = { plan: patch.plan === undefined ? this.#plan(now) : patch.plan, until };
      patch.plan = nextPlan === undefined ? this.profile.plan : nextPlan;
    }
    this.profile = { ...this.profile, ...patch };
    changeOverrides(this.profile.overrides, overrides);
  }

  addKey({ id, team, overrides }) {
    if (!this.keys.has(id)) this.keys.set(id, { team, overrides: changeOverrides({}, overrides) });
  }

  /** No team here has a timed override. */
  learn({ revision, overrides }) {
    const changes = Object.entries(overrides).map(([name, to]) => ({ names: [name], to }));
    if (revision > this.#team.revision) this.#team = { revision, overrides: changeOverrides({}, changes) };
  }

  teach({ version, definitions }) {
    for (const definition of definitions)
      if (!(this.#newest.get(definition.name)?.version >= version))
        this.#newest.set(definition.name, { version, definition });
  }

  /** A command's definitions, or newer ones that the account has been taught. */
  definitions({ version, definitions }) {
    return definitions.map((definition) => {
      const known = this.#newest.get(definition.name);
      return known?.version >= version ? known.definition : definition;
    });
  }

  newest({ name }) {
    return this.#newest.get(name).definition;
  }

  versionOf({ name }) {
    return this.#newest.get(name).version;
  }

  limit(definition, key, now) {
    return this.special(definition, key, now) ?? definition.limit;
  }

  /** The number that a plan or an override puts in place of the policy's, if any. */
  special(definition, key, now) {
    return this.#layers(definition, key, now)[0]?.limit;
  }

  /** When the first of the timed overrides ends. */
  until(definition, key, now) {
    return Math.min(...this.#layers(definition, key, now).map(({ until = Infinity }) => until));
  }

  /** How much is admitted past the limit. */
  overage(definition, key, now) {
    return (
      [...this.#layers(definition, key, now), definition].find(({ overage }) => overage !== undefined)?.overage ?? 0
    );
  }

  #plan(now) {
    return (now < this.#timedPlan?.until ? this.#timedPlan : this.profile).plan;
  }

  /** The overrides and the plan that are in force, the strongest first. */
  #layers({ name, per, plans }, key, now) {
    if (per === "platform") return [];
    const nearest = { key: this.keys.get(key), team: this.#team }[per]?.overrides[name];
    const own = this.profile.overrides[name];
    const layers = [nearest?.timed, nearest?.standing, own?.timed, own?.standing, plans?.[this.#plan(now)]];
    return layers.filter((layer) => layer && !(layer.until <= now));
  }
}
