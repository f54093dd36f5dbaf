import { addressGroup, NO_ADDRESS } from "../identity/address.ts";
import { objectName, type Profile } from "../ledger/commands.ts";
import type { LimitStatus } from "../limits/status.ts";
import { PAGE_SIZE } from "./accounts.ts";
import type { Backend } from "./backend.ts";
import { parse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { checkOverrides, refuse } from "./names.ts";
import * as views from "./views.ts";

export async function getTeam(backend: Backend, id: string): Promise<views.Team> {
  const object = objectName("team", parse(inputs.id, id, "team"));
  const { profile, meters } = await view(backend, object, "team");
  return { id, overrides: views.showOverrides(profile.overrides), ...views.showMeters(meters) };
}

/** Each account keeps a copy of its team's overrides, so that an unlimited team is never on a request's path. */
export async function updateTeam(backend: Backend, id: string, input: inputs.TeamPatch): Promise<views.Team> {
  const object = objectName("team", parse(inputs.id, id, "team"));
  const patch = {
    overrides: await checkOverrides(backend.policy, parse(inputs.teamPatch, input).overrides, ["team"], () =>
      getTeam(backend, id),
    ),
  };
  const { revision, overrides } = (
    await backend.ask(object, { op: "configure", limits: backend.limits("team"), patch })
  ).profile;
  let after: string | undefined;
  do {
    const { items, next } = await backend.ask(object, { op: "members", after, limit: PAGE_SIZE });
    await Promise.all(
      items.map((account) =>
        backend.ask(objectName("account", account), { op: "learn", team: id, terms: { revision, overrides } }),
      ),
    );
    after = next;
  } while (after !== undefined);
  return getTeam(backend, id);
}

export async function getPlatform(backend: Backend): Promise<views.Metered> {
  return views.showMeters((await view(backend, objectName("platform"), "platform")).meters);
}

/** Accounts with a loan report lazily, so they are asked first. */
async function view(
  backend: Backend,
  object: string,
  per: "team" | "platform",
): Promise<{ profile: Profile; meters: LimitStatus[] }> {
  await backend.ask(object, { op: "collect" });
  return backend.ask(object, { op: "view", limits: backend.limits(per) });
}

function groupOf(ip: string): string {
  return ip === NO_ADDRESS
    ? ip
    : (addressGroup(ip.replace(/\/64$/, "")) ?? refuse(["ip"], "must be an IPv4 or IPv6 address"));
}

export async function getAddress(backend: Backend, ip: string): Promise<views.Address> {
  const address = groupOf(ip);
  const { meters } = await backend.ask(objectName("ip", address), { op: "view", limits: backend.limits("ip") });
  return { address, ...views.showMeters(meters) };
}

/** Lifts any block, and forgets what the address has used. */
export async function eraseAddress(backend: Backend, ip: string): Promise<views.Erased> {
  const address = groupOf(ip);
  await backend.ask(objectName("ip", address), { op: "erase" });
  return { erased: address };
}
