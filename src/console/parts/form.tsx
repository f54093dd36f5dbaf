import { createContext, type FC, type PropsWithChildren, useContext } from "hono/jsx";
import { TOKEN_FIELD } from "../form-token.ts";
import type { Query } from "../links.ts";

export const FormToken = createContext<string | undefined>(undefined);

interface FormProps {
  action: string;
  class?: string;
  hidden?: Query;
}

/** A form that posts to the console, with the page's form token. */
export const Form: FC<PropsWithChildren<FormProps>> = ({ hidden, children, ...attributes }) => (
  <form method="post" {...attributes}>
    {Object.entries({ ...hidden, [TOKEN_FIELD]: useContext(FormToken) }).map(
      ([name, value]) => value !== undefined && <input type="hidden" name={name} value={value} />,
    )}
    {children}
  </form>
);
