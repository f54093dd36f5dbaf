import type { Context, Env, MiddlewareHandler } from "hono";
import { createContext } from "hono/jsx";
import type { Currency } from "../../policy/currency.ts";
import type { Backend } from "../backend.ts";

/** The currency of the page that is being drawn. */
export const PageCurrency = createContext<Currency | undefined>(undefined);

const backends = new WeakMap<Context, () => Promise<Backend>>();

/** Lets each page find the policy's currency. It is read last, since an operator's page may first fetch a newer policy. */
export function withCurrency<E extends Env>(backendOf: (c: Context<E>) => Promise<Backend>): MiddlewareHandler<E> {
  return (c, next) => {
    backends.set(c, () => backendOf(c));
    return next();
  };
}

/** Undefined also if the policy cannot be read, since the page that says so must still be drawn. */
export async function currencyOf(c: Context): Promise<Currency | undefined> {
  const backend = await backends
    .get(c)?.()
    .catch(() => undefined);
  return backend?.policy.currency;
}
