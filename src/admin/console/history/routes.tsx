import { type Context, type Env, type Handler, Hono } from "hono";
import type { Requests } from "../../api/views.ts";
import { AdminError } from "../../error.ts";
import { getRequest, listDeposits, listRequests } from "../../operations/history.ts";
import { type DayUsage, subtotalsOf } from "../../reports/usage.ts";
import { requestIdIn } from "../form-values.ts";
import type { Query } from "../links.ts";
import { render } from "../parts/layout.tsx";
import { ROWS } from "../parts/table.tsx";
import type { Role } from "../session/session.ts";
import { usagePages } from "./all-pages.ts";
import { DepositsPage } from "./deposits-page.tsx";
import { downloadDeposits, downloadPeriods, downloadRequests, downloadUsage } from "./downloads.ts";
import { PeriodsPage } from "./periods-page.tsx";
import { rangeOf } from "./range.ts";
import { rankedPeriods } from "./ranked-periods.ts";
import { type Reader, withNames } from "./reader.ts";
import { RequestsPage } from "./requests-page.tsx";
import { type Choice, DaysPage, SubtotalsPage, subtotalsOn, UsageProblemPage } from "./usage-page.tsx";

type Show = (c: Context, reader: Reader) => Promise<Response>;

/** The history's pages and downloads. `readerOf` gives a response instead when nobody is signed in. */
export function historyRoutes<E extends Env>(
  role: Role,
  readerOf: (c: Context<E>) => Promise<Reader | Response>,
): Hono<E> {
  const read =
    (show: Show): Handler<E> =>
    async (c) => {
      const reader = await readerOf(c);
      return reader instanceof Response ? reader : show(c, reader);
    };
  const app = new Hono<E>();
  app
    .get("/usage", read(showUsage))
    .get("/usage.csv", read(sendUsage))
    .get("/periods", read(showPeriods))
    .get("/periods.csv", read(downloadPeriods))
    .get("/requests", read(showRequests))
    .get("/requests.csv", read(downloadRequests));
  if (role === "operator") app.get("/deposits", read(showDeposits)).get("/deposits.csv", read(downloadDeposits));
  return app;
}

function choiceOf(query: Query): Choice {
  const { by, unit, order } = query;
  if (by !== undefined && by !== "key" && by !== "route") throw new AdminError(400, "`by` must be key or route.");
  return { ...rangeOf(query), by, unit, order: order === "admitted" || order === "refused" ? order : undefined };
}

async function showUsage(c: Context, reader: Reader): Promise<Response> {
  const choice = choiceOf(c.req.query());
  const { from, to, by } = choice;
  try {
    const pages = usagePages(reader, { from, to }, by);
    if (!by) {
      const days: DayUsage[] = [];
      for await (const items of pages) days.push(...items);
      return render(c, <DaysPage {...{ reader, choice, days }} />);
    }
    const skipped = Number(/^\d{1,9}$/.exec(c.req.query("after") ?? "") ?? 0);
    const subtotals = await subtotalsOf(pages, by);
    const shown = subtotalsOn(subtotals, choice, skipped);
    const named = await withNames(reader, by === "key" ? shown.map(({ name }) => name) : []);
    return render(c, <SubtotalsPage reader={named} {...{ choice, by, subtotals, shown, skipped }} />);
  } catch (error) {
    // The page keeps its form where choosing other days is the remedy.
    if (!(error instanceof AdminError && (error.status === 413 || isAbout(error, "from", "to")))) throw error;
    return render(c, <UsageProblemPage {...{ reader, choice, error }} />, error.status);
  }
}

function sendUsage(c: Context, reader: Reader): Promise<Response> {
  const { from, to, by } = choiceOf(c.req.query());
  return downloadUsage(c, reader, { from, to }, by);
}

/** A page's `after` is how many ranked periods to pass over, a colon, and the cursor from which they were read. */
async function showPeriods(c: Context, reader: Reader): Promise<Response> {
  const after = c.req.query("after");
  const [, skipped = 0, from = ""] = /^(\d{1,9}):(.*)$/s.exec(after ?? "") ?? [];
  const { items, next: older } = await rankedPeriods(reader, from || undefined);
  const end = Number(skipped) + ROWS;
  const periods = items.slice(Number(skipped), end);
  const next = end < items.length ? `${end}:${from}` : older && `0:${older}`;
  const keys = periods.map(({ key }) => key);
  return render(c, <PeriodsPage reader={await withNames(reader, keys)} {...{ periods, after, next }} />);
}

async function showRequests(c: Context, reader: Reader): Promise<Response> {
  const { backend, who } = reader;
  const { after, id: pasted } = c.req.query();
  const id = requestIdIn(pasted) ?? pasted?.trim();
  const show = async (requests: Requests): Promise<Response> => {
    const keys = requests.items.map(({ key }) => key);
    return render(c, <RequestsPage reader={await withNames(reader, keys)} {...{ requests, after, id }} />);
  };
  if (!id) return show(await listRequests(backend, who, { after, limit: ROWS }));
  try {
    return await show({ items: [await getRequest(backend, who, id)] });
  } catch (error) {
    if (!(error instanceof AdminError && (error.status === 404 || isAbout(error, "request")))) throw error;
    // An unknown account is a 404 too, and must get its own message.
    await listRequests(backend, who, { limit: 1 });
    return render(c, <RequestsPage {...{ reader, id }} />, 404);
  }
}

async function showDeposits(c: Context, reader: Reader): Promise<Response> {
  const after = c.req.query("after");
  const deposits = await listDeposits(reader.backend, reader.account, { after, limit: ROWS });
  return render(c, <DepositsPage {...{ reader, deposits, after }} />);
}

const isAbout = ({ problems = [] }: AdminError, ...places: string[]): boolean =>
  problems.some(({ place }) => places.includes(place));
