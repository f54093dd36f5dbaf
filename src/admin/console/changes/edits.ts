// The rule for stale and untouched forms: a form changes only what its user edited, and only if that is still as the
// form showed it.
import { AdminError } from "../../error.ts";
import type { Query } from "../links.ts";

/** The hidden field in which a form keeps the state that it showed, as a query string. */
export const SHOWN_FIELD = "form_shown";

export interface Edits {
  /** The form, with the present value in each field that its user left alone. */
  form: Query;
  edited: Set<string>;
  /** Whether a field that was edited, or a fact that has no field, has changed since the form was opened. */
  isStale: boolean;
}

export function shownText(state: Query): string {
  return String(new URLSearchParams(Object.entries(state).map(([name, value]) => [name, value ?? ""])));
}

/** A post that does not say what it showed, as from a script, is taken to have shown the present state. */
export function editsOf(sent: Query, present: Query): Edits {
  const shown = new URLSearchParams(sent[SHOWN_FIELD] ?? shownText(present));
  const edits: Edits = { form: { ...sent }, edited: new Set(), isStale: false };
  for (const [name, value] of Object.entries(present)) {
    const hasChanged = !isSame(shown.get(name), value);
    if (!Object.hasOwn(sent, name)) edits.isStale ||= hasChanged;
    else if (isSame(shown.get(name), sent[name])) edits.form[name] = value;
    else {
      edits.edited.add(name);
      edits.isStale ||= hasChanged;
    }
  }
  return edits;
}

/** A form's fields come back trimmed. */
const isSame = (a: string | null, b: string | undefined): boolean => (a ?? "").trim() === (b ?? "").trim();

/** Holds a form back until its user has ticked a box, whose value must be `about`. */
export class Question extends AdminError {
  readonly about: string;

  constructor(message: string, about: string) {
    super(409, message);
    this.about = about;
  }
}
