import type { FC } from "hono/jsx";
import { link } from "../links.ts";
import { Field } from "../parts/fields.tsx";
import { Form } from "../parts/form.tsx";
import { Layout } from "../parts/layout.tsx";
import type { Role } from "../session.ts";

const DOORS = {
  customer: {
    title: "See your limits",
    lead: "Sign in with an API key to see what your account has left. Looking spends nothing.",
    label: "API key",
    action: link("/sign-in"),
    other: { text: "Sign in as an operator", href: link("/operator") },
  },
  operator: {
    title: "Operator sign-in",
    lead: "Find accounts, change their limits and revoke keys.",
    label: "Admin token",
    action: link("/operator/sign-in"),
    other: { text: "Sign in with an API key", href: link("") },
  },
};

export interface SignInProps {
  as: Role;
  problem?: string;
  next?: string;
}

export const SignInPage: FC<SignInProps> = ({ as, problem, next }) => {
  const { title, lead, label, action, other } = DOORS[as];
  return (
    <Layout title={title} narrow>
      <Form class="panel sheet" action={action} hidden={{ next }}>
        <h1>{title}</h1>
        <p class="lead">{lead}</p>
        <Field name="credential" label={label} type="password" problem={problem} required autofocus />
        <button type="submit" class="button primary">
          Sign in
        </button>
      </Form>
      <p class="aside">
        <a href={other.href}>{other.text}</a>
      </p>
    </Layout>
  );
};
