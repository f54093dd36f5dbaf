import { text } from "node:stream/consumers";
import { Command, InvalidArgumentError, Option } from "commander";
import * as v from "valibot";
import { isoDay, NO_END, PERIOD_END, zonedTime } from "../../../admin/api/times.ts";
import type { Account, Accounts, Deposit, Matches, Request, Settlement } from "../../../admin/api/views.ts";
import { periodEndsOf } from "../../../admin/reports/period-ends.ts";
import { hashOf } from "../../../identity/credential.ts";
import { duration } from "../../../policy/fields.ts";
import {
  amount,
  changes,
  futureTime,
  integer,
  type OverrideOptions,
  orNull,
  overridesOf,
  type Pairs,
  pairs,
  positive,
  withOverrides,
} from "../arguments.ts";
import { columns } from "../output.ts";
import { type Outcome, remote } from "./action.ts";
import { type AdminClient, path } from "./admin-client.ts";
import { accountLines, costText, depositLines, moreLines } from "./wording.ts";

interface UpdateOptions extends OverrideOptions {
  plan?: string | false;
  nextPlan?: string | false;
  endPlan?: true;
  suspend?: true;
  resume?: true;
  billingDay?: number;
  closePeriod?: true;
}

interface DepositOptions {
  id: string;
  limit?: string;
  expiresAt?: string | number;
  reverses?: string;
}

const SETTLED: Record<Settlement["status"], string> = {
  settled: "Settled",
  waiting: "No hold has this id yet; the settlement waits for one",
  repeated: "It was settled at this cost already",
};

export const accounts: Command = new Command("accounts").description("see and change accounts, their usage and funds");

remote(
  accounts
    .command("search <text>")
    .description("find accounts by a part of their id, whatever its case, accents and spaces")
    .addOption(new Option("--kind <kind>", "what to look for").choices(["account", "team", "key"]).default("account")),
  async (client, { kind }: { kind: string }, sought: string) => {
    const matches: Matches["items"] = [];
    let stoppedEarly: boolean | undefined;
    for await (const page of client.pages<Matches>("GET", "/search", { text: sought, kind })) {
      matches.push(...page.items);
      stoppedEarly = page.stopped_early;
    }
    const lines = columns(matches.map(({ id, account }) => (account === undefined ? [id] : [id, `of ${account}`])));
    if (stoppedEarly) lines.push("The search stopped before it had read every id, so others may match too");
    return { data: { matches, stopped_early: stoppedEarly }, lines: lines.length > 0 ? lines : ["No match"] };
  },
);

remote(
  accounts
    .command("find")
    .description("find the account that a key belongs to")
    .argument("<key>", "the key, or - to read it from standard input; only its hash is sent")
    .option("--sha256", "the argument is the key's hash"),
  async (client, options: { sha256?: true }, given: string) => {
    const key = (given === "-" ? await text(process.stdin) : given).trim();
    const sha256 = options.sha256 ? key : await hashOf(key);
    const [found] = (await client.call<Accounts>("GET", path`/accounts?sha256=${sha256}`)).accounts;
    if (!found) throw new Error("No account has that key in use");
    return { data: found, lines: [`Account ${found.id}, key ${found.key}`] };
  },
);

remote(
  withOverrides(
    accounts
      .command("update <account>")
      .description("change an account's plan, suspension, billing day or overrides")
      .option("--plan <name>", "put it on a plan")
      .option("--no-plan", "take it off its plan")
      .option("--next-plan <name>", "the plan that begins at --until (default: its standing plan)")
      .option("--no-next-plan", "have no plan from --until on")
      .addOption(new Option("--end-plan", "end a timed plan now, so that the next one begins").conflicts("until"))
      .addOption(new Option("--suspend", "refuse all its requests").conflicts("resume"))
      .option("--resume", "end a suspension")
      .option("--billing-day <day>", "the day on which its month starts, from 1 to 31", integer)
      .option("--close-period", "end its periods under the old settings, and start new ones now")
      .option("--weight <name=number>", "override its weight in a fair share, as in origin=4 or origin=0.5", pairs),
    new Option(
      "--until <time>",
      `when this plan and these overrides end: 2027-02-01T00:00:00Z, 7d, or ${PERIOD_END} for the end of its month`,
    ).argParser((text) => (text === PERIOD_END ? text : futureTime(text))),
  ),
  async (client, options: UpdateOptions, id: string) => {
    const { plan, nextPlan } = options;
    if (nextPlan !== undefined && options.until === undefined)
      throw new Error(`Say with --until when the next plan begins: a time, a duration, or ${PERIOD_END}`);
    if (options.until === PERIOD_END && options.billingDay !== undefined)
      throw new Error(`--billing-day moves the period's end. Change it first, and then use --until ${PERIOD_END}`);
    if (options.until === PERIOD_END && options.closePeriod)
      throw new Error(`--close-period ends the period now. Close it first, and then use --until ${PERIOD_END}`);
    const until = options.until === PERIOD_END ? await periodEnd(client, id) : options.until;
    const timesPlan = (plan ?? nextPlan) !== undefined;
    const body = changes({
      plan: orNull(plan),
      plan_until: options.endPlan ? null : timesPlan ? until : undefined,
      next_plan: orNull(nextPlan),
      suspended: options.resume ? false : options.suspend,
      billing_day: options.billingDay,
      close_period: options.closePeriod,
      overrides: overridesOf({ ...options, until }, timesPlan),
    });
    const account = await client.call<Account>("PATCH", path`/accounts/${id}`, body);
    const lines = accountLines(account);
    const isDeferred = plan !== undefined && until === undefined && account.plan_until !== undefined;
    const deferred = `A timed plan holds until ${account.plan_until}, so the change begins then. --end-plan begins it now.`;
    return { data: account, lines: isDeferred ? [deferred, ...lines] : lines };
  },
);

remote(
  accounts
    .command("reset <account>")
    .description("set usage, and lift blocks")
    .argument("[limits...]", "NAME for 0, or NAME=USED (default: every rate limit, quota and spend limit)")
    .option("--key <key-id>", "reset that key's limits, and not the account's"),
  async (client, { key }: { key?: string }, id: string, names: string[]) => {
    const used = names.map((given) => {
      const [name, value = "0"] = given.split(/=(.*)/);
      return [name, amount(value)];
    });
    const body = { key, limits: names.length > 0 ? Object.fromEntries(used) : undefined };
    const account = await client.call<Account>("POST", path`/accounts/${id}/reset`, body);
    return { data: account, lines: accountLines(account) };
  },
);

remote(
  accounts
    .command("deposit <account>")
    .description("add funds or a grant, or reverse a grant, once for each id")
    .argument("[amount]", "in the smallest unit; a negative one takes back", integer)
    .requiredOption("--id <id>", "such as an invoice's number; each id counts once")
    .option("--limit <limit>", "a balance, quota or spend limit (default: the only balance)")
    .option(
      "--expires-at <time>",
      `when a grant ends: ${NO_END}, 2027-06-01, or 90d (default: ${PERIOD_END})`,
      grantEnd,
    )
    .option("--reverses <id>", "in place of an amount: take back what is left of that grant"),
  async (client, { id, limit, expiresAt, reverses }: DepositOptions, account: string, amount?: number) => {
    const body = { id, amount, limit, expires_at: expiresAt, reverses };
    const made = await client.call<Deposit>("POST", path`/accounts/${account}/deposits`, body);
    return { data: made, lines: depositLines(made, amount) };
  },
);

remote(
  accounts
    .command("settle <account>")
    .description("give a hold or a paid request its final cost")
    .option("--kind <kind>", "the hold's kind")
    .option("--id <id>", "the hold's id")
    .addOption(new Option("--request-id <id>", "in place of --kind and --id").conflicts(["kind", "id"]))
    .requiredOption("--cost <unit=amount>", "as in money=830; repeatable", pairs),
  async (client, options: { kind?: string; id?: string; requestId?: string; cost: Pairs }, account: string) => {
    const { kind, id, requestId } = options;
    const cost = Object.fromEntries(Object.entries(options.cost).map(([unit, given]) => [unit, amount(given)]));
    const body = { kind, id, request_id: requestId, cost };
    const settlement = await client.call<Settlement>("POST", path`/accounts/${account}/settlements`, body);
    return { data: settlement, lines: [SETTLED[settlement.status]] };
  },
);

remote(
  accounts
    .command("requests <account> [request-id]")
    .description("list the requests that cost money, the newest first, or show one")
    .option("--count <number>", "how many to list", positive, 100),
  async (client, { count }: { count: number }, account: string, id?: string) => {
    if (id === undefined) return listRequests(client, account, count);
    const request = await client.call<Request>("GET", path`/accounts/${account}/requests/${id}`);
    return { data: request, lines: requestLines([request]) };
  },
);

remote(
  accounts
    .command("erase <account>")
    .description("erase an account for good, with its keys, usage and funds")
    .option("--confirm <account>", "the account's id again"),
  async (client, { confirm }: { confirm?: string }, id: string) => {
    if (confirm !== id)
      throw new Error(
        `Erasing ${id} removes its keys, usage and funds for good. To go on, repeat its id after --confirm`,
      );
    return { data: await client.call("DELETE", path`/accounts/${id}`), lines: [`Erased ${id}`] };
  },
);

/** A time that has passed is sent on, since the deposit may be a repeat. */
function grantEnd(text: string): string | number {
  if (text === NO_END || text === PERIOD_END || v.is(zonedTime(), text)) return text;
  if (v.is(isoDay(), text)) return `${text}T00:00:00Z`;
  if (v.is(duration(), text)) return futureTime(text);
  throw new InvalidArgumentError(
    `Give ${NO_END}, ${PERIOD_END}, a duration such as 90d, a day such as 2027-06-01, or 2027-06-01T09:00:00Z.`,
  );
}

async function periodEnd(client: AdminClient, id: string): Promise<string | undefined> {
  const ends = periodEndsOf(await client.call<Account>("GET", path`/accounts/${id}`));
  if (ends.length > 1)
    throw new Error(`The monthly limits of ${id} reset at different times. Give --until one of ${ends.join(", ")}`);
  return ends[0];
}

async function listRequests(client: AdminClient, account: string, count: number): Promise<Outcome> {
  const { items: requests, more } = await client.first<Request>(count, path`/accounts/${account}/requests`);
  return {
    data: { requests, more },
    lines: requests.length > 0 ? [...requestLines(requests), ...moreLines(more, count)] : ["No paid requests"],
  };
}

function requestLines(requests: Request[]): string[] {
  const rows = requests.map(({ request_id, at, key, route, model, tokens, cost, held, estimated }) => {
    const notes = [estimated && "estimated", held && `holds ${costText(held)}`].filter(Boolean);
    return [
      request_id,
      at,
      key ?? "",
      route ?? "",
      model ?? "",
      costText(cost),
      tokens ? costText(tokens) : "",
      notes.join(", "),
    ];
  });
  return columns([["Request", "Admitted", "Key", "Route", "Model", "Cost", "Tokens", ""], ...rows]);
}
