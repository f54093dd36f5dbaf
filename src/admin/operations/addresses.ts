import { objectName } from "../../core/protocol/commands.ts";
import { addressGroup, NO_ADDRESS } from "../../identity/address.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { refuse } from "../error.ts";
import { showMeters } from "./show.ts";

export function groupOf(ip: string): string {
  return ip === NO_ADDRESS
    ? ip
    : (addressGroup(ip.replace(/\/64$/, "")) ?? refuse(["ip"], "must be an IPv4 or IPv6 address"));
}

export async function getAddress(backend: Backend, ip: string): Promise<views.Address> {
  const address = groupOf(ip);
  const { meters } = await backend.ask(objectName("ip", address), { op: "view", limits: backend.limits("ip") });
  return { address, ...showMeters(meters) };
}

/** Lifts any block, and forgets what the address has used. */
export function eraseAddress(backend: Backend, ip: string): Promise<views.Erased> {
  return backend.operator.change("address.erase", undefined, async () => {
    const { address, limits } = await getAddress(backend, ip);
    await backend.ask(objectName("ip", address), { op: "erase" });
    return { answer: { erased: address }, before: { address, limits } };
  });
}
