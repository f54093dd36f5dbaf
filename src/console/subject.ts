import { getAccount, updateAccount } from "../admin/accounts.ts";
import type { Backend } from "../admin/backend.ts";
import type { KeyPatch } from "../admin/inputs.ts";
import { getKey, updateKey } from "../admin/keys.ts";
import { getTeam, updateTeam } from "../admin/shared.ts";
import type { Team } from "../admin/views.ts";
import { link, type Query } from "./links.ts";

/** Whose limits a page is about: an account's, one of its keys', or a team's. */
export type Subject = { account: string; key?: string } | { team: string };

/** The usage and overrides that an account, a key and a team all have. */
export type Figures = Omit<Team, "id">;

export function subjectOf({ account = "", key, team }: Query): Subject {
  return team === undefined ? { account, key } : { team };
}

export function subjectLink(subject: Subject, query?: Query): string {
  const page = "team" in subject ? "team" : subject.key === undefined ? "account" : "key";
  return link(`/operator/${page}`, { ...subject, ...query });
}

export function subjectName(subject: Subject): string {
  return "team" in subject ? subject.team : (subject.key ?? subject.account);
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
