/** The secrets that keys have been given, and the admin calls that end one. A key's first secret is its id. */
export class Secrets {
  #world;
  /** By key, the oldest first. Only a rotated key is here. */
  #given = new Map();
  #rotations = 0;

  constructor(world) {
    this.#world = world;
  }

  /** Some clients have yet to hear of the last rotations. */
  callerOf(account, key) {
    const { random } = this.#world;
    const given = this.#given.get(key);
    return { account, key, sha256: given ? random.pick([given.at(-1), random.pick(given.slice(-3))]) : key };
  }

  /** The key has been made again. */
  forget(key) {
    this.#given.delete(key);
  }

  /** `changeKey` sends changes of this key. */
  async rotate(key, changeKey) {
    const { random } = this.#world;
    const sha256 = `${key}.${++this.#rotations}`;
    const { outcome } = await changeKey({ rotate: { sha256, graceMs: random.between(0, random.pick([1500, 9000])) } });
    if (outcome === "done") this.#given.set(key, [...(this.#given.get(key) ?? [key]), sha256]);
  }

  /** The key is given more time a while after its end, so that the rest of the history has its traffic. */
  async expire(changeKey) {
    const { random, scheduler } = this.#world;
    await changeKey({ expiresAt: scheduler.now + random.between(0, 3000) });
    await scheduler.sleep(random.between(1000, 6000));
    await changeKey({ expiresAt: null });
  }
}
