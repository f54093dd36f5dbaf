// The rule for double clicks: a form is carried out once, and sending it again gives the first answer.
import { waitUntil } from "#runtime";
import { hashOf, KEY_PREFIX } from "../../../identity/credential.ts";
import type { FormNote } from "../../../objects/directory/commands.ts";
import type { Query } from "../links.ts";
import type { Done } from "../parts/notice.tsx";
import { TOKEN_FIELD } from "../session/form-token.ts";
import type { Visit } from "../visit.ts";

export const ID_FIELD = "form_id";

/** How long a repeat waits for the first answer. After that, the first attempt is taken to have died. */
const POLLS = 60;
const POLL_MS = 200;
/** Long enough for a second click on a slow link, and too short for the next person at the same browser. */
const SECRET_SHOWN_MS = 60_000;
const SECRET_DIGITS = 48;

/** A notice for the page that the operator came from, or else the key whose new secret is to be shown. */
export type Outcome = Done | { key: string; isRotated?: true };

/** One form of one session. */
export interface Submission {
  id: string;
  /**
   * The secret for a key that this form makes or rotates. It is worked out again for a repeat, and so is never
   * stored. That takes the session's id, which no page has, and the form's token, which the directory does not have.
   */
  secret: string;
}

/** A post with no id, as from a script, is a new form each time. */
export async function submissionOf({ session }: Visit, path: string, form: Query): Promise<Submission> {
  const names = [session.id, form[TOKEN_FIELD], path, form[ID_FIELD] ?? crypto.randomUUID()];
  const hashFor = (purpose: string): Promise<string> => hashOf(JSON.stringify([purpose, ...names]));
  return { id: await hashFor("id"), secret: KEY_PREFIX + (await hashFor("secret")).slice(0, SECRET_DIGITS) };
}

/** Undefined if the form was carried out before, with other values or too long ago to show its secret again. */
export function once(
  visit: Visit,
  id: string,
  form: Query,
  save: () => Promise<Outcome>,
): Promise<Outcome | undefined> {
  const saving = saveOnce(visit, id, form, save);
  // A second click makes the browser drop the first request, which must still finish and leave its note.
  waitUntil(saving.catch(() => {}));
  return saving;
}

async function saveOnce(
  { backend, session: { expiresAt } }: Visit,
  id: string,
  form: Query,
  save: () => Promise<Outcome>,
): Promise<Outcome | undefined> {
  const write = async (note: FormNote | null): Promise<FormNote | undefined> =>
    (await backend.askDirectory({ op: "noteForm", id, expiresAt, note })).earlier;
  const note: FormNote = { at: Date.now(), fields: await hashOf(JSON.stringify({ ...form, back: undefined })) };

  let earlier = await write(note);
  for (let polls = 0; earlier && !earlier.outcome && polls < POLLS; polls++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    earlier = await write(note);
  }
  if (earlier?.outcome) {
    const isLate = typeof earlier.outcome === "object" && note.at > earlier.at + SECRET_SHOWN_MS;
    return isLate || earlier.fields !== note.fields ? undefined : (earlier.outcome as Outcome);
  }

  let outcome: Outcome | undefined;
  try {
    outcome = await save();
    return outcome;
  } finally {
    // A form that failed may be sent again. A lost note must not hide the answer, which may be a secret.
    await write(outcome ? { ...note, at: Date.now(), outcome } : null).catch(() => {});
  }
}
