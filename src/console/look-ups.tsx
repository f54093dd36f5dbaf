import { type Context, type Env, Hono } from "hono";
import { getAccount, listAccounts } from "../admin/accounts.ts";
import type { Backend } from "../admin/backend.ts";
import { getKey, listKeys } from "../admin/keys.ts";
import { listHolds } from "../admin/money.ts";
import { getPolicy } from "../admin/policy.ts";
import { getRefusal } from "../admin/refusal.ts";
import { getPlatform, getTeam } from "../admin/shared.ts";
import { hashOf } from "../identity/credential.ts";
import { formOf } from "./form.ts";
import { link } from "./links.ts";
import { AccountPage } from "./pages/account.tsx";
import { AccountsPage } from "./pages/accounts.tsx";
import { KeyPage } from "./pages/key.tsx";
import { PolicyPage } from "./pages/policy.tsx";
import { PlatformPage, TeamPage } from "./pages/shared.tsx";
import { render } from "./parts/layout.tsx";
import { ROWS } from "./parts/table.tsx";
import { subjectLink } from "./subject.ts";

/** The operator's pages that change nothing. */
export function lookUpRoutes<E extends Env>(backendOf: (c: Context<E>) => Promise<Backend>): Hono<E> {
  return new Hono<E>()
    .get("/", async (c) => {
      const { prefix, after } = c.req.query();
      const found = await listAccounts(await backendOf(c), { prefix, after, limit: ROWS });
      return render(c, <AccountsPage found={found} prefix={prefix} after={after} />);
    })
    .post("/", async (c) => {
      const { text } = await formOf(c);
      const page = text === undefined ? link("/operator") : await find(await backendOf(c), text);
      return page ? c.redirect(page, 303) : render(c, <AccountsPage />, 404);
    })
    .get("/account", async (c) => {
      const { account: id = "", keys_after, holds_after, done } = c.req.query();
      const backend = await backendOf(c);
      const [account, keys, holds, last] = await Promise.all([
        getAccount(backend, id),
        listKeys(backend, id, { after: keys_after, limit: ROWS }),
        listHolds(backend, id, { after: holds_after, limit: ROWS }),
        getRefusal(backend, id),
      ]);
      const place = { account: id, keys_after, holds_after };
      return render(c, <AccountPage {...{ account, keys, holds, last, place, done }} shadow={backend.policy.shadow} />);
    })
    .get("/key", async (c) => {
      const { account = "", key = "", done } = c.req.query();
      const backend = await backendOf(c);
      const shown = await getKey(backend, account, key);
      return render(c, <KeyPage {...{ account, shown, done }} last={await getRefusal(backend, account, { key })} />);
    })
    .get("/team", async (c) => {
      const { team = "", done } = c.req.query();
      return render(c, <TeamPage team={await getTeam(await backendOf(c), team)} done={done} />);
    })
    .get("/platform", async (c) => render(c, <PlatformPage platform={await getPlatform(await backendOf(c))} />))
    .get("/policy", async (c) => {
      const backend = await backendOf(c);
      return render(c, <PolicyPage {...(await getPolicy(backend))} compiled={backend.policy.limits} />);
    });
}

/**
 * Finds the page for a key, a key's hash, or the start of an account's id. The text may be a secret key, so it is
 * put in a URL only if an account's id starts with it.
 */
async function find(backend: Backend, text: string): Promise<string | undefined> {
  for (const sha256 of [await hashOf(text), ...(/^[\da-f]{64}$/i.test(text) ? [text] : [])]) {
    const [owner] = (await listAccounts(backend, { sha256 })).accounts;
    if (owner) return subjectLink({ account: owner.id, key: owner.key });
  }
  const [first, second] = (await listAccounts(backend, { prefix: text, limit: 2 })).accounts;
  if (!first) return undefined;
  return second ? link("/operator", { prefix: text }) : subjectLink({ account: first.id });
}
