import { objectName } from "../ledger/commands.ts";
import type { Profile } from "../ledger/profile.ts";
import { inForce } from "../ledger/rules.ts";
import { shownLimit } from "../limits/rule.ts";
import type { Backend } from "./backend.ts";
import { parse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { showProfile } from "./show.ts";
import type * as views from "./views.ts";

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
