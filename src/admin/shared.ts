import { addressGroup, NO_ADDRESS } from "../identity/address.ts";
import { objectName, type Result } from "../ledger/commands.ts";
import type { Backend } from "./backend.ts";
import { parse, refuse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { checkOverrides } from "./names.ts";
import type { Change } from "./operator.ts";
import { showMeters, showOrphans, showOverrides } from "./show.ts";
import type * as views from "./views.ts";

export async function getTeam(backend: Backend, id: string): Promise<views.Team> {
  const object = objectName("team", parse(inputs.id, id, "team"));
  const { profile, meters, orphans } = await view(backend, object, "team");
  const overrides = showOverrides(backend.policy, profile.overrides);
  return { id, overrides, ...showMeters(meters), ...showOrphans(orphans) };
}

export async function updateTeam(backend: Backend, id: string, input: inputs.TeamPatch): Promise<views.Team> {
  await backend.operator.change("team.update", undefined, () => configureTeam(backend, id, input));
  return getTeam(backend, id);
}

/** Each account keeps a copy of its team's overrides, so that an unlimited team is never on a request's path. */
async function configureTeam(backend: Backend, id: string, input: inputs.TeamPatch): Promise<Change<undefined>> {
  const object = objectName("team", parse(inputs.id, id, "team"));
  parse(inputs.teamPatch, input);
  const patch = {
    overrides: await checkOverrides(backend.policy, input.overrides, ["team"], () => backend.profileOf(object)),
  };
  if (backend.gateway) await backend.askDirectory({ op: "addTeam", id });
  const { profile, before } = await backend.ask(object, { op: "configure", limits: backend.limits("team"), patch });
  const { revision, overrides } = profile;
  let after: string | undefined;
  do {
    const { items, next } = await backend.ask(object, { op: "members", after, limit: inputs.PAGE_SIZE });
    await Promise.all(
      items.map((account) =>
        backend.ask(objectName("account", account), { op: "learn", team: id, terms: { revision, overrides } }),
      ),
    );
    after = next;
  } while (after !== undefined);
  const show = (each: typeof profile): object => ({
    team: id,
    overrides: showOverrides(backend.policy, each.overrides),
  });
  return { answer: undefined, before: show(before), after: show(profile) };
}

export async function getPlatform(backend: Backend): Promise<views.Metered> {
  return showMeters((await view(backend, objectName("platform"), "platform")).meters);
}

/** Accounts with a loan report lazily, so they are asked first. */
async function view(
  backend: Backend,
  object: string,
  per: "team" | "platform",
): Promise<Extract<Result<"view">, { outcome: "done" }>> {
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
