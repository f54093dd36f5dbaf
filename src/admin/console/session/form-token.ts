// A script on the console's origin can submit a form, but cannot read a page to learn the token that it needs.
import type { Context } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import { AdminError } from "../../error.ts";
import { formOf } from "../form-values.ts";
import { ownPage } from "../links.ts";
import { hasFetchMetadata } from "./browser.ts";
import { Cookie } from "./cookie.ts";

export const TOKEN_FIELD = "form_token";
/** The link to the page that had the form, so that a form which cannot be taken still leads back there. */
export const PAGE_FIELD = "form_page";

export class StaleForm extends AdminError {
  readonly page: string | undefined;

  constructor(page: string | undefined) {
    super(403, "This form is out of date or is not the console's own, so nothing was done.");
    this.page = ownPage("operator", page) ?? ownPage("customer", page);
  }
}

declare module "hono" {
  interface ContextVariableMap {
    /** The token for the forms of the page that answers this request. */
    formToken?: string;
  }
}

/** Throws a 403 unless the posted form has this token. */
export async function checkFormToken(c: Context, expected: string | undefined): Promise<void> {
  const { [TOKEN_FIELD]: given, [PAGE_FIELD]: page, next } = await formOf(c);
  if (!given || !expected || !(await timingSafeEqual(expected, given))) throw new StaleForm(page ?? next);
}

/** Before there is a session, the token is kept in a cookie of its own, so that the gateway stores nothing. */
export function issueSignInToken(c: Context): void {
  if (!hasFetchMetadata(c)) return;
  const cookie = new Cookie(c, "sign_in");
  const token = cookie.read() ?? crypto.randomUUID();
  cookie.write(token);
  c.set("formToken", token);
}

/**
 * Checks the sign-in form's token. A client with no fetch metadata needs none: its scripts cannot be told from its
 * tabs, so they could read the token anyway.
 */
export async function checkSignInToken(c: Context): Promise<void> {
  if (hasFetchMetadata(c)) await checkFormToken(c, new Cookie(c, "sign_in").read());
}
