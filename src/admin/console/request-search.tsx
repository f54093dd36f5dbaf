import type { Context } from "hono";
import type { FC } from "hono/jsx";
import { objectName } from "../../core/protocol/commands.ts";
import type { Backend } from "../backend.ts";
import { AdminError } from "../error.ts";
import { listAccounts } from "../operations/accounts.ts";
import { getTraffic } from "../operations/traffic.ts";
import { link } from "./links.ts";
import { optional } from "./optional.ts";
import { SearchLayout } from "./pages/accounts.tsx";
import { render } from "./parts/layout.tsx";
import { visitOf } from "./visit.ts";

// Only its account knows a request, since an index would cost each request a write. So a search asks the accounts.

/** A Worker may make only so many calls for one page. */
const ACCOUNTS_PER_PAGE = 500;
const ACCOUNTS_AT_ONCE = 50;

/** Leads to the request in its account's history. The accounts that were busy in the last hour are asked first. */
export async function findRequest(c: Context, id: string, after?: string): Promise<Response> {
  const { backend } = visitOf(c);
  const [listed, traffic] = await Promise.all([
    listAccounts(backend, { after, limit: ACCOUNTS_PER_PAGE }),
    after === undefined ? optional(getTraffic(backend, { last: "1h" })) : undefined,
  ]);
  const busy = traffic?.accounts.map(({ account }) => account) ?? [];
  const accounts = [...new Set([...busy, ...listed.accounts.map((account) => account.id)])];
  let hasGaps = false;
  for (let start = 0; start < accounts.length; start += ACCOUNTS_AT_ONCE) {
    const asked = accounts.slice(start, start + ACCOUNTS_AT_ONCE);
    const answers = await Promise.all(asked.map((account) => optional(hasRequest(backend, account, id))));
    const account = asked[answers.indexOf(true)];
    if (account !== undefined) return c.redirect(link("/operator/requests", { account, id }), 303);
    hasGaps ||= answers.includes(undefined);
  }
  return render(c, <NoRequestPage id={id} next={listed.next} hasGaps={hasGaps} />, 404);
}

function hasRequest(backend: Backend, account: string, id: string): Promise<boolean> {
  return backend.ask(objectName("account", account), { op: "request", id }).then(
    () => true,
    (error) => (error instanceof AdminError && error.status === 404 ? false : Promise.reject(error)),
  );
}

const NoRequestPage: FC<{ id: string; next?: string; hasGaps: boolean }> = ({ id, next, hasGaps }) => {
  const problem =
    next === undefined
      ? "No paid request has that id. It may have cost no money, or be too old."
      : "None of the accounts that were asked so far has that request.";
  return (
    <SearchLayout
      text={id}
      problem={hasGaps ? "It was not found, but some accounts did not answer. Try again." : problem}
    >
      {next !== undefined && (
        <p>
          <a class="button" rel="next" href={link("/operator/request", { id, after: next })}>
            Search further
          </a>
        </p>
      )}
    </SearchLayout>
  );
};
