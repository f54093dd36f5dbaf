import { decodeJwt, decodeProtectedHeader, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import { type Unavailable, unavailable } from "../core/protocol/decision.ts";
import type { Service } from "../runtime/outbound.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import type { Cache } from "./cache.ts";
import { hashOf } from "./credential.ts";
import { isId, SUBJECT_PREFIX } from "./ids.ts";
import { KeySet, type Verifier } from "./key-set.ts";

const MAX_TOKEN_LENGTH = 8192;
/** RecentMap keeps up to twice this many tokens. */
const MAX_VERIFIED = 500;
/** An issuer's clock may be this far ahead. It gives no grace to a token that has expired. */
const CLOCK_TOLERANCE_S = 30;

/** The policy's `[identity.jwt]`. The last four are pointers into the claims. */
export interface JwtSettings {
  issuer: string;
  audience: string;
  audienceClaim: string;
  jwksUrl: string;
  account: string;
  plan?: string;
  team?: string;
  scopes: string;
}

/** What a good token says of its holder. */
export interface Claims {
  outcome: "verified";
  account: string;
  /** Stands for a key's id, so that limits per key count for each subject. */
  key: string;
  plan?: string;
  team?: string;
  scopes: string[];
  issuedAt: number;
  expiresAt: number;
}

const BAD = { outcome: "unauthorized" } as const;

/** Verifies one issuer's tokens. */
export class Tokens {
  readonly #cache: Cache;
  readonly #service: Service | undefined;
  readonly #verified = new RecentMap<string, { claims: Claims; by: Verifier; under: JwtSettings }>(MAX_VERIFIED);
  #keySet: KeySet | undefined;

  constructor(cache: Cache, service?: Service) {
    this.#cache = cache;
    this.#service = service;
  }

  /** Undefined if the token is not this issuer's. It may then be an API key that happens to look like one. */
  async verify(token: string, settings: JwtSettings): Promise<Claims | typeof BAD | Unavailable | undefined> {
    const known = this.#verified.get(token);
    if (known?.under !== settings && !claimsToBeFrom(settings.issuer, token)) return undefined;
    if (this.#keySet?.url !== settings.jwksUrl) this.#keySet = new KeySet(settings.jwksUrl, this.#cache, this.#service);
    const keySet = this.#keySet;
    const verifier = await keySet.current();
    if (!verifier) return unavailable("the key set could not be fetched");
    let claims = known?.by === verifier && known.under === settings ? known.claims : undefined;
    if (!claims) {
      let by = verifier;
      let payload = await payloadOf(token, by, settings);
      if (payload === "unknown key") {
        by = await keySet.renewed();
        if (by !== verifier) payload = await payloadOf(token, by, settings);
      }
      claims = typeof payload === "object" ? await claimsOf(payload, settings) : undefined;
      if (claims) this.#verified.set(token, { claims, by, under: settings });
    }
    return claims && Date.now() < claims.expiresAt ? claims : BAD;
  }
}

/** A key set cannot verify what a shared secret has signed, so such a token can only be an API key. */
function claimsToBeFrom(issuer: string, token: string): boolean {
  if (token.length > MAX_TOKEN_LENGTH) return false;
  try {
    return decodeJwt(token).iss === issuer && !decodeProtectedHeader(token).alg?.startsWith("HS");
  } catch {
    return false;
  }
}

async function payloadOf(
  token: string,
  key: JWTVerifyGetKey,
  settings: JwtSettings,
): Promise<JWTPayload | "unknown key" | "bad"> {
  const { issuer, audience, audienceClaim } = settings;
  try {
    const options = { issuer, requiredClaims: ["exp"], clockTolerance: CLOCK_TOLERANCE_S };
    const { payload } = await jwtVerify(token, key, { ...options, currentDate: new Date(Date.now()) });
    return [payload[audienceClaim]].flat().includes(audience) ? payload : "bad";
  } catch (error) {
    // A token that names no key may be signed by any of several.
    for await (const candidate of error instanceof errors.JWKSMultipleMatchingKeys ? error : []) {
      const payload = await payloadOf(token, () => candidate, settings);
      if (payload !== "unknown key") return payload;
    }
    // An issuer may also replace a key and keep its id, or use no ids.
    const { JWKSNoMatchingKey, JWKSMultipleMatchingKeys, JWSSignatureVerificationFailed } = errors;
    const causes = [JWKSNoMatchingKey, JWKSMultipleMatchingKeys, JWSSignatureVerificationFailed];
    return causes.some((cause) => error instanceof cause) ? "unknown key" : "bad";
  }
}

/** Undefined if it names no account, or a team that cannot be one: passing that over would lift the team's limits. */
async function claimsOf(payload: JWTPayload, settings: JwtSettings): Promise<Claims | undefined> {
  const [account, plan, team, subject] = [settings.account, settings.plan, settings.team, "/sub"].map((pointer) => {
    const value = pointer === undefined ? undefined : valueAt(payload, pointer);
    return Number.isSafeInteger(value) ? String(value) : value === "" ? undefined : (value ?? undefined);
  });
  if (!isId(account) || !(team === undefined || isId(team))) return undefined;
  const scopes = valueAt(payload, settings.scopes);
  const key = `${SUBJECT_PREFIX}${subject ?? ""}`;
  const expiresAt = (payload.exp as number) * 1000;
  return {
    outcome: "verified",
    account,
    key: isId(key) ? key : SUBJECT_PREFIX + (await hashOf(key)),
    plan: isId(plan) ? plan : undefined,
    team,
    scopes: typeof scopes === "string" ? scopes.split(" ") : Array.isArray(scopes) ? scopes : [],
    // No token may hold a plan for years. So those with no `iat` are older than any that has one, in the order of
    // their expiry, and an `iat` far ahead counts as the expiry.
    issuedAt: payload.iat === undefined ? expiresAt - Number.MAX_SAFE_INTEGER : Math.min(payload.iat * 1000, expiresAt),
    expiresAt,
  };
}

function valueAt(claims: JWTPayload, pointer: string): unknown {
  const names = pointer
    .split("/")
    .slice(1)
    .map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"));
  return names.reduce<unknown>(
    (value, name) =>
      typeof value === "object" && value !== null && Object.hasOwn(value, name) ? Reflect.get(value, name) : undefined,
    claims,
  );
}
