import { glob, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { afterAll, afterEach, beforeAll, onTestFinished } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { gatewayWorker, startRuntime, WORKER_NAME } from "../../src/tools/cli/runtime.ts";
import { CACHE, guestBundle, workerBundle } from "./bundles.ts";
import { ADMIN_TOKEN, clientOf, keptAlive } from "./http.ts";
import { obedient, startOrigin } from "./origin.ts";

/** In the future, so that an alarm set by a test's clock does not go off by the real one. */
export const T0 = Date.UTC(2100, 0, 10);

export const defaultPolicy = await readFile("policy.toml", "utf8");

const GATEWAY = "test/support/gateway-worker.ts";
/** The Workers that host-worker.js can run. */
const GUESTS = [GATEWAY, "test/gateway/deploys-worker.ts"];

// Hosts that no gateway is using, by their guest. They outlive a test file, and Miniflare ends them with this process.
globalThis.idleHosts ??= Object.fromEntries(GUESTS.map((entry) => [entry, []]));

/**
 * The real Worker on workerd, with a real origin behind it. `entry` runs another Worker in its place,
 * and `adjust` may change the description of the Worker, or return further Workers. `state` is a
 * directory of stored state to start from. With `reuse`, a gateway that needs no workerd of its own takes a used one.
 */
export async function startGateway(
  policy,
  { variables, state, entry = GATEWAY, adjust, inspectorPort, agent, reuse } = {},
) {
  const isPlain = !(state || adjust || inspectorPort || process.env.MINIFLARE_WORKERD_V8_FLAGS);
  const idleHosts = reuse && isPlain ? globalThis.idleHosts[entry] : undefined;
  let host = idleHosts?.pop() ?? { directory: await mkdtemp(join(idleHosts ? CACHE : tmpdir(), "esclusa-")) };
  const origin = await startOrigin();
  const settings = () => ({ ORIGIN: origin.url, ADMIN_TOKEN, ...variables });
  const documentOf = (file) => (typeof file === "string" ? parse(file) : file);
  const tell = async (path, ...args) => {
    const { status, text } = await gateway.call(path, { body: args });
    if (status !== 200) throw new Error(text);
    return text;
  };
  const probe = async (...args) => JSON.parse(await tell("/__probe", ...args));
  const gateway = {
    ...clientOf(() => host.url, agent),
    origin,
    stateDirectory: state ?? join(host.directory, "state"),
    lines: [],
    get url() {
      return host.url;
    },
    get miniflare() {
      return host.miniflare;
    },
    logs: (fields = {}) =>
      gateway.lines
        .filter((line) => line.startsWith("{"))
        .map((line) => JSON.parse(line))
        .filter((line) => Object.entries(fields).every(([field, value]) => line[field] === value)),
    /** Stops the clock at this instant; with none, lets it run again. */
    clock: (at) => probe("clock", at),
    faults: (...faults) => probe("faults", faults),
    counts: (object) => probe("counts", object),
    /** The names of all the objects that have been called. */
    called: () => probe("called"),
    object: (object, method, ...args) => probe("call", object, method, ...args),
    /** As Cloudflare's dashboard reaches an object. */
    objectById: (object, method, ...args) => probe("callById", object, method, ...args),
    /** Sends one command straight to an object. */
    run: async (object, command, budgetMs = 1000) =>
      JSON.parse(await gateway.object(object, "run", PROTOCOL, JSON.stringify([command]), budgetMs))[0],
    mostInTurn: (object) => probe("mostInTurn", object),
    evict: (object) => probe("evict", object),
    /** Restarts the directory with this file, and leaves the isolates running. */
    async deploy(file) {
      await probe("bundle", typeof file === "string" ? file : stringify(file));
      await gateway.object("directory", "givenName");
      await gateway.evict("directory");
    },
    /** Starts again on the same state, as a deploy of this policy would. */
    async restart(deployed = policy) {
      await host.miniflare?.dispose();
      const worker = await gatewayWorker({
        policy: documentOf(deployed),
        variables: settings(),
        port: 0,
        script: idleHosts ? "test/support/host-worker.js" : await workerBundle(entry),
      });
      if (idleHosts)
        worker.config.manifest.modules["guest.js"] = {
          type: "esm",
          contents: await readFile(await guestBundle(entry), "utf8"),
        };
      // The probe evicts objects itself, since Miniflare would start a thread to do it.
      worker.config.compatibilityFlags = ["unsafe_module"];
      const others = adjust?.(worker) ?? [];
      const started = host;
      const runtime = await startRuntime([worker, ...others], {
        stateDirectory: gateway.stateDirectory,
        onLog: (line) => started.lines.push(line),
        inspectorPort,
      });
      Object.assign(host, runtime);
    },
    async close() {
      if (idleHosts) {
        await tell("/__end").finally(origin.close);
        // workerd deletes only the objects that it has in memory, and leaves the files of those it has evicted.
        const cwd = gateway.stateDirectory;
        for await (const file of glob(`*/${WORKER_NAME}-*/${"?".repeat(64)}.*`, { cwd }))
          await rm(join(cwd, file), { force: true });
        idleHosts.push(host);
        // A call that a test left behind must not reach the next gateway.
        host = undefined;
      } else {
        await host.miniflare.dispose();
        origin.close();
        await rm(host.directory, { recursive: true });
      }
    },
  };
  host.lines = gateway.lines;
  if (host.miniflare) await tell("/__start", stringify(documentOf(policy)), settings());
  else await gateway.restart();
  return gateway;
}

/** A gateway for this test alone. */
export async function ownGateway(policy, options) {
  const gateway = await startGateway(policy, { agent: keptAlive, reuse: true, ...options });
  onTestFinished(() => gateway.close());
  return gateway;
}

/** A gateway for the tests of a file or group. Its clock, faults and origin are put back after each. */
export function sharedGateway(policy, options) {
  const gateway = {};
  beforeAll(async () => {
    Object.setPrototypeOf(gateway, await startGateway(policy, { agent: keptAlive, reuse: true, ...options }));
  });
  afterEach(async () => {
    gateway.origin.handler = obedient;
    await gateway.faults();
    await gateway.clock();
  });
  afterAll(() => gateway.close());
  return gateway;
}
