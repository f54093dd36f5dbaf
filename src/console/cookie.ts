import type { Context } from "hono";
import { deleteCookie, setCookie } from "hono/cookie";
import { type CookieOptions, parse } from "hono/utils/cookie";
import { isHttps, isRecentChromium } from "./browser.ts";
import { ROOT } from "./links.ts";

/** One of the console's cookies, which neither scripts nor the origin can read. */
export class Cookie {
  readonly #c: Context;
  readonly #name: string;
  readonly #attributes: CookieOptions;

  constructor(c: Context, name: string) {
    // Chromium takes a `Secure` cookie from loopback too, which Safari does not.
    const secure = isHttps(c) || isRecentChromium(c);
    this.#c = c;
    // The prefix keeps a script from planting a cookie of this name, and needs `Secure`.
    this.#name = `${secure ? "__Http-" : ""}esclusa_${name}`;
    // The path keeps the cookie off every request that goes on to the origin.
    this.#attributes = { path: ROOT, httpOnly: true, sameSite: "Strict", secure };
  }

  /** A name that comes twice counts as absent: one of the two was planted, and nothing tells which. */
  read(): string | undefined {
    const pairs = this.#c.req.header("cookie")?.split(";") ?? [];
    const values = pairs.flatMap((pair) => parse(pair, this.#name)[this.#name] ?? []);
    return (values.length === 1 && values[0]) || undefined;
  }

  /** With no `maxAgeS`, the cookie lasts until the browser closes. */
  write(value: string, maxAgeS?: number): void {
    setCookie(this.#c, this.#name, value, { ...this.#attributes, maxAge: maxAgeS });
  }

  delete(): void {
    deleteCookie(this.#c, this.#name, this.#attributes);
  }
}
