import type { Context, Env } from "hono";
import { type AccountIdentity, callerOf, needsHash, withHashes } from "../../edge/arguments.ts";
import { readNumbers } from "../../edge/own-numbers.ts";
import { isId } from "../../identity/ids.ts";
import type { Identity } from "../../identity/keys.ts";
import type { Policy } from "../../policy/policy.ts";
import type { Hooks, HttpRefusal, OwnResponse } from "./pipeline.ts";

/** With `scopes`, the caller gets 403 on a route that needs one that is not among them. */
export type Found<Name extends string = string> =
  string | (AccountIdentity<Name> & { scopes?: readonly string[] }) | undefined | null;

/** Called for each request that Esclusa refuses. A response that it returns is sent in place of Esclusa's own. */
export type OnRefusal<E extends Env> = (c: Context<E>, refusal: HttpRefusal) => OwnResponse | Promise<OwnResponse>;

/** How the pipeline runs inside an app. */
export function appHooks(onRefusal: Hooks["onRefusal"]): Omit<Hooks, "identify"> {
  return {
    // The path is read from the URL, since Hono has partly decoded `c.req.path`.
    path: (c) => /^[^/]*\/\/[^/?#]*([^?#]*)/.exec(c.req.url)?.[1] ?? c.req.url,
    apis: {},
    unmatched: "pass",
    verbatim: false,
    sharesNamespace: true,
    onRefusal,
  };
}

export function identifyBy(account: (c: Context) => Found | Promise<Found>): Hooks["identify"] {
  return (c, policy) => {
    const found = account(c);
    if (isId(found)) return { outcome: "known", caller: { account: found } };
    return Promise.resolve(found).then((each) => identityOf(each, policy));
  };
}

function identityOf(found: Found, policy: Policy): Identity | Promise<Identity> {
  if (found && needsHash(found)) return withHashes(found).then((hashed) => identityOf(hashed, policy));
  const caller = callerOf(found, "that `account` returned");
  const given = typeof found === "object" ? found : undefined;
  const scopes = given?.scopes ?? undefined;
  if (scopes !== undefined && !Array.isArray(scopes))
    throw new TypeError("The scopes that `account` returned must be a list");
  if (!caller) return { outcome: "unauthorized" };
  return { outcome: "known", caller, scopes, numbers: readNumbers(policy, given?.limits) };
}
