import type { AnswerOf, OperationName } from "../../../admin/api/endpoints.ts";
import type {
  Account,
  Deposit,
  Detail,
  Events,
  Key,
  Member,
  Metered,
  Overrides,
  Team,
} from "../../../admin/api/views.ts";
import { differences, soleValueText } from "../../../admin/reports/differences.ts";
import { counted, figure } from "../../table/figures.ts";
import { columns, table } from "../output.ts";
import type { Query } from "./admin-client.ts";

// The admin API's answers as lines for people.

const NO_EVENTS = "No undelivered events";
const GRANTS_SHOWN = 20;

/** `input` is what the command sent, and `values` are its arguments. */
type Wording<Answer> = (answer: Answer, input: Query, values: string[]) => string[];

/** How simple commands word their answers. */
const WORDINGS: { [Name in OperationName]?: Wording<AnswerOf<Name>> } = {
  listAccounts: ({ accounts }) => table(accounts, { Account: "id", Made: "created_at", Region: "region" }),
  createAccount: accountLines,
  getAccount: accountLines,
  listDeposits: ({ items }) =>
    table(
      items,
      {
        Deposit: "id",
        Made: "at",
        Limit: "limit",
        Amount: "amount",
        ...(items.some(({ expires_at }) => expires_at) && { Left: "remaining", Ends: "expires_at" }),
        ...(items.some(({ reverses }) => reverses) && { Reverses: "reverses" }),
      },
      "No deposits",
    ),
  listHolds: ({ holds }) =>
    table(
      holds,
      { Kind: "kind", Id: "id", Request: "request_id", Holds: ({ cost }) => costText(cost), Expires: "expires_at" },
      "No open holds",
    ),
  listPeriods: ({ items }) =>
    table(
      items,
      {
        Limit: "limit",
        Key: "key",
        Start: "start",
        End: "end",
        Plan: "plan",
        Used: "used",
        Included: "included",
        Granted: "granted",
        Overage: "overage",
        Unit: "unit",
      },
      "No ended periods",
    ),
  listKeys: ({ keys }) => keyTable(keys),
  getKey: keyLines,
  rotateKey: ({ id, key = "" }, { grace }, [account]) => [
    `Rotated key ${id} of ${account}. The old secret's grace is ${grace}. Only the new one's hash is stored, so copy it now:`,
    key,
  ],
  revokeKey: ({ id }, _, [account]) => [`Revoked key ${id} of ${account}`],
  getTeam: teamLines,
  listMembers: ({ items }) => table(items, { Account: "id", Plan: "plan", Caps: capsText }),
  getPlatform: meterLines,
  getAddress: (usage) => [`Address ${usage.address}`, "", ...meterLines(usage)],
  eraseAddress: ({ erased }) => [`Unblocked ${erased}`],
  listEvents: eventLines,
  resendEvents: ({ items }) => [
    items.length > 0
      ? `Sending ${counted(items.length, "event")} again. \`esclusa events list\` shows any that still fail.`
      : NO_EVENTS,
  ],
  dismissOrphan: ({ dismissed }) => [`${dismissed} is no longer listed. What is stored for it stays.`],
  addToken: ({ token }, { name, role }) => [
    `Made token ${name}, with the role ${role}. Only its hash is stored, so copy it now:`,
    token,
  ],
  listTokens: ({ items }) =>
    table(items, { Token: "id", Name: "name", Role: "role", Made: "created_at" }, "No named tokens"),
  endSessions: () => ["The secret is replaced, and every session of the console has ended."],
};

/** An answer with no wording of its own gets a line for each field. */
export function answerLines(operation: string, answer: object, input: Query, values: string[]): string[] {
  const wording = WORDINGS[operation as OperationName] as Wording<object> | undefined;
  return wording ? wording(answer, input, values) : differences(null, answer).map(soleValueText);
}

export function meterLines({ limits, details }: Metered): string[] {
  const rows = Object.entries(limits).map(([name, { limit, used, held, remaining, overage = 0 }]) => {
    const detail = details[name] as Detail;
    const { unit, window, period, burst, allowance, overage_limit, source, shadow, resets_at, blocked_until } = detail;
    const notes = [
      allowance !== undefined && `${figure(allowance)} before deposits`,
      burst !== undefined && `burst ${figure(burst)}`,
      overage_limit && `overage ${figure(overage)} of ${figure(overage_limit)}`,
      source !== "policy" && `set by the ${source}`,
      shadow && "shadow",
      resets_at && `resets ${resets_at}`,
      blocked_until && `blocked until ${blocked_until}`,
    ];
    const per = window ?? period;
    return [name, limit, per ? `${unit}/${per}` : unit, used, held, remaining, notes.filter(Boolean).join(", ")];
  });
  return rows.length > 0 ? columns([["Limit", "Allows", "", "Used", "Held", "Left", ""], ...rows]) : ["No limits"];
}

/** What is left of each grant, in the order in which they are spent. */
function grantLines({ details }: Metered): string[] {
  const all = Object.entries(details).flatMap(([limit, { grants = [] }]) => grants.map((each) => ({ limit, ...each })));
  if (all.length === 0) return [];
  const more = all.length - GRANTS_SHOWN;
  return [
    "",
    ...table(all.slice(0, GRANTS_SHOWN), { Grant: "id", Limit: "limit", Left: "remaining", Ends: "expires_at" }),
    ...(more > 0 ? [`\`esclusa accounts deposits\` has the other ${figure(more)}.`] : []),
  ];
}

/** `sent` is the amount that the command gave. */
export function depositLines(made: Deposit, sent = 0): string[] {
  const { id, repeated, reverses, amount = sent } = made;
  const done =
    reverses === undefined ? `Deposited ${figure(amount)}` : `Took back ${figure(Math.abs(amount))} of ${reverses}`;
  return [
    repeated ? `Deposit ${id} was made already; nothing changed` : done,
    "",
    ...meterLines(made),
    ...grantLines(made),
  ];
}

/** A cost as `--cost` takes it. */
export function costText(cost: Record<string, number>): string {
  return Object.entries(cost)
    .map(([unit, amount]) => `${unit}=${amount}`)
    .join(" ");
}

function overrideTexts(overrides: Overrides): string[] {
  const textOf = (fields: Omit<Overrides[string], "standing">): string =>
    Object.entries(fields)
      .map(([field, value]) => `${field} ${figure(value)}`)
      .join(", ");
  return Object.entries(overrides).map(
    ([name, { standing, ...fields }]) => `${name}: ${textOf(fields)}${standing ? `; then ${textOf(standing)}` : ""}`,
  );
}

function overrideLines(overrides: Overrides): string[] {
  return overrideTexts(overrides).map((text) => `Override of ${text}`);
}

export function scopesText(scopes: Key["scopes"]): string {
  return scopes === null ? "all" : scopes.join(",") || "none";
}

/** A column that no key has a value in is left out, so that the lines fit a terminal. */
function keyTable(keys: Key[]): string[] {
  const header = ["Key", "Name", "State", "Scopes", "Team", "Made", "Expires", "Grace until", "Last used", "Overrides"];
  const rows = keys.map((key) => [
    key.id,
    key.name ?? "",
    key.revoked ? "revoked" : key.expired ? "expired" : "active",
    scopesText(key.scopes),
    key.team ?? "",
    key.created_at,
    key.expires_at ?? "",
    key.grace_until ?? "",
    key.last_used_at ?? "",
    overrideTexts(key.overrides).join("; "),
  ]);
  const isUsed = header.map((_, index) => rows.some((row) => row[index]));
  return keys.length > 0 ? columns([header, ...rows].map((row) => row.filter((_, at) => isUsed[at]))) : ["No keys"];
}

export function keyLines(key: Key): string[] {
  return [...keyTable([key]), "", ...meterLines(key)];
}

/** What an account or a team has stored in limits that have left the policy. */
function orphanLines({ orphaned }: Pick<Account, "orphaned">): string[] {
  if (!orphaned) return [];
  return [
    "",
    ...table(orphaned, {
      Orphaned: "name",
      Type: "type",
      Unit: "unit",
      Deposited: "deposited",
      Used: "used",
      Held: "held",
    }),
    `No limit counts these now. A limit of the same type and unit gets them back with was = "${orphaned[0]?.name}".`,
  ];
}

export function moreLines(more: boolean, count: number): string[] {
  return more ? [`There are more than these ${figure(count)}; --count lists more.`] : [];
}

function planText({ plan, plan_until, next_plan }: Account): string {
  const named = (name?: string | null): string => (name ? `plan ${name}` : "no plan");
  return plan_until ? `${named(plan)} until ${plan_until} and then ${named(next_plan)}` : named(plan);
}

export function accountLines(account: Account): string[] {
  const { id, suspended, billing_day, overrides, keys, keys_next } = account;
  return [
    `Account ${id}: ${suspended ? "suspended" : "active"}, ${planText(account)}, billing day ${billing_day}`,
    ...overrideLines(overrides),
    "",
    ...meterLines(account),
    ...grantLines(account),
    ...orphanLines(account),
    "",
    ...keyTable(keys),
    ...(keys_next === undefined ? [] : ["`esclusa keys list` has the rest."]),
  ];
}

export function teamLines(team: Team): string[] {
  return [`Team ${team.id}`, ...overrideLines(team.overrides), "", ...meterLines(team), ...orphanLines(team)];
}

function capsText({ caps }: Member): string {
  return Object.entries(caps)
    .map(([name, { limit, source }]) => `${name}=${limit} (${source})`)
    .join(", ");
}

function eventLines({ items }: Events): string[] {
  return table(
    items,
    {
      Event: "id",
      Type: "type",
      About: ({ data: { account, team } }) => (account ? `account ${account}` : team ? `team ${team}` : "the platform"),
      Made: "timestamp",
      Attempts: "attempts",
      "Next attempt": ({ next_attempt_at }) => next_attempt_at ?? "paused",
      "Last error": "error",
    },
    NO_EVENTS,
  );
}
