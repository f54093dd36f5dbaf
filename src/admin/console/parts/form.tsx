import type { FC, JSX } from "hono/jsx";
import { createContext, type PropsWithChildren, useContext } from "hono/jsx";
import { SHOWN_FIELD, shownText } from "../changes/edits.ts";
import { ID_FIELD } from "../changes/once.ts";
import type { Query } from "../links.ts";
import { PAGE_FIELD, TOKEN_FIELD } from "../session/form-token.ts";
import { VisitContext } from "../visit.ts";

export const FormToken = createContext<string | undefined>(undefined);

interface FormProps {
  action: string;
  class?: string;
  hidden?: Query;
}

const Hidden: FC<{ fields: Query }> = ({ fields }) => (
  <>
    {Object.entries(fields).map(
      ([name, value]) => value !== undefined && <input type="hidden" name={name} value={value} />,
    )}
  </>
);

/** A form that posts to the console, with the page's form token. */
export const Form: FC<PropsWithChildren<FormProps>> = ({ hidden, children, ...attributes }) => (
  <form method="post" {...attributes}>
    <Hidden
      fields={{ ...hidden, [TOKEN_FIELD]: useContext(FormToken), [PAGE_FIELD]: useContext(VisitContext)?.here }}
    />
    {children}
  </form>
);

/** The form of an operator's change. `state` is what it shows of the thing that it changes. */
export const ChangeForm: FC<PropsWithChildren<FormProps & { state?: Query }>> = ({ hidden, state, ...form }) => (
  <Form {...form} hidden={{ ...hidden, [ID_FIELD]: crypto.randomUUID(), [SHOWN_FIELD]: state && shownText(state) }} />
);

/** A form that changes nothing. Its fields take the place of the action's query. */
export const QueryForm: FC<PropsWithChildren<FormProps>> = ({ hidden = {}, children, ...attributes }) => (
  <form method="get" {...attributes}>
    <Hidden fields={hidden} />
    {children}
  </form>
);

export type FieldProps = JSX.IntrinsicElements["input"] & {
  name: string;
  label: string;
  hint?: string;
  problem?: string;
};

export const Field: FC<FieldProps> = ({ name, label, hint, problem, ...input }) => (
  <div class="field">
    <label for={name}>{label}</label>
    <input
      id={name}
      name={name}
      autocomplete="off"
      autocapitalize="none"
      spellcheck={false}
      aria-invalid={problem ? "true" : undefined}
      aria-describedby={(problem ?? hint) ? `${name}-note` : undefined}
      {...input}
    />
    {(problem ?? hint) && (
      <p id={`${name}-note`} class={problem ? "problem" : "hint"} role={problem ? "alert" : undefined}>
        {problem ?? hint}
      </p>
    )}
  </div>
);
