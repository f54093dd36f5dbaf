import type { Context } from "hono";
import { retryAfterS, type Throttled } from "../admin/throttled.ts";
import { formOf } from "./form.ts";
import { issueSignInToken, PAGE_FIELD } from "./form-token.ts";
import { landingOf } from "./links.ts";
import { SignInPage, type SignInProps } from "./pages/sign-in.tsx";
import { render } from "./parts/layout.tsx";
import type { Role } from "./session.ts";
import { retryText } from "./wording.ts";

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
