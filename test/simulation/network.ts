/** With a Worker's 25 s of trying again, this keeps every message within the 60 s for which ids are remembered. */
const LONGEST_DELAY_MS = 8000;

/** Carries calls to objects, from Workers and from other objects, as JSON text. */
export class Network {
  #world;

  constructor(world) {
    this.#world = world;
  }

  call(name, commands, budgetMs) {
    const world = this.#world;
    const object = world.object(name);
    const text = JSON.stringify(commands);
    return new Promise((resolve, reject) => {
      const isRecall = commands[0].op === "recall";
      if (isRecall) world.record({ type: "recall", object: name });
      if (isRecall && this.#isCutOff(object)) return this.#lose(reject);
      if (world.strikes("loseCall")) return this.#lose(reject);
      // The caller may hear of a broken connection while its call is still on the way, or running.
      const unheard = world.strikes("loseReply");
      if (unheard) this.#lose(reject);
      const back = (settle) => unheard || this.#travel(settle);
      this.#travel(() => {
        if (world.scheduler.now < object.downUntil) return this.#lose(reject);
        object.run(text, budgetMs).then(
          (reply) => {
            back(() => resolve(JSON.parse(reply)));
            if (world.strikes("repeat")) this.#repeat(object, JSON.parse(text), JSON.parse(reply), budgetMs);
          },
          (error) => back(() => reject(error)),
        );
      });
    });
  }

  /**
   * A copy that nobody waits for. A refusal stores nothing, so a copy of one would be a new request;
   * the runtime makes none, and those come only from the Worker's own second try.
   */
  #repeat(object, commands, results, budgetMs) {
    const done = commands.filter((_, index) => ["admitted", "done"].includes(results[index].outcome));
    this.#world.scheduler.after(this.#anyDelay(), () => object.run(JSON.stringify(done), budgetMs).catch(() => {}));
  }

  /** Its owners cannot reach it for a while, though its callers can, so it goes on spending its slices. */
  #isCutOff(object) {
    const world = this.#world;
    if (world.strikes("loseRecall")) object.cutOffUntil = world.scheduler.now + world.random.between(1, 15_000);
    return world.scheduler.now < object.cutOffUntil;
  }

  #travel(arrive) {
    const world = this.#world;
    world.scheduler.after(world.strikes("delay") ? this.#anyDelay() : world.latency(), arrive);
  }

  #anyDelay() {
    const { random } = this.#world;
    return random.between(0, random.pick([50, 2500, LONGEST_DELAY_MS]));
  }

  /** Silence, or one of the runtime's errors. */
  #lose(reject) {
    const { random, scheduler } = this.#world;
    const flags = random.pick([undefined, {}, { retryable: true }, { retryable: true }, { overloaded: true }]);
    if (flags) scheduler.after(this.#world.latency(), () => reject(Object.assign(new Error("connection lost"), flags)));
  }
}
