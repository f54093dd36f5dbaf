import type { Context } from "hono";
import { deleteCookie, setCookie } from "hono/cookie";
import { type CookieOptions, parse } from "hono/utils/cookie";
import { ROOT } from "../links.ts";
import { isHttps, isRecentChromium } from "./browser.ts";

/** Browsers drop a cookie of more than 4,096 bytes, so a longer value, such as a sealed JWT, is stored in parts. */
const PART_CHARS = 3800;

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

  read(): string | undefined {
    let value = "";
    // Only a full part can have another after it.
    for (let index = 0; value.length === index * PART_CHARS; index++) value += this.#readPart(index) ?? "";
    return value || undefined;
  }

  /** With no `maxAgeS`, the cookie lasts until the browser closes. */
  write(value: string, maxAgeS?: number): void {
    let index = 0;
    for (; index * PART_CHARS < value.length; index++) {
      const part = value.slice(index * PART_CHARS, (index + 1) * PART_CHARS);
      setCookie(this.#c, this.#nameOf(index), part, { ...this.#attributes, maxAge: maxAgeS });
    }
    this.#deleteFrom(index);
  }

  delete(): void {
    deleteCookie(this.#c, this.#name, this.#attributes);
    this.#deleteFrom(1);
  }

  #deleteFrom(first: number): void {
    for (let index = first; this.#readPart(index); index++)
      deleteCookie(this.#c, this.#nameOf(index), this.#attributes);
  }

  /** A name that comes twice counts as absent: one of the two was planted, and nothing tells which. */
  #readPart(index: number): string | undefined {
    const name = this.#nameOf(index);
    const pairs = this.#c.req.header("cookie")?.split(";") ?? [];
    const values = pairs.flatMap((pair) => parse(pair, name)[name] ?? []);
    return values.length === 1 ? values[0] : undefined;
  }

  #nameOf(index: number): string {
    return index === 0 ? this.#name : `${this.#name}_${index + 1}`;
  }
}
