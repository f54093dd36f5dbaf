import { HOUR_MS } from "../../core/limits/calendar.ts";
import { DONE, type Done } from "../../core/protocol/commands.ts";
import { type Rows, stamp, stampOf, under } from "../../core/store/rows.ts";
import { randomHex } from "../../identity/credential.ts";
import type { DirectoryCommand, DirectoryResult, FormNote } from "./commands.ts";

// The console's sessions, and the forms that they have sent. A form's row expires with its session.

const LIFETIME_MS = 8 * HOUR_MS;
const MAX_SIGN_INS_PER_HOUR = 60;
const SWEEP_ROWS = 256;
const SESSIONS = "session/";
const FORMS = "form/";

/** What seals the console's cookies. */
export interface SessionSecret {
  id: string;
  value: string;
}

export interface SessionName {
  /** Who signed in: a key's hash, or `operator`. */
  holder: string;
  id: string;
  expiresAt: number;
}

export type Opening =
  Done<{ session: SessionName; secret: SessionSecret }> | { outcome: "throttled"; retryAfterMs: number };

/** The sessions that one holder began in one hour. A cookie works only while its id is in `open`. */
interface SessionRow {
  signIns: number;
  open: string[];
}

const endOfHour = (at: number): number => (Math.floor(at / HOUR_MS) + 1) * HOUR_MS;

/** The key starts with a time by which all of the row's sessions are over, so expired rows come first. */
function rowKey({ holder, expiresAt }: SessionName): string {
  return `${SESSIONS}${new Date(endOfHour(expiresAt)).toISOString()}/${holder}`;
}

const expiryOf = (key: string): number => Date.parse(key.split("/")[1] as string);

export function readSecret(rows: Rows): SessionSecret | undefined {
  return rows.get<SessionSecret>("secret");
}

export function replaceSecret(rows: Rows): SessionSecret {
  const secret: SessionSecret = { id: randomHex(8), value: randomHex(32) };
  rows.put("secret", secret);
  return secret;
}

/** Only signing in is rationed. A session closes once, so that bounds the writes of signing out too. */
export function openSession(rows: Rows, { holder }: DirectoryCommand<"openSession">): Opening {
  const now = Date.now();
  const session: SessionName = { holder, id: randomHex(12), expiresAt: now + LIFETIME_MS };
  const { signIns, open } = rows.get<SessionRow>(rowKey(session)) ?? { signIns: 0, open: [] };
  if (signIns >= MAX_SIGN_INS_PER_HOUR) return { outcome: "throttled", retryAfterMs: endOfHour(now) - now };
  rows.put(rowKey(session), { signIns: signIns + 1, open: [...open, session.id] } satisfies SessionRow);
  return { outcome: "done", session, secret: readSecret(rows) ?? replaceSecret(rows) };
}

/** An isolate may still hold a secret that was replaced, so it names the one that opened the cookie. */
export function isSessionOpen(rows: Rows, session: SessionName, secretId: string): boolean {
  return readSecret(rows)?.id === secretId && Boolean(rows.get<SessionRow>(rowKey(session))?.open.includes(session.id));
}

export function closeSession(rows: Rows, { session }: DirectoryCommand<"closeSession">): Done {
  const row = rows.get<SessionRow>(rowKey(session));
  if (row?.open.includes(session.id))
    rows.put(rowKey(session), { ...row, open: row.open.filter((id) => id !== session.id) } satisfies SessionRow);
  return DONE;
}

/** Gives the note that the form had. A note with no outcome never replaces another, and null removes it. */
export function noteForm(rows: Rows, command: DirectoryCommand<"noteForm">): DirectoryResult<"noteForm"> {
  const { id, expiresAt, note } = command;
  const row = `${FORMS}${stamp(expiresAt)}/${id}`;
  const earlier = rows.get<FormNote>(row);
  if (note === null) rows.delete(row);
  else if (!earlier || note.outcome) rows.put(row, note);
  return { outcome: "done", earlier };
}

/** Deletes a bounded number of expired sessions and forms. */
export function sweepSessions(rows: Rows): void {
  const sessions = rows.list(under(SESSIONS, undefined, SWEEP_ROWS)).filter(([key]) => expiryOf(key) <= Date.now());
  const forms = rows.list({ start: FORMS, end: FORMS + stamp(Date.now() + 1), limit: SWEEP_ROWS });
  for (const [key] of [...sessions, ...forms]) rows.delete(key);
}

/** When the first session or form expires; `Infinity` if there is none. */
export function nextSessionSweepAt(rows: Rows): number {
  const [session] = rows.list(under(SESSIONS, undefined, 1));
  const [form] = rows.list(under(FORMS, undefined, 1));
  return Math.min(session ? expiryOf(session[0]) : Infinity, form ? stampOf(form[0], FORMS) : Infinity);
}
