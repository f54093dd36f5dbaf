// Runs in workerd, around any Worker and object class. It adds distance, a ceiling of calls and counts,
// and passes methods, arguments and results through unread.
import { env as settings } from "cloudflare:workers";

const { roundTripMs, serviceMs, backlogMs } = JSON.parse(settings.WORLD);

const realNow = Date.now;
let skippedMs = 0;
Date.now = () => realNow() + skippedMs;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Every object lives in one isolate, so that isolate can count for them all. */
const counts = { accountCalls: 0, platformCalls: 0, directoryCalls: 0, trafficCalls: 0, overloaded: 0, rows: 0 };
const objectNames = new Set();

function distantStub(stub) {
  const call = async (method, args) => {
    await sleep(roundTripMs / 2);
    try {
      return await stub.arrive(method, args);
    } finally {
      await sleep(roundTripMs / 2);
    }
  };
  // A stub with a `then` would be taken for a promise.
  return new Proxy({}, { get: (_, method) => (method === "then" ? undefined : (...args) => call(method, args)) });
}

const distantNamespace = (namespace) =>
  namespace && {
    idFromName: (name) => namespace.idFromName(name),
    get: (...args) => distantStub(namespace.get(...args)),
    getByName: (...args) => distantStub(namespace.getByName(...args)),
  };
const distantEnv = { ...settings };
for (const binding of ["LIMITER", "DIRECTORY", "TRAFFIC"]) distantEnv[binding] = distantNamespace(settings[binding]);

export function distantObject(Real) {
  return class extends Real {
    /** When the last call in the queue will have been served. */
    #freeAt = 0;

    constructor(ctx) {
      for (const [target, methods] of [
        [ctx.storage.kv, ["put", "delete"]],
        [ctx.storage, ["put", "delete", "setAlarm"]],
      ]) {
        for (const method of methods) {
          const real = target[method].bind(target);
          target[method] = (...args) => {
            counts.rows++;
            return real(...args);
          };
        }
      }
      super(ctx, distantEnv);
      objectNames.add(ctx.id.name);
    }

    #countCall() {
      const kind = `${this.ctx.id.name}Calls`;
      counts[kind in counts ? kind : "accountCalls"]++;
    }

    async arrive(method, args) {
      this.#countCall();
      const now = realNow();
      if (this.#freeAt - now > backlogMs) {
        counts.overloaded++;
        throw Object.assign(new Error("Durable Object is overloaded. Too many requests queued."), { overloaded: true });
      }
      this.#freeAt = Math.max(now, this.#freeAt) + serviceMs;
      await sleep(this.#freeAt - now);
      return this[method](...args);
    }

    alarm(...args) {
      this.#countCall();
      return super.alarm(...args);
    }

    /** The runtime's alarms go by the real clock, so they miss the time that was skipped. */
    async wakeIfDue() {
      if (((await this.ctx.storage.getAlarm()) ?? Infinity) > Date.now()) return false;
      await this.ctx.storage.deleteAlarm();
      await this.alarm();
      return true;
    }
  };
}

/** Skips a day and runs the alarms. An alarm may leave work for the next, so it takes several passes. */
async function skipDay() {
  skippedMs += 86_400_000;
  for (let pass = 0; pass < 100; pass++) {
    const woken = await Promise.all([...objectNames].map((name) => settings.LIMITER.getByName(name).wakeIfDue()));
    if (!woken.includes(true)) return;
    skippedMs += 60_000;
  }
  throw new Error("the alarms never stopped");
}

export function distantWorker(app) {
  return {
    async fetch(request, _env, ctx) {
      if (request.url.endsWith("/__skip-day")) await skipDay();
      else if (!request.url.endsWith("/__counts")) return app.fetch(request, distantEnv, ctx);
      return Response.json(counts);
    },
  };
}
