import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { afterAll, afterEach, beforeAll, onTestFinished } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { gatewayWorker, startRuntime } from "../../src/tools/cli/runtime.ts";
import { workerBundle } from "./bundles.ts";
import { ADMIN_TOKEN, clientOf, keptAlive } from "./http.ts";
import { obedient, startOrigin } from "./origin.ts";

/** In the future, so that an alarm set by a test's clock does not go off by the real one. */
export const T0 = Date.UTC(2100, 0, 10);

export const defaultPolicy = await readFile("policy.toml", "utf8");

/**
 * The real Worker on workerd, with a real origin behind it. `entry` runs another Worker in its place,
 * and `adjust` may change the description of the Worker, or return further Workers. `state` is a
 * directory of stored state to start from.
 */
export async function startGateway(
  policy,
  { variables, state, entry = "test/support/gateway-worker.ts", adjust, inspectorPort, agent } = {},
) {
  const directory = await mkdtemp(join(tmpdir(), "esclusa-"));
  const script = await workerBundle(entry);
  const origin = await startOrigin();
  let runtime;
  const probe = async (...args) => {
    const { status, text } = await gateway.call("/__probe", { body: args });
    if (status !== 200) throw new Error(text);
    return JSON.parse(text);
  };
  const gateway = {
    ...clientOf(() => runtime.url, agent),
    origin,
    stateDirectory: state ?? join(directory, "state"),
    lines: [],
    get url() {
      return runtime.url;
    },
    get miniflare() {
      return runtime.miniflare;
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
      await runtime?.miniflare.dispose();
      const worker = await gatewayWorker({
        policy: typeof deployed === "string" ? parse(deployed) : deployed,
        variables: { ORIGIN: origin.url, ADMIN_TOKEN, ...variables },
        port: 0,
        script,
      });
      // The probe evicts objects itself, since Miniflare would start a thread to do it.
      worker.config.compatibilityFlags = ["unsafe_module"];
      const others = adjust?.(worker) ?? [];
      runtime = await startRuntime([worker, ...others], {
        stateDirectory: gateway.stateDirectory,
        onLog: (line) => gateway.lines.push(line),
        inspectorPort,
      });
    },
    async close() {
      await runtime.miniflare.dispose();
      origin.close();
      await rm(directory, { recursive: true });
    },
  };
  await gateway.restart();
  return gateway;
}

/** A gateway for this test alone. */
export async function ownGateway(policy, options) {
  const gateway = await startGateway(policy, { agent: keptAlive, ...options });
  onTestFinished(() => gateway.close());
  return gateway;
}

/** A gateway for the tests of a file or group. Its clock, faults and origin are put back after each. */
export function sharedGateway(policy, options) {
  const gateway = {};
  beforeAll(async () => {
    Object.setPrototypeOf(gateway, await startGateway(policy, { agent: keptAlive, ...options }));
  });
  afterEach(async () => {
    gateway.origin.handler = obedient;
    await gateway.faults();
    await gateway.clock();
  });
  afterAll(() => gateway.close());
  return gateway;
}
