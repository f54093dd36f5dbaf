import * as v from "valibot";
import { expecting, list, matching, table } from "./fields.ts";
import type { Policy } from "./policy.ts";
import { routeSchema, settings, text, token } from "./schema.ts";

// How the gateway finds a request's caller. An app does that itself, so this stays out of its bundle.

const JWKS_URL = "an https URL, or an http one on loopback";
const isKeySetUrl = (given: string): boolean => {
  const { protocol, hostname = "", username, password } = URL.parse(given) ?? {};
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  return (protocol === "https:" || (protocol === "http:" && isLoopback)) && !username && !password;
};
const CLAIM = 'a pointer into the claims, such as "/org_id"';
const claim = v.optional(matching(/^(\/([^~/]|~[01])*)+$/, CLAIM));
const jwt = table({
  issuer: text,
  audience: text,
  audience_claim: v.optional(matching(/^[^/\s]\S*$/, 'the name of a claim, such as "client_id"')),
  jwks_url: v.pipe(v.string(expecting(JWKS_URL)), v.check(isKeySetUrl, expecting(JWKS_URL))),
  account: claim,
  plan: claim,
  team: claim,
  scopes: claim,
});

const identity = v.optional(table({ headers: v.optional(list(token)), query: v.optional(text), jwt: v.optional(jwt) }));

/** A policy for the gateway. */
export const policySchema = table({ ...settings, identity, routes: list(routeSchema, 1) });

/** `document` is a policy that has been checked. */
export function buildIdentity(document: unknown): Policy["identity"] {
  const given = (document as v.InferInput<typeof policySchema>).identity;
  const { headers = ["X-API-Key", "Authorization", "x-goog-api-key"], query, jwt } = given ?? {};
  return {
    headers: [...new Set([...headers, ...(jwt ? ["Authorization"] : [])].map((name) => name.toLowerCase()))],
    query,
    jwt: jwt && {
      issuer: jwt.issuer,
      audience: jwt.audience,
      audienceClaim: jwt.audience_claim ?? "aud",
      jwksUrl: jwt.jwks_url,
      account: jwt.account ?? "/sub",
      plan: jwt.plan,
      team: jwt.team,
      scopes: jwt.scopes ?? "/scope",
    },
  };
}
