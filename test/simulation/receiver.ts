/** After this long the production `deliver` gives up. */
const TIMEOUT_MS = 15_000;
/** How long each trouble asks the sender to wait. A 410 asks for ever. */
export const TROUBLES = {
  failDelivery: undefined,
  hangDelivery: undefined,
  retryAfter: 20_000,
  gone: Number.MAX_SAFE_INTEGER,
};

/** The operator's webhook endpoint. Its troubles are not faults, since they must change no answer to a request. */
export class Receiver {
  /** The objects that it has answered with 410, whose events wait for a resend. */
  paused = new Set();
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** Resolves to why the delivery failed, if it did. */
  async receive(sender, id, body) {
    const world = this.#world;
    const { random, scheduler, scenario } = world;
    const isTroubled = world.stormy && random.chance(scenario.receiverTrouble);
    const troubles = random.chance(0.1) ? ["retryAfter", "gone"] : ["failDelivery", "hangDelivery"];
    const trouble = isTroubled ? random.pick(troubles) : undefined;
    // Another object delivers an erased account's events.
    const object = body.data.account ? `account:${body.data.account}` : sender;
    world.record({ type: "delivery", object, id, body, accepted: !trouble });
    world.count(trouble ?? body.type);
    if (trouble === "gone") this.paused.add(sender);
    await scheduler.sleep(trouble === "hangDelivery" ? TIMEOUT_MS : world.latency());
    return trouble && { error: trouble, waitMs: TROUBLES[trouble] };
  }
}
