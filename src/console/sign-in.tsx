import type { Context } from "hono";
import { retryAfterS, type Throttled } from "../admin/throttled.ts";
import { issueSignInToken } from "./form-token.ts";
import { SignInPage, type SignInProps } from "./pages/sign-in.tsx";
import { render } from "./parts/layout.tsx";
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
