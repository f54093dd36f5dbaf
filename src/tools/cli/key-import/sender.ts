import pMap from "p-map";
import type { Key, MadeKey } from "../../../admin/api/views.ts";
import { DAY_MS } from "../../../core/limits/calendar.ts";
import { iso } from "../../../events/bodies.ts";
import { counted, figure } from "../../table/figures.ts";
import { Progress } from "../output.ts";
import { type AdminClient, path, Refusal } from "../remote/admin-client.ts";
import { scopesText } from "../remote/wording.ts";
import type { KeyFile, KeyRow, LineProblem, Settings } from "./file.ts";

const PARALLEL_CALLS = 64;
/** The expiry of a key that is out of use. It is far enough back to be past by any clock. */
const LONG_AGO = Date.UTC(2000, 0, 1);

/** What the gateway has for a row. */
export interface SentKey extends Pick<MadeKey, "id" | "state" | "new_account"> {
  row: KeyRow;
  /** How the key that was there already is less restricted than the row. */
  laxities: string[];
}

/** `quota` is the limit that the credits used count in. */
export async function sendKeys(
  client: AdminClient,
  { keys, accounts }: KeyFile,
  quota: string | undefined,
): Promise<{ sent: SentKey[]; refused: LineProblem[] }> {
  const sent: SentKey[] = [];
  const refused: LineProblem[] = [];
  const progress = new Progress();
  let stopped: Error | undefined;
  // A failure does not reject, so that the calls in flight end and are counted.
  const send = async (row: KeyRow): Promise<void> => {
    if (stopped) return;
    try {
      sent.push(await sendKey(client, row, bodyOf(row, accounts.get(row.account) as Settings, quota)));
    } catch (error) {
      if (error instanceof Refusal && (error.status === 400 || error.status === 409))
        refused.push({ line: row.line, message: error.message });
      else stopped ??= error as Error;
    }
    progress.show(`Imported ${figure(sent.length)} of ${counted(keys.size, "key")}`);
  };
  await pMap(keys.values(), send, { concurrency: PARALLEL_CALLS });
  progress.clear();
  if (stopped)
    throw new Error(
      `${stopped.message}\nStopped after ${figure(sent.length)} of ${counted(keys.size, "key")}. Run the same command again to finish.`,
    );
  return { sent: sent.sort((a, b) => a.row.line - b.row.line), refused };
}

/** A key that is out of use arrives expired, so that it never works, even if the import stops before revoking it. */
export function expiryOf({ state, expiry }: KeyRow): number | undefined {
  const isLongPast = expiry !== undefined && expiry < Date.now() - DAY_MS;
  return state === "active" || isLongPast ? expiry : LONG_AGO;
}

async function sendKey(client: AdminClient, row: KeyRow, body: object): Promise<SentKey> {
  const { status, answer } = await client.exchange<MadeKey>("POST", path`/accounts/${row.account}/keys`, body);
  const sent = { ...answer, row, laxities: [] };
  const target = path`/accounts/${row.account}/keys/${answer.id}`;
  if (answer.state === "revoked") return sent;
  // The id of a secret that was rotated out belongs to its successor, which the row says nothing about.
  if (row.state === "revoked" && answer.state !== "rotated") {
    await client.call("DELETE", target);
    return { ...sent, state: "revoked" };
  }
  const isRestricted = (expiryOf(row) ?? row.scopes ?? row.team) !== undefined;
  if (status === 201 || !isRestricted || answer.state === "expired") return sent;
  return { ...sent, laxities: laxitiesOf(await client.call<Key>("GET", target), row, answer.state === "rotated") };
}

function laxitiesOf(key: Key, row: KeyRow, isRotated: boolean): string[] {
  if (key.revoked || key.expired || (isRotated && !key.grace_until)) return [];
  const ends = [key.expires_at, isRotated && key.grace_until].flatMap((time) => (time ? Date.parse(time) : []));
  const end = Math.min(...ends);
  const { scopes, team } = row;
  return [
    end > (expiryOf(row) ?? Infinity) && (end === Infinity ? "never expires" : `works until ${iso(end)}`),
    scopes && !key.scopes?.every((scope) => scopes.includes(scope)) && `has the scopes: ${scopesText(key.scopes)}`,
    team !== undefined && key.team === null && "is in no team",
  ].filter((laxity) => typeof laxity === "string");
}

/** Every key carries its account's settings, since any of them may be the first to arrive. */
function bodyOf(row: KeyRow, settings: Settings, quota: string | undefined): object {
  const { sha256, id, name, scopes, team } = row;
  const expiry = expiryOf(row);
  const used = settings["credits used"]?.value;
  const account = {
    plan: settings.plan?.value,
    billing_day: settings["billing day"]?.value,
    used: quota && used ? { [quota]: used } : undefined,
  };
  return {
    sha256,
    id,
    name,
    scopes,
    team,
    expires_at: expiry && iso(expiry),
    region: settings.region?.value,
    // A token with the role `keys` may not send this at all.
    account: Object.values(account).some(Boolean) ? account : undefined,
  };
}
