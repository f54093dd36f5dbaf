import { type Context, Hono } from "hono";
import type { Child } from "hono/jsx";
import type { Action } from "../../access/operator.ts";
import { isRepeatedForm } from "../../access/sessions.ts";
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
import { RepeatedFormPage } from "./key-forms.tsx";
import { type Draft, DraftContext } from "./sheet.tsx";

/** One thing that an operator can change. `query` and `form` name its subject. */
export interface Change {
  action: Action | ((subject: Subject) => Action);
  /** The page with its form. A change that is only a button has none. */
  show?(backend: Backend, query: Query): Promise<Child>;
  /** Gives a notice for the page that the operator came from, or else a page with a secret. */
  save(backend: Backend, form: Query): Promise<Done | { secret: Child }>;
  /** Sending its form again would do it again, so each form works only once. */
  once?: true;
}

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
  const page = await change.show?.(backend, query);
  const draft: Draft = { action: c.req.path, back: backOf(query), refused: error && { sent: query, error } };
  return render(c, <DraftContext.Provider value={draft}>{page}</DraftContext.Provider>, error?.status);
}

async function saveForm(c: Context, change: Change): Promise<Response> {
  const { backend, session } = visitOf(c);
  const form = await formOf(c);
  allow(backend, change, form);
  if (change.once && (await isRepeatedForm(backend, session, form.form_id)))
    return render(c, <RepeatedFormPage account={form.account ?? ""} />, 409);
  try {
    const saved = await change.save(backend, form);
    return typeof saved === "string" ? redirectWith(c, saved, backOf(form)) : render(c, saved.secret);
  } catch (error) {
    if (!(change.show && error instanceof AdminError && [400, 409].includes(error.status))) throw error;
    return showForm(c, change, form, error);
  }
}
