import { createHash } from "node:crypto";
import { parse } from "smol-toml";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { packBatch } from "../../src/core/protocol/wire.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { defaultPolicy, T0 } from "./gateway.ts";

/** Gives an account open tasks of the default policy, named `task-0` and so on, far faster than HTTP could. */
export async function addTasks(gateway, { id: account, key, keyId, object }, count) {
  const route = compilePolicy(parse(defaultPolicy), 1).routes.find(({ hold }) => hold?.kind === "task");
  const caller = { account, key: keyId, sha256: createHash("sha256").update(key).digest("hex") };
  const hold = { kind: "task", ttlMs: route.hold.ttlMs, onExpiry: "charge" };
  const send = (commands) => {
    const [batch, limits] = packBatch(commands);
    return gateway.object(object, "run", PROTOCOL, batch, 10_000, limits);
  };
  await gateway.must("PATCH", `/accounts/${account}`, { overrides: { write: { limit: "unlimited" } } });
  for (let first = 0; first < count; first += 250) {
    const ids = Array.from(
      { length: 250 },
      (_, index) => `req_${T0.toString(16).padStart(12, "0")}7${String(first + index).padStart(19, "0")}`,
    );
    await send(ids.map((id) => ({ op: "admit", id, limits: route.mainLimits, cost: route.fixedCost, caller, hold })));
    const before = { cost: route.fixedCost, uncounted: [] };
    const after = (index) => ({ ...before, hold: { open: true, id: `task-${first + index}` } });
    await send(
      ids.map((id, index) => ({
        op: "update",
        admission: { id, limits: route.mainLimits },
        at: T0,
        step: 1,
        before,
        after: after(index),
      })),
    );
  }
}
