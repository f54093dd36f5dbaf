import { createContext, type FC, type PropsWithChildren, useContext } from "hono/jsx";
import type { AdminError } from "../../error.ts";
import type { Query } from "../links.ts";
import { Meter } from "../meters/meter.tsx";
import type { Reading } from "../meters/reading.ts";
import { ChangeForm, Field, type FieldProps } from "../parts/form.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Notice } from "../parts/notice.tsx";
import { type Subject, subjectLink, subjectName } from "../subject.ts";
import { capitalised } from "../wording.ts";
import { Question } from "./edits.ts";

/** The form of a change: where it posts, where it returns to, and what it held if it was refused. */
export interface Draft {
  action: string;
  back: string;
  state?: Query;
  refused?: { sent: Query; error: AdminError };
}

export const DraftContext = createContext<Draft | undefined>(undefined);

export const useDraft = (): Draft => useContext(DraftContext) as Draft;

/** An operation's problems as sentences. A field has the name of its place in the operation's input. */
function problemsOf({ refused }: Draft): { field?: string; text: string }[] {
  if (!refused || refused.error instanceof Question) return [];
  const { sent, error } = refused;
  return (error.problems ?? [{ place: "", message: error.message }]).map(({ place, message }) => {
    const name = place.replace(/^overrides\.[\w-]+\.?|^account\.|\[\d+\]$/g, "");
    const field = Object.hasOwn(sent, name) ? name : undefined;
    const isPredicate = /^(is|must|can|cannot|needs|has) /.test(message);
    const subject = field ? "This" : place.split(".").at(-1);
    return { field, text: `${isPredicate ? `${subject} ${message}` : capitalised(message)}.` };
  });
}

/** What a field holds: what was sent if the form was refused, and otherwise the present or its initial value. */
function useValue(name: string, initial?: string): string | undefined {
  const { state, refused } = useDraft();
  return refused ? refused.sent[name] : (state?.[name] ?? initial);
}

interface SheetProps {
  hidden?: Query;
  submit: string;
  destructive?: boolean;
}

const Sheet: FC<PropsWithChildren<SheetProps>> = ({ hidden, submit, destructive, children }) => {
  const draft = useDraft();
  const { action, back, state, refused } = draft;
  const general = problemsOf(draft).filter(({ field }) => field === undefined);
  return (
    <ChangeForm class="panel sheet change" action={action} hidden={{ ...hidden, back }} state={state}>
      {children}
      {general.map(({ text }) => (
        <Notice tone="danger">Not saved: {text}</Notice>
      ))}
      {refused?.error instanceof Question && (
        <>
          <Notice tone="warning">{refused.error.message}</Notice>
          <Tick
            type="checkbox"
            name="confirmed"
            value={refused.error.about}
            label="Yes, go ahead"
            hint="Nothing has been saved yet."
          />
        </>
      )}
      <div class="actions">
        <button type="submit" class={`button primary ${destructive ? "destructive" : ""}`}>
          {submit}
        </button>
        <a class="button" href={back}>
          Cancel
        </a>
      </div>
    </ChangeForm>
  );
};

/** A page that is one form. `above` names what the form is about. */
export const SheetPage: FC<PropsWithChildren<SheetProps & { title: string; above?: string }>> = ({
  title,
  above,
  children,
  ...sheet
}) => (
  <Layout title={title} signedIn="operator" tab="Accounts" narrow>
    <Sheet {...sheet}>
      {above && <p class="above">{above}</p>}
      <h1>{title}</h1>
      {children}
    </Sheet>
  </Layout>
);

export const RepeatedFormPage: FC<{ back: string }> = ({ back }) => (
  <Layout title="Already sent" signedIn="operator" tab="Accounts" narrow>
    <div class="panel sheet change">
      <h1>This form was sent before</h1>
      <p class="lead">
        It was carried out then, and nothing was done this time. If it gave a secret that you do not have, rotate that
        key.
      </p>
      <a class="button primary" href={back}>
        Back to the page
      </a>
    </div>
  </Layout>
);

interface MeterSheetProps extends SheetProps {
  subject: Subject;
  title: string;
  /** The heading above the form. */
  section: string;
  reading: Reading;
}

/** A page with a form beside the meter that it changes. */
export const MeterSheetPage: FC<PropsWithChildren<MeterSheetProps>> = ({
  subject,
  title,
  section,
  reading,
  hidden,
  ...sheet
}) => (
  <Layout title={title} signedIn="operator" tab="Accounts">
    <Heading above={<a href={subjectLink(subject)}>{subjectName(subject)}</a>} title={title} />
    <div class="split">
      <Section title={section}>
        <Sheet {...sheet} hidden={{ ...subject, name: reading.name, ...hidden }} />
      </Section>
      <Section title="In force now">
        <Meter reading={reading} />
      </Section>
    </div>
  </Layout>
);

export const SheetField: FC<FieldProps> = (field) => (
  <Field
    {...field}
    value={useValue(field.name)}
    problem={problemsOf(useDraft()).find((each) => each.field === field.name)?.text}
  />
);

interface SelectProps {
  name: string;
  label: string;
  value?: string;
  options: [value: string, label: string][];
}

export const Select: FC<SelectProps> = ({ name, label, value, options }) => {
  const chosen = useValue(name, value) ?? "";
  const problem = problemsOf(useDraft()).find(({ field }) => field === name)?.text;
  return (
    <div class="field">
      <label for={name}>{label}</label>
      <select id={name} name={name} autocomplete="off">
        {options.map(([each, text]) => (
          <option value={each} selected={each === chosen}>
            {text}
          </option>
        ))}
      </select>
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
    </div>
  );
};

interface TickProps {
  type: "radio" | "checkbox";
  name: string;
  value?: string;
  label: string;
  hint: string;
  checked?: boolean;
}

export const Tick: FC<TickProps> = ({ type, name, value = "on", label, hint, checked }) => (
  <label class="option">
    <input {...{ type, name, value }} checked={useValue(name, checked ? value : undefined) === value} />
    {label}
    <span class="hint">{hint}</span>
  </label>
);
