import { onTestFinished, vi } from "vitest";
import { admin } from "../../src/admin/functions.ts";
import { connections } from "../../src/edge/bindings.ts";
import { LimitNames } from "../../src/edge/limit-names.ts";
import { createLimiter } from "../../src/index.ts";
import { memoryNamespace } from "../../src/testing/testing.ts";

export const window = (limit, more) => ({ type: "sliding-window", limit, window: "1m", ...more });
export const quota = (limit, more) => ({ type: "quota", limit, period: "total", ...more });

/** The log lines that are written from now to the end of the test. */
export function logLines() {
  const lines = [];
  const spy = vi.spyOn(console, "log").mockImplementation((line) => lines.push(JSON.parse(line)));
  onTestFinished(() => spy.mockRestore());
  return lines;
}

/** A limiter on a new memory namespace. `sent` has each command that reached an object from the isolate. */
export function setting(limits, more) {
  const policy = { limits, ...more };
  const memory = memoryNamespace();
  onTestFinished(() => memory.reset());
  const sent = [];
  const hints = {};
  const wire = { around: (run) => run() };
  const namespace = {
    idFromName: memory.idFromName,
    getByName: (name, options) => ({
      run: (...args) => {
        hints[name] ??= options?.locationHint;
        const commands = JSON.parse(args[1]);
        sent.push(...commands);
        return wire.around(() => memory.getByName(name).run(...args), commands);
      },
    }),
  };
  const env = { LIMITER: namespace };
  const operator = admin({ policy, env });
  return {
    policy,
    memory,
    env,
    sent,
    hints,
    wire,
    operator,
    lines: logLines(),
    limiter: createLimiter(policy, { namespace }),
    used: async (name, account = "a") => (await operator.getAccount(account)).limits[name].used,
  };
}

/** A limiter with other limits on the same objects, as after a deploy. */
export function deploy({ env }, limits) {
  connections.get(env.LIMITER).names = new LimitNames();
  return createLimiter({ limits }, { namespace: env.LIMITER });
}
