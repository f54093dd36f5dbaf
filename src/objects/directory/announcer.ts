import { type Definition, keepsPeriods, type Limits } from "../../core/limits/definition.ts";
import { type Command, objectName, type Result } from "../../core/protocol/commands.ts";
import type { Rows } from "../../core/store/rows.ts";
import { compileAccepted } from "../../policy/compile.ts";
import type { LogLine } from "../../runtime/log.ts";
import { listAccounts } from "./accounts.ts";
import type { PastPolicy } from "./policy-history.ts";

// An account hears of a new policy with its next request. One that has gone quiet would end its period by the old
// numbers, and be billed by them. So the directory tells every account when a quota or a spend limit changes.

const ROW = "announcement";
const ACCOUNTS_PER_STEP = 100;
/** Pushes often come in quick succession, and only the last needs to be announced. */
const DELAY_MS = 2000;
/** If any account is missed, all are told again. The rounds span a day, which outlasts a gradual deploy. */
const ROUNDS = 7;
const FIRST_RETRY_MS = 60_000;

interface Announcement {
  limits: Limits;
  /** When the next step is due. Absent once every account has been told. */
  dueAt?: number;
  after?: string;
  round?: number;
  hasMissed?: boolean;
}

interface Surroundings {
  transact<Value>(work: (rows: Rows) => Value): Value;
  /** It never rejects. */
  call(object: string, command: Command): Promise<Result>;
  log(line: LogLine): void;
}

type Announced = Pick<PastPolicy, "version" | "document" | "storedNames">;

/** Starts an announcement, if this policy's periodic limits are not the ones that were last announced. */
export function planAnnouncement(rows: Rows, policy: Announced): void {
  const last = rows.get<Announcement>(ROW);
  const definitions = periodicLimits(policy);
  if (!definitions || JSON.stringify(definitions) === JSON.stringify(last?.limits.definitions)) return;
  const isNeeded = definitions.length > 0 && listAccounts(rows, { op: "accounts", limit: 1 }).items.length > 0;
  const limits = { version: policy.version, definitions };
  rows.put(ROW, { limits, dueAt: isNeeded ? Date.now() + DELAY_MS : undefined } satisfies Announcement);
}

/** Announces the policy in force to every account, whatever they were told before. */
export function repeatAnnouncement(rows: Rows, policy: Announced): void {
  rows.delete(ROW);
  planAnnouncement(rows, policy);
}

export function nextAnnouncementAt(rows: Rows): number | undefined {
  return rows.get<Announcement>(ROW)?.dueAt;
}

/** Tells the next accounts, if that is due. */
export async function announce({ transact, call, log }: Surroundings): Promise<void> {
  const announcement = transact((rows) => rows.get<Announcement>(ROW));
  if (!announcement || (announcement.dueAt ?? Infinity) > Date.now()) return;
  const { limits, after, round = 1, hasMissed } = announcement;
  const { items, next } = transact((rows) => listAccounts(rows, { op: "accounts", after, limit: ACCOUNTS_PER_STEP }));
  const results = await Promise.all(
    items.map(({ id }) => call(objectName("account", id), { op: "storeDefinitions", limits })),
  );
  const missed = items.filter((_, index) => results[index]?.outcome !== "done").map(({ id }) => id);
  if (missed.length > 0 && round === ROUNDS)
    log({ event: "error", error: "some accounts were not told of a new policy", accounts: missed });
  const now = Date.now();
  let step: Omit<Announcement, "limits"> = {
    dueAt: now,
    after: next,
    round,
    hasMissed: hasMissed || missed.length > 0,
  };
  if (next === undefined)
    step = step.hasMissed && round < ROUNDS ? { dueAt: now + FIRST_RETRY_MS * 4 ** (round - 1), round: round + 1 } : {};
  transact((rows) => {
    // A newer policy may have started its own announcement meanwhile.
    if (rows.get<Announcement>(ROW)?.limits.version === limits.version) rows.put(ROW, { limits, ...step });
  });
}

/** Undefined for a policy that cannot be read, which no account runs under. */
function periodicLimits({ version, document, storedNames }: Announced): Definition[] | undefined {
  try {
    const { limits } = compileAccepted(document, version, storedNames);
    return [...limits.values()].map(({ definition }) => definition).filter(keepsPeriods);
  } catch {
    return undefined;
  }
}
