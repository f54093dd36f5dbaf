import { shownLimit } from "../../core/limits/rule.ts";
import { objectName, type Result } from "../../core/protocol/commands.ts";
import type { Profile } from "../../core/settings/profile.ts";
import { inForce } from "../../core/settings/rules.ts";
import type { Change } from "../access/operator.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { parse } from "../error.ts";
import { checkOverrides } from "./checks.ts";
import { showMeters, showOrphans, showOverrides, showProfile } from "./show.ts";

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
        backend.ask(objectName("account", account), { op: "storeTeam", team: id, terms: { revision, overrides } }),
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

/** The accounts that have had a key in the team. Each costs a call, so a page has at most `PAGE_SIZE`. */
export async function listMembers(
  backend: Backend,
  team: string,
  input: inputs.PageQuery = {},
): Promise<views.Members> {
  const { after, limit } = parse(inputs.page, input);
  const object = objectName("team", parse(inputs.id, team, "team"));
  const [{ items, next }, profile] = await Promise.all([
    backend.ask(object, { op: "members", after, limit: Math.min(limit, inputs.PAGE_SIZE) }),
    backend.profileOf(object),
  ]);
  return { items: await Promise.all(items.map((account) => showMember(backend, profile, account))), next };
}

export async function getMember(backend: Backend, team: string, account: string): Promise<views.Member> {
  return showMember(backend, await backend.profileOf(objectName("team", team)), account);
}

async function showMember(backend: Backend, team: Profile, id: string): Promise<views.Member> {
  const profile = await backend.profileOf(objectName("account", id));
  const caps: views.Member["caps"] = {};
  for (const definition of backend.limits("team").definitions) {
    const { rule, source } = inForce(definition, profile, team.overrides, Date.now());
    if (source === "plan" || source === "account") caps[definition.name] = { limit: shownLimit(rule.limit), source };
  }
  const { plan, suspended } = showProfile(backend.policy, profile);
  return { id, plan, suspended, caps };
}
