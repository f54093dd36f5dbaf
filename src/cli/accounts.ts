import { text } from "node:stream/consumers";
import { Command, Option } from "commander";
import { MAX_PAGE_SIZE } from "../admin/inputs.ts";
import { periodEndsOf } from "../admin/period-ends.ts";
import type { Account, Accounts, Matches } from "../admin/views.ts";
import { hashOf } from "../identity/credential.ts";
import { type AdminClient, path } from "./admin-client.ts";
import {
  amount,
  changes,
  futureTime,
  integer,
  type OverrideOptions,
  orNull,
  overridesOf,
  PERIOD_END,
  withOverrides,
} from "./arguments.ts";
import { addHistoryCommands } from "./history.ts";
import { addMoneyCommands } from "./money.ts";
import { columns } from "./output.ts";
import { remote } from "./remote.ts";
import { showAccount } from "./views.ts";

interface UpdateOptions extends OverrideOptions {
  plan?: string | false;
  nextPlan?: string | false;
  endPlan?: true;
  suspend?: true;
  resume?: true;
  billingDay?: number;
}

export const accounts: Command = new Command("accounts").description("see and change accounts, their usage and funds");

remote(
  accounts.command("list").description("list accounts by id").option("--prefix <text>", "only ids that start so"),
  async (client, { prefix }: { prefix?: string }) => {
    const all = await client.accounts(prefix);
    const rows = all.map(({ id, created_at, region }) => [id, created_at, region ?? ""]);
    return { data: { accounts: all }, lines: columns([["Account", "Made", "Region"], ...rows]) };
  },
);

remote(
  accounts
    .command("search <text>")
    .description("find accounts by a part of their id, whatever its case, accents and spaces")
    .addOption(new Option("--kind <kind>", "what to look for").choices(["account", "team", "key"]).default("account")),
  async (client, { kind }: { kind: string }, sought: string) => {
    const query = new URLSearchParams({ text: sought, kind, limit: String(MAX_PAGE_SIZE) });
    const matches: Matches["items"] = [];
    let page: Matches;
    do {
      page = await client.call<Matches>("GET", `/search?${query}`);
      matches.push(...page.items);
      query.set("after", page.next ?? "");
    } while (page.next !== undefined);
    const lines = columns(matches.map(({ id, account }) => (account === undefined ? [id] : [id, `of ${account}`])));
    if (page.stopped_early) lines.push("The search stopped before it had read every id, so others may match too");
    return { data: { matches, stopped_early: page.stopped_early }, lines: lines.length > 0 ? lines : ["No match"] };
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
  accounts.command("create <account>").description("make an account with no key, ahead of its first JWT"),
  async (client, _, id: string) => showAccount(await client.call<Account>("PUT", path`/accounts/${id}`)),
);

remote(
  accounts.command("show <account>").description("show an account's plan, overrides, usage and keys"),
  async (client, _, id: string) => showAccount(await client.call<Account>("GET", path`/accounts/${id}`)),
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
      .option("--billing-day <day>", "the day on which its month starts, from 1 to 31", integer),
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
    const until = options.until === PERIOD_END ? await periodEnd(client, id) : options.until;
    const timesPlan = (plan ?? nextPlan) !== undefined;
    const body = changes({
      plan: orNull(plan),
      plan_until: options.endPlan ? null : timesPlan ? until : undefined,
      next_plan: orNull(nextPlan),
      suspended: options.resume ? false : options.suspend,
      billing_day: options.billingDay,
      overrides: overridesOf({ ...options, until }, timesPlan),
    });
    const account = await client.call<Account>("PATCH", path`/accounts/${id}`, body);
    const { data, lines } = showAccount(account);
    const isDeferred = plan !== undefined && until === undefined && account.plan_until !== undefined;
    const deferred = `A timed plan holds until ${account.plan_until}, so the change begins then. --end-plan begins it now.`;
    return { data, lines: isDeferred ? [deferred, ...lines] : lines };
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
    return showAccount(await client.call<Account>("POST", path`/accounts/${id}/reset`, body));
  },
);

addMoneyCommands(accounts);
addHistoryCommands(accounts);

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

async function periodEnd(client: AdminClient, id: string): Promise<string | undefined> {
  const ends = periodEndsOf(await client.call<Account>("GET", path`/accounts/${id}`));
  if (ends.length > 1)
    throw new Error(`The monthly limits of ${id} reset at different times. Give --until one of ${ends.join(", ")}`);
  return ends[0];
}
