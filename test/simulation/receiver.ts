/** After this long the production `deliver` gives up. */
const TIMEOUT_MS = 15_000;

/** The operator's webhook endpoint. Its troubles are not faults, since they must change no answer to a request. */
export class Receiver {
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** Resolves to why the delivery failed, if it did. */
  async receive(delivery) {
    const world = this.#world;
    const { random, scheduler, scenario } = world;
    const isTroubled = world.stormy && random.chance(scenario.receiverTrouble);
    const trouble = isTroubled ? random.pick(["failDelivery", "hangDelivery"]) : undefined;
    delivery.accepted = !trouble;
    world.count(trouble ?? delivery.body.type);
    await scheduler.sleep(trouble === "hangDelivery" ? TIMEOUT_MS : world.latency());
    return trouble && { error: trouble };
  }
}
