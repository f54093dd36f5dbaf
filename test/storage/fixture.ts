import { expect } from "vitest";
import { run, scratch } from "../support/command.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { DEPLOYED } from "./scene.ts";

/** A gateway on a copy of the state that was kept in this format, at the instant when it was stored. */
export async function openFixture(format) {
  const state = await scratch();
  expect((await run("tar", ["-xzf", `test/storage/format-${format}.tar.gz`, "-C", state])).code).toBe(0);
  const gateway = await ownGateway(DEPLOYED, { state });
  await gateway.clock(T0 + 300);
  return gateway;
}
