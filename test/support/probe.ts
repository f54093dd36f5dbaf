// Runs in workerd, around the real Worker and objects. It adds a clock that a test can set, faults
// between a Worker and an object, and counts of calls and rows.
import policy from "../../policy.toml";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { Limiter as RealLimiter } from "../../src/gateway/limiter.ts";
import { Directory as RealDirectory } from "../../src/objects/directory/directory.ts";
import { EventSender } from "../../src/objects/limiter/event-sender.ts";
import { Traffic as RealTraffic } from "../../src/objects/traffic/traffic.ts";

const realNow = Date.now;

/** Stops the clock at this instant, or lets it run on from there. With no instant, it is the real clock again. */
export function setClock(at, { running } = {}) {
  const aheadMs = at - realNow();
  if (typeof at !== "number") Date.now = realNow;
  else Date.now = running ? () => realNow() + aheadMs : () => at;
}

let faults = [];
const counts = new Map();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const countsOf = (object) => counts.get(object) ?? { calls: 0, rows: 0 };

function count(object, what) {
  const counted = countsOf(object);
  counted[what]++;
  counts.set(object, counted);
}

/** For each object, the most rows that it has written with no pause between them. */
const mostInTurn = new Map();
let inTurn = 0;

function countInTurn(object) {
  if (inTurn++ === 0) queueMicrotask(() => (inTurn = 0));
  mostInTurn.set(object, Math.max(inTurn, mostInTurn.get(object) ?? 0));
}

function takeFault(object, ops) {
  const fault = faults.find(
    (each) => object.startsWith(each.object) && (!each.op || ops.includes(each.op)) && each.times !== 0,
  );
  if (fault?.times) fault.times--;
  return fault;
}

/** An alarm does not wait for the deliveries that it starts. Each set collects them for a test that does. */
const watchers = new Set();
const realSend = EventSender.prototype.send;
EventSender.prototype.send = function () {
  const sending = realSend.call(this);
  for (const sendings of watchers) sendings.push(sending);
  return sending;
};

function probed(Real) {
  return class extends Real {
    #failWrites = false;

    constructor(ctx, env) {
      for (const [target, method] of [
        [ctx.storage.kv, "put"],
        [ctx.storage.kv, "delete"],
        [ctx.storage, "setAlarm"],
      ]) {
        const real = target[method].bind(target);
        target[method] = (...args) => {
          if (method === "put" && this.#failWrites) throw new Error("the disk is full");
          count(ctx.id.name, "rows");
          countInTurn(ctx.id.name);
          return real(...args);
        };
      }
      super(ctx, env);
    }

    async run(protocol, batch, budgetMs, limits) {
      count(this.ctx.id.name, "calls");
      const { kind, ms, retryable, overloaded, from, to } =
        takeFault(
          this.ctx.id.name,
          JSON.parse(batch).map(({ op }) => op),
        ) ?? {};
      const error = Object.assign(new Error(`injected: ${kind}`), { retryable, overloaded });
      if (kind === "late-call" || kind === "late-error") await sleep(ms);
      if (kind === "throw" || kind === "late-error") throw error;
      this.#failWrites = kind === "failed-write";
      const garbled = (text) => (kind === "garbled-call" ? text?.replaceAll(new RegExp(from, "g"), to) : text);
      const results = await super.run(protocol, garbled(batch), budgetMs, garbled(limits));
      this.#failWrites = false;
      if (kind === "lost-reply") throw error;
      if (kind === "crash") this.ctx.abort("injected: crash");
      if (kind === "late-reply") await sleep(ms);
      return results;
    }

    alarm() {
      const isLost = faults.some(({ object, kind }) => kind === "lost-alarm" && this.ctx.id.name?.startsWith(object));
      return isLost ? undefined : super.alarm?.();
    }

    async dump() {
      return { rows: Object.fromEntries(this.ctx.storage.kv.list()), alarm: await this.ctx.storage.getAlarm() };
    }

    givenName() {
      return this.ctx.id.name;
    }

    rowCount() {
      return [...this.ctx.storage.kv.list()].length;
    }

    async failureOf(...args) {
      try {
        await super.run(...args);
      } catch ({ message, overloaded }) {
        return { message, overloaded };
      }
    }

    load(rows) {
      for (const [key, value] of Object.entries(rows)) this.ctx.storage.kv.put(key, value);
    }

    /** Runs the alarm and its deliveries if the test's clock has reached it, and tells whether it had. */
    async wakeIfDue() {
      if (((await this.ctx.storage.getAlarm()) ?? Infinity) > Date.now()) return false;
      count(this.ctx.id.name, "calls");
      await this.ctx.storage.deleteAlarm();
      this.#failWrites = takeFault(this.ctx.id.name, ["alarm"])?.kind === "failed-write";
      const sendings = [];
      watchers.add(sendings);
      await this.alarm();
      watchers.delete(sendings);
      this.#failWrites = false;
      await Promise.all(sendings);
      return true;
    }

    /** Runs each command at its own time, with no trip to the test between them. */
    async timeline(steps) {
      const results = [];
      for (const [at, command] of steps) {
        setClock(at);
        results.push(JSON.parse(await super.run(PROTOCOL, JSON.stringify([command]), 1000))[0]);
      }
      return results;
    }
  };
}

export class Limiter extends probed(RealLimiter) {}

/** The file that the directory finds at its next start. */
let bundled = policy;
class BundledDirectory extends RealDirectory {
  constructor(ctx, env) {
    super(ctx, env, bundled);
  }
}
export class Directory extends probed(BundledDirectory) {}

export class Traffic extends probed(RealTraffic) {
  async report(text) {
    count("traffic", "calls");
    const { kind, ms } = takeFault("traffic", ["report"]) ?? {};
    if (kind === "throw") throw new Error("injected: throw");
    if (kind === "late-call") await sleep(ms);
    const answer = super.report(kind === "garbled-call" ? text.slice(0, -20) : text);
    return kind === "garbled-reply" ? '{"shares":7}' : answer;
  }

  read(lastMs) {
    if (takeFault("traffic", ["read"])?.kind === "throw") throw new Error("injected: throw");
    return super.read(lastMs);
  }
}

const stub = (env, object) =>
  ({ directory: env.DIRECTORY, traffic: env.TRAFFIC })[object]?.getByName(object) ?? env.LIMITER.getByName(object);

/** Only workerd can resolve this module, so its name is kept from the bundler. */
const UNSAFE = "workerd:unsafe";

const actions = {
  clock: (_env, ...args) => setClock(...args),
  bundle: (_env, text) => {
    bundled = text;
  },
  faults: (_env, given) => {
    faults = given;
  },
  counts: (_env, object) => countsOf(object),
  called: () => [...counts.keys()],
  mostInTurn: (_env, object) => mostInTurn.get(object),
  evict: async (env, object) => (await import(UNSAFE)).default.evict(stub(env, object)),
  callById: (env, object, method, ...args) =>
    env.LIMITER.get(env.LIMITER.idFromString(String(env.LIMITER.idFromName(object))))[method](...args),
  call: (env, object, method, ...args) => stub(env, object)[method](...args),
};

/** The real namespace, whose reads can be made late, and whose writes of keys are counted. */
export function probedCache(kv) {
  return {
    async get(...args) {
      const { ms } = takeFault("kv", ["get"]) ?? {};
      if (ms) await sleep(ms);
      return kv.get(...args);
    },
    put(key, ...rest) {
      if (key.startsWith("key/")) count("kv", "rows");
      return kv.put(key, ...rest);
    },
    delete: (key) => kv.delete(key),
  };
}

export function withProbe(app, moreActions) {
  const known = { ...actions, ...moreActions };
  return {
    async fetch(request, env, ctx) {
      if (!request.url.endsWith("/__probe")) return app.fetch(request, env, ctx);
      const [action, ...args] = await request.json();
      try {
        return Response.json((await known[action](env, ...args)) ?? null);
      } catch (error) {
        return new Response(error.message, { status: 500 });
      }
    },
  };
}
