import { type Context, Hono } from "hono";
import type { Child } from "hono/jsx";
import type { Action } from "../../access/operator.ts";
import { perform } from "../../api/dispatch.ts";
import { ENDPOINTS, type Endpoint, type OperationName } from "../../api/endpoints.ts";
import type { Backend } from "../../backend.ts";
import { AdminError } from "../../error.ts";
import { formOf } from "../form-values.ts";
import { OPERATOR_HOME, ownPage, type Query } from "../links.ts";
import { render } from "../parts/layout.tsx";
import type { Done } from "../parts/notice.tsx";
import { redirectWith } from "../session/flash.ts";
import { type Subject, subjectLink, subjectOf } from "../subject.ts";
import { visitOf } from "../visit.ts";
import { editsOf, SHOWN_FIELD } from "./edits.ts";
import { SecretPage } from "./key-forms.tsx";
import { type Outcome, once, type Submission, submissionOf } from "./once.ts";
import { type Draft, DraftContext, RepeatedFormPage } from "./sheet.tsx";

/** One thing that an operator can change. `query` and `form` name its subject. */
export interface Change {
  action: Action | ((subject: Subject) => Action);
  /** The page with its form. A change that is only a button has none. */
  show?(backend: Backend, query: Query): Promise<Child>;
  /**
   * What the change would replace, as it is now: the value that each field starts with, and any other fact that the
   * form rests on. A change that only adds or confirms has none.
   */
  state?(backend: Backend, query: Query): Promise<Query>;
  save(backend: Backend, form: Query, sent: Submission & { edited: Set<string> }): Promise<Outcome>;
}

const STALE = "This was changed elsewhere after you opened the form. Check it as it is now, and save again";

/** The form's field for each parameter in an endpoint's path, by the word before it. */
const SUBJECT_FIELDS: Record<string, string> = { accounts: "account", keys: "key", teams: "team", orphans: "name" };

/** A change that performs one operation, with a fixed input, on the subject that its form names. */
export function simpleChange(operation: OperationName, done: Done, input?: object): Change {
  const { path, action }: Endpoint = ENDPOINTS[operation];
  const fields = (path.match(/\w+(?=\/:)/g) ?? []).map((word) => SUBJECT_FIELDS[word] ?? word);
  return {
    action: action as Action,
    async save(backend, form) {
      await perform(operation, backend, [...fields.map((field) => form[field] ?? ""), input]);
      return done;
    },
  };
}

/** The operator's forms, by path. */
export function changeRoutes(changes: Record<string, Change>): Hono {
  const app = new Hono();
  for (const [path, change] of Object.entries(changes)) {
    if (change.show) app.get(path, (c) => showForm(c, change, c.req.query()));
    app.post(path, (c) => saveForm(c, change));
  }
  return app;
}

function allow({ operator }: Backend, { action }: Change, query: Query): void {
  operator.allow(typeof action === "string" ? action : action(subjectOf(query)));
}

function backOf(query: Query): string {
  return (
    ownPage("operator", query.back) ?? ((query.account ?? query.team) ? subjectLink(subjectOf(query)) : OPERATOR_HOME)
  );
}

async function showForm(c: Context, change: Change, query: Query, error?: AdminError): Promise<Response> {
  const { backend } = visitOf(c);
  allow(backend, change, query);
  const state = await change.state?.(backend, query);
  const page = await change.show?.(backend, query);
  const refused = error && { sent: editsOf(query, state ?? {}).form, error };
  const draft: Draft = { action: c.req.path, back: backOf(query), state, refused };
  return render(c, <DraftContext.Provider value={draft}>{page}</DraftContext.Provider>, error?.status);
}

async function saveForm(c: Context, change: Change): Promise<Response> {
  const visit = visitOf(c);
  const form = await formOf(c);
  allow(visit.backend, change, form);
  const submission = await submissionOf(visit, c.req.path, form);
  try {
    const outcome = await once(visit, submission.id, form, () => saveEdits(visit.backend, change, form, submission));
    if (!outcome) return render(c, <RepeatedFormPage back={backOf(form)} />, 409);
    if (typeof outcome === "string") return redirectWith(c, outcome, backOf(form));
    return render(
      c,
      <SecretPage
        account={form.account ?? ""}
        id={outcome.key}
        secret={submission.secret}
        isRotated={outcome.isRotated}
      />,
    );
  } catch (error) {
    if (!(change.show && error instanceof AdminError && [400, 409].includes(error.status))) throw error;
    return showForm(c, change, form, error);
  }
}

async function saveEdits(backend: Backend, change: Change, sent: Query, submission: Submission): Promise<Outcome> {
  const state = await change.state?.(backend, sent);
  const { form, edited, isStale } = editsOf(sent, state ?? {});
  if (change.show && sent[SHOWN_FIELD] && edited.size === 0) return "unchanged";
  if (isStale && change.show) throw new AdminError(409, STALE);
  return isStale ? "stale" : change.save(backend, form, { ...submission, edited });
}
