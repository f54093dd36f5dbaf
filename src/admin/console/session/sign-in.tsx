import type { Context } from "hono";
import type { FC } from "hono/jsx";
import { retryAfterS, type Throttled } from "../../error.ts";
import { formOf } from "../form-values.ts";
import { landingOf, link } from "../links.ts";
import { Field, Form } from "../parts/form.tsx";
import { Layout, render } from "../parts/layout.tsx";
import { retryText } from "../wording.ts";
import { issueSignInToken, PAGE_FIELD } from "./form-token.ts";
import type { Role } from "./session.ts";

export function showSignIn(
  c: Context,
  props: SignInProps,
  status: 200 | 401 | 403 | 429 = 200,
): Response | Promise<Response> {
  issueSignInToken(c);
  return render(c, <SignInPage {...props} />, status);
}

/** Keeps the form on the page, for when the wait is over. */
export function showThrottledSignIn(c: Context, props: SignInProps, error: Throttled): Response | Promise<Response> {
  const waitS = retryAfterS(error) as number;
  c.header("Retry-After", String(waitS));
  return showSignIn(c, { ...props, problem: `${error.message} ${retryText(waitS)}` }, 429);
}

/** The page that a request is for or, for a form or a download, the page that it came from. */
export async function pageOf(c: Context, role: Role): Promise<string> {
  const { pathname, search } = new URL(c.req.url);
  const page = c.req.method === "POST" ? (await formOf(c))[PAGE_FIELD] : pathname.replace(/\.csv$/, "") + search;
  return landingOf(role, page);
}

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

interface SignInProps {
  as: Role;
  problem?: string;
  next?: string;
}

const SignInPage: FC<SignInProps> = ({ as, problem, next }) => {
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
