/** Which numbers are in force for an account: by policy version, plan and overrides. */
export class Terms {
  profile = { overrides: {} };
  keys = new Map();
  #team = { revision: -1, overrides: {} };
  #newest = new Map();

  configure({ overrides, ...patch }) {
    this.profile = { ...this.profile, ...patch, overrides: { ...this.profile.overrides, ...overrides } };
  }

  learn(terms) {
    if (terms.revision > this.#team.revision) this.#team = terms;
  }

  /** A request teaches the account its definitions. An admin call only uses them. */
  definitions({ version, definitions }, teaches) {
    return definitions.map((definition) => {
      const known = this.#newest.get(definition.name);
      if (known?.version >= version) return known.definition;
      if (teaches) this.#newest.set(definition.name, { version, definition });
      return definition;
    });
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

  /** How much is admitted past the limit. */
  overage(definition, key, now) {
    return (
      [...this.#layers(definition, key, now), definition].find(({ overage }) => overage !== undefined)?.overage ?? 0
    );
  }

  /** The overrides and the plan that are in force, the strongest first. */
  #layers({ name, per, plans }, key, now) {
    if (per === "platform") return [];
    const nearest = { key: this.keys.get(key), team: this.#team }[per];
    const layers = [nearest?.overrides[name], this.profile.overrides[name], plans?.[this.profile.plan]];
    return layers.filter((layer) => layer && !(layer.until <= now));
  }
}
