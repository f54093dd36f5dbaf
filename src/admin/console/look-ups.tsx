import { type Context, Hono } from "hono";
import type { Key, Team } from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { getAccount, listAccounts } from "../operations/accounts.ts";
import { getKey, listKeys } from "../operations/keys.ts";
import { listHolds } from "../operations/money.ts";
import { listAudit } from "../operations/operators.ts";
import { getRefusal } from "../operations/refusal.ts";
import { findKey, search, secretStanding } from "../operations/search.ts";
import { getMember, getPlatform, getTeam, listMembers } from "../operations/shared-limits.ts";
import { formOf, requestIdIn } from "./form-values.ts";
import { ACCOUNTS, link, type Query } from "./links.ts";
import { cappedFor } from "./meters/standing.tsx";
import { optional } from "./optional.ts";
import { AccountPage } from "./pages/account.tsx";
import { AccountsPage, type Found, MatchesPage, matchLink, NoMatchPage, SEARCHED } from "./pages/accounts.tsx";
import { AuditPage } from "./pages/audit.tsx";
import { KeyPage } from "./pages/key.tsx";
import { PolicyPage } from "./pages/policy.tsx";
import { PlatformPage, TeamPage } from "./pages/shared.tsx";
import { render } from "./parts/layout.tsx";
import { ROWS } from "./parts/table.tsx";
import { findRequest } from "./request-search.tsx";
import { redirectWith } from "./session/flash.ts";
import { tidyKey } from "./session/pasted-key.ts";
import { subjectLink } from "./subject.ts";
import { showTraffic } from "./traffic/route.tsx";
import { visitOf } from "./visit.ts";

/** The operator's pages that change nothing. */
export const lookUpRoutes: Hono = new Hono()
  .get("/", showTraffic)
  .get("/accounts", async (c) => {
    const { after } = c.req.query();
    const listed = await listAccounts(visitOf(c).backend, { after, limit: ROWS });
    return restart(c, { after: listed.accounts }) ?? render(c, <AccountsPage listed={listed} after={after} />);
  })
  .post("/", async (c) => {
    const { text } = await formOf(c);
    return text === undefined ? c.redirect(ACCOUNTS, 303) : find(c, text);
  })
  .get("/search", async (c) => {
    const place = c.req.query();
    if (!place.text) return c.redirect(ACCOUNTS);
    return render(c, <MatchesPage found={await searchAll(visitOf(c).backend, place)} place={place} />);
  })
  .get("/request", (c) => {
    const id = requestIdIn(c.req.query("id"));
    return id ? findRequest(c, id, c.req.query("after")) : c.redirect(ACCOUNTS);
  })
  .get("/account", async (c) => {
    const { account: id = "", keys_after, holds_after } = c.req.query();
    const { backend } = visitOf(c);
    const [reading, listing] = [getAccount(backend, id), listKeys(backend, id, { after: keys_after, limit: ROWS })];
    const [account, keys, teams, holds, last] = await Promise.all([
      reading,
      listing,
      Promise.all([reading, listing]).then((both) =>
        teamsOf(
          backend,
          id,
          both.flatMap(({ keys }) => keys),
        ),
      ),
      listHolds(backend, id, { after: holds_after, limit: ROWS }),
      optional(getRefusal(backend, id)),
    ]);
    const place = { account: id, keys_after, holds_after };
    return (
      restart(c, { keys_after: keys.keys, holds_after: holds.holds }) ??
      render(c, <AccountPage {...{ account, keys, teams, holds, last, place }} />)
    );
  })
  .get("/key", async (c) => {
    const { account: id = "", key = "" } = c.req.query();
    const { backend } = visitOf(c);
    const [account, shown] = await Promise.all([getAccount(backend, id), getKey(backend, id, key)]);
    const [team, last] = await Promise.all([
      shown.team === null ? undefined : teamLimits(backend, shown.team, id),
      optional(getRefusal(backend, id, { key })),
    ]);
    return render(c, <KeyPage {...{ account, shown, team, last }} />);
  })
  .get("/team", async (c) => {
    const { team: id = "", after } = c.req.query();
    const { backend } = visitOf(c);
    const [team, members] = await Promise.all([getTeam(backend, id), listMembers(backend, id, { after, limit: ROWS })]);
    return restart(c, { after: members.items }) ?? render(c, <TeamPage {...{ team, members, after }} />);
  })
  .get("/platform", async (c) => render(c, <PlatformPage platform={await getPlatform(visitOf(c).backend)} />))
  .get("/policy", (c) => render(c, <PolicyPage />))
  .get("/audit", async (c) => {
    const { account, after } = c.req.query();
    const audit = await listAudit(visitOf(c).backend, { account, after, limit: ROWS });
    return restart(c, { after: audit.items }) ?? render(c, <AuditPage {...{ audit, account, after }} />);
  });

/** Undefined if the team does not answer, so that its keys can still be revoked. */
async function teamLimits(backend: Backend, team: string, account: string): Promise<Team | undefined> {
  const read = await optional(Promise.all([getTeam(backend, team), getMember(backend, team, account)]));
  return read && cappedFor(...read);
}

async function teamsOf(backend: Backend, account: string, keys: Key[]): Promise<Map<string, Team | undefined>> {
  const ids = new Set(keys.flatMap(({ team, revoked }) => (team === null || revoked ? [] : team)));
  return new Map(await Promise.all([...ids].map(async (id) => [id, await teamLimits(backend, id, account)] as const)));
}

/** Leads to a list's first page if the rows after its cursor have gone. `lists` has the rows by their cursor's name. */
function restart(c: Context, lists: Record<string, unknown[]>): Response | undefined {
  const url = new URL(c.req.url);
  const spent = Object.keys(lists).filter((cursor) => url.searchParams.has(cursor) && lists[cursor]?.length === 0);
  for (const cursor of spent) url.searchParams.delete(cursor);
  return spent.length > 0 ? c.redirect(url.pathname + url.search) : undefined;
}

function searchAll(backend: Backend, { text = "", ...place }: Query): Promise<Found[]> {
  return Promise.all(
    SEARCHED.map(async (kind) => ({
      kind,
      ...(await search(backend, { kind, text, after: place[`${kind}s_after`], limit: ROWS })),
    })),
  );
}

/** The text may be a secret key, so it is put in a URL only if it is part of an id. */
async function find(c: Context, text: string): Promise<Response> {
  const { backend } = visitOf(c);
  const owner =
    (await findKey(backend, text)) ?? (await findKey(backend, tidyKey(text, backend.policy.identity.headers)));
  if (owner) {
    const page = subjectLink({ account: owner.account, key: owner.key });
    const standing = await secretStanding(backend, owner);
    if (standing === "newest") return c.redirect(page, 303);
    return redirectWith(c, standing === "grace" ? "secretInGrace" : "secretReplaced", page);
  }
  const found = await searchAll(backend, { text });
  const stoppedEarly = found.some(({ stopped_early }) => stopped_early);
  const [first, second] = found.flatMap(({ kind, items }) => items.map((match) => matchLink(kind, match)));
  const requestId = requestIdIn(text);
  if (!first && requestId) return findRequest(c, requestId);
  if (!first) return render(c, <NoMatchPage stoppedEarly={stoppedEarly} />, 404);
  return c.redirect(second || stoppedEarly ? link("/operator/search", { text }) : first, 303);
}
