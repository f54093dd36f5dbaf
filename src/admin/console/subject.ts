import type { Limit, Policy } from "../../policy/policy.ts";
import { numbersFault } from "../../policy/validate.ts";
import type { Action } from "../access/operator.ts";
import type { KeyPatch } from "../api/inputs.ts";
import type { Numbers, Team } from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { getAccount, updateAccount } from "../operations/accounts.ts";
import { getKey, updateKey } from "../operations/keys.ts";
import { getTeam, updateTeam } from "../operations/shared-limits.ts";
import { link, type Query } from "./links.ts";
import { useMay, useVisit } from "./visit.ts";

/** Whose limits a page is about: an account's, one of its keys', or a team's. */
export type Subject = { account: string; key?: string } | { team: string };

/** The usage and overrides that an account, a key and a team all have. */
export type Figures = Omit<Team, "id">;

export function subjectOf({ account, key, team }: Query): Subject {
  return account === undefined && team !== undefined ? { team } : { account: account ?? "", key };
}

function kindOf(subject: Subject): "account" | "key" | "team" {
  return "team" in subject ? "team" : subject.key === undefined ? "account" : "key";
}

export const subjectLink = (subject: Subject, query?: Query): string =>
  link(`/operator/${kindOf(subject)}`, { ...subject, ...query });

export function subjectName(subject: Subject): string {
  return "team" in subject ? subject.team : (subject.key ?? subject.account);
}

/** The action that changes the subject's overrides. */
export const updateOf = (subject: Subject): Action => `${kindOf(subject)}.update`;

/** The limits per key, team or value that an account can override. Such an override is a cap on each of those. */
export function cappable({ limits }: Policy): Limit["definition"][] {
  return [...limits.values()]
    .map(({ definition }) => definition)
    .filter(
      (definition) => (definition.per !== "account" || definition.by) && numbersFault(definition, {}) === undefined,
    );
}

/** The names of the subject's own limits and, for an account, of those that it can cap and of the fair shares. */
export function overridable(policy: Policy, subject: Subject, { limits }: Figures): string[] {
  const others = kindOf(subject) === "account" ? [...cappable(policy), ...policy.shares.values()] : [];
  return [...Object.keys(limits), ...others.map(({ name }) => name)];
}

/** The numbers of a limit's timed or standing override, if it has that one. */
export function layerOf({ overrides }: Figures, name: string, isTimed: boolean): Numbers | undefined {
  const override = overrides[name];
  if (override?.until === undefined) return isTimed ? undefined : override;
  return isTimed ? override : override.standing;
}

/** Whether a limit's form is for its timed override. With the `layer` "standing", it is for the one under that. */
export function showsTimed({ overrides }: Figures, name: string, layer: string | undefined): boolean {
  return overrides[name]?.until !== undefined && layer !== "standing";
}

/** Both of a limit's overrides, as the fact that ending or removing them rests on. */
export const overrideState = ({ overrides }: Figures, name: string): Query => ({
  override: JSON.stringify(overrides[name]),
});

/** The query for a form about the subject. It returns to this page, and to the section with this id. */
export function useFormQuery(subject: Subject, section?: string): Subject & { back?: string } {
  const back = useVisit().here + (section ? `#${section}` : "");
  return { ...subject, back: back === subjectLink(subject) ? undefined : back };
}

/** What the meters take to link to their forms. Undefined if the operator may not change them. */
export function useChangeable(subject: Subject): Subject | undefined {
  const query = useFormQuery(subject);
  return useMay(updateOf(subject)) ? query : undefined;
}

export function getFigures(backend: Backend, subject: Subject): Promise<Figures> {
  if ("team" in subject) return getTeam(backend, subject.team);
  const { account, key } = subject;
  return key === undefined ? getAccount(backend, account) : getKey(backend, account, key);
}

export function setOverrides(backend: Backend, subject: Subject, overrides: KeyPatch["overrides"]): Promise<Figures> {
  if ("team" in subject) return updateTeam(backend, subject.team, { overrides });
  const { account, key } = subject;
  return key === undefined
    ? updateAccount(backend, account, { overrides })
    : updateKey(backend, account, key, { overrides });
}
