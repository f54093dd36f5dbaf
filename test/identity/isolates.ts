import { expect } from "vitest";
import { clientOf, keptAlive } from "../support/http.ts";

/** For a gateway's `adjust`: a second isolate on the same objects. It has a clock of its own. */
export function withSecondIsolate(worker) {
  const isolate = structuredClone(worker);
  isolate.config.name = "second";
  delete isolate.config.exports;
  return [isolate];
}

export async function secondIsolate(gateway) {
  const { origin } = await gateway.miniflare.unsafeGetDirectURL("second");
  const isolate = clientOf(() => origin, keptAlive);
  return { ...isolate, clock: (at) => isolate.call("/__probe", { body: ["clock", at] }) };
}

/** Calls until a request is admitted with no call to the object. */
export async function untilLeased(gateway, object, call) {
  for (let requests = 1; ; requests++) {
    const before = await gateway.counts(object);
    expect((await call()).status).toBe(200);
    if ((await gateway.counts(object)).calls === before.calls) return;
    expect(requests).toBeLessThan(300);
  }
}
