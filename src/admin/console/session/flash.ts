// The notice that confirms a change travels in a cookie, so that no reload, bookmark or shared link shows it again.
import type { Context } from "hono";
import { hashOf } from "../../../identity/credential.ts";
import { Cookie } from "./cookie.ts";

/** Long enough to follow a redirect. */
const LIFETIME_S = 10;

/** `done` names a fixed message, so a planted cookie cannot put its own text on a page. */
export interface Flash {
  done: string;
  /** The id of the section that the browser scrolls to. */
  section?: string;
}

/** Leads to a page, which shows the notice once. */
export async function redirectWith(c: Context, done: string, page: string): Promise<Response> {
  const [path = "", section = ""] = page.split("#");
  new Cookie(c, "notice").write([await hashOf(path), done, section].join("."), LIFETIME_S);
  return c.redirect(page, 303);
}

/** Takes the notice that was left for this page. One for another tab's page stays. */
export async function takeFlash(c: Context, here: string): Promise<Flash | undefined> {
  const cookie = new Cookie(c, "notice");
  const [hash, done, section] = cookie.read()?.split(".") ?? [];
  if (done === undefined || hash !== (await hashOf(here))) return undefined;
  cookie.delete();
  return { done, section: section || undefined };
}
