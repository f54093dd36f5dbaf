import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { CookieOptions } from "hono/utils/cookie";
import { decodeBase64Url, encodeBase64Url } from "hono/utils/encode";
import { ROOT } from "./links.ts";

const LIFETIME_S = 8 * 3600;
const IV_BYTES = 12;

export type Role = "customer" | "operator";

interface Sealed {
  content: string;
  expiresAt: number;
}

/**
 * One role's session, kept wholly in an encrypted cookie. The cookie opens only under the secrets that
 * sealed it, so changing one of them ends every session.
 */
export class Session {
  readonly #c: Context;
  readonly #name: string;
  readonly #secrets: string[];

  constructor(c: Context, role: Role, secrets: string[]) {
    this.#c = c;
    this.#name = `esclusa_${role}`;
    this.#secrets = secrets;
  }

  async start(content = ""): Promise<void> {
    const sealed: Sealed = { content, expiresAt: Date.now() + LIFETIME_S * 1000 };
    const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
    const plain = new TextEncoder().encode(JSON.stringify(sealed));
    const cipher = new Uint8Array(await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await this.#key(), plain));
    const value = encodeBase64Url(new Uint8Array([...iv, ...cipher]).buffer);
    setCookie(this.#c, this.#name, value, { ...this.#attributes(), maxAge: LIFETIME_S });
  }

  /** What the session was started with; undefined if there is none, or it is altered or over. */
  async read(): Promise<string | undefined> {
    const value = getCookie(this.#c, this.#name);
    if (!value) return undefined;
    try {
      const bytes = decodeBase64Url(value);
      const iv = bytes.subarray(0, IV_BYTES);
      const plain = await crypto.subtle.decrypt({ name: "AES-GCM", iv }, await this.#key(), bytes.subarray(IV_BYTES));
      const { content, expiresAt } = JSON.parse(new TextDecoder().decode(plain)) as Sealed;
      return Date.now() < expiresAt ? content : undefined;
    } catch {
      return undefined;
    }
  }

  end(): void {
    deleteCookie(this.#c, this.#name, this.#attributes());
  }

  /** The path keeps the cookie off every request that goes on to the origin. */
  #attributes(): CookieOptions {
    return { path: ROOT, httpOnly: true, sameSite: "Strict", secure: this.#c.req.url.startsWith("https:") };
  }

  async #key(): Promise<CryptoKey> {
    const material = new TextEncoder().encode(JSON.stringify([this.#name, ...this.#secrets]));
    const digest = await crypto.subtle.digest("SHA-256", material);
    return crypto.subtle.importKey("raw", digest, "AES-GCM", false, ["encrypt", "decrypt"]);
  }
}
