import type { Context } from "hono";
import { hashOf } from "../../../identity/credential.ts";
import type { SessionStore } from "../../access/sessions.ts";
import { ROOT_HOLDER } from "../../access/sessions.ts";
import { Cookie } from "./cookie.ts";
import { checkFormToken } from "./form-token.ts";
import { type Claims, seal, secretIdOf, unseal } from "./seal.ts";

export type Role = "customer" | "operator";

/** One role's session, for the length of a request: a sealed cookie, which works while the store lists it as open. */
export class Session {
  readonly #c: Context;
  readonly #store: SessionStore;
  readonly #cookie: Cookie;
  readonly #binding: string[];

  /** `adminToken` helps to seal the cookie and is not in it, so changing the token ends the session. */
  constructor(c: Context, store: SessionStore, role: Role, adminToken = "") {
    this.#c = c;
    this.#store = store;
    this.#cookie = new Cookie(c, role);
    this.#binding = [role, adminToken];
  }

  /** Starts the session of a customer with this key or, with none, of an operator, who may have a named `token`. */
  async start(key?: string, token?: string): Promise<void> {
    const credential = key ?? token;
    const replaced = await this.#unseal();
    const { session, secret } = await this.#store.open(
      credential === undefined ? ROOT_HOLDER : await hashOf(credential),
    );
    // The new cookie replaces the earlier one, so close that session now. Otherwise a copy of its cookie would
    // work, and nobody could sign it out.
    if (replaced) await this.#store.close(replaced.session);
    const sealed = await seal({ session, formToken: crypto.randomUUID(), key }, secret, this.#binding);
    this.#cookie.write(sealed, Math.round((session.expiresAt - Date.now()) / 1000));
  }

  /**
   * The request's session, if it is open. On a POST this checks the session's form token; otherwise it gives that
   * token to the page.
   */
  async resume(): Promise<Claims | undefined> {
    const claims = await this.#unseal();
    if (!claims || !(await this.#store.isOpen(claims.session, claims.secretId))) return undefined;
    if (this.#c.req.method === "POST") await checkFormToken(this.#c, claims.formToken);
    this.#c.set("formToken", claims.formToken);
    return claims;
  }

  /** Ends the session, if there is one and the posted form is its own. */
  async signOut(): Promise<void> {
    const claims = await this.#unseal();
    if (!claims) return;
    await checkFormToken(this.#c, claims.formToken);
    await this.end(claims);
  }

  /** If the store fails, the cookie stays, so that signing out can be tried again. */
  async end({ session }: Claims): Promise<void> {
    await this.#store.close(session);
    this.#cookie.delete();
  }

  async #unseal(): Promise<(Claims & { secretId: string }) | undefined> {
    const sealed = this.#cookie.read() ?? "";
    const secretId = secretIdOf(sealed);
    if (!secretId) return undefined;
    const secret = await this.#store.secret(secretId);
    const claims = secret && (await unseal(sealed, secret, this.#binding));
    return claims && { ...claims, secretId };
  }
}
