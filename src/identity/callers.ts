import type { Caller } from "../core/protocol/commands.ts";
import type { AskDirectory } from "../objects/directory/commands.ts";
import type { Service } from "../runtime/outbound.ts";
import { type AddressRange, addressOf } from "./address.ts";
import type { Cache } from "./cache.ts";
import type { JwtSettings, Tokens } from "./jwt.ts";
import type { Identity, Keys } from "./keys.ts";

/** Three parts in base64url, of which the first begins with `{`. */
const JWT_SHAPE = /^e[wy][\w-]*\.[\w-]+\.[\w-]*$/;

/** What identifying a caller needs of the policy. */
interface Terms {
  identity: { jwt?: JwtSettings };
  /** By a plan's name, the names that it is stored under. */
  plans: Map<string, string[]>;
  trustedProxies: AddressRange[];
  limiterTimeoutMs: number;
  region?: DurableObjectLocationHint;
}

/** Finds out who sent a credential, which is a JWT or an API key. */
export class Callers {
  readonly #keys: Keys;
  readonly #directory: AskDirectory;
  readonly #cache: Cache;
  readonly #jwks: Service | undefined;
  #tokens: Tokens | undefined;

  /** With `jwks`, key sets are fetched through that service binding. */
  constructor(keys: Keys, directory: AskDirectory, cache: Cache, jwks?: Service) {
    this.#keys = keys;
    this.#directory = directory;
    this.#cache = cache;
    this.#jwks = jwks;
  }

  /** Ask again with `fresh` if the account's object rejects the caller. */
  identify(
    credential: string | undefined,
    request: Request,
    policy: Terms,
    fresh: boolean,
  ): Identity | Promise<Identity> {
    const byKey = (): Identity | Promise<Identity> => {
      const address = (): string => addressOf(request, policy.trustedProxies);
      return this.#keys.identify(credential, { address, timeoutMs: policy.limiterTimeoutMs, fresh });
    };
    if (!policy.identity.jwt || !JWT_SHAPE.test(credential ?? "")) return byKey();
    return this.#byToken(credential as string, policy, fresh).then((identity) => identity ?? byKey());
  }

  async #byToken(token: string, policy: Terms, fresh: boolean): Promise<Identity | undefined> {
    if (!this.#tokens) {
      // Loaded on first use, so that a gateway with no JWTs never runs jose.
      const { Tokens } = await import("./jwt.ts");
      this.#tokens ??= new Tokens(this.#cache, this.#jwks);
    }
    const claims = await this.#tokens.verify(token, policy.identity.jwt as JwtSettings);
    if (claims?.outcome !== "verified") return claims;
    const { account, key, team, scopes, issuedAt } = claims;
    // An object turns a token away until it has heard that its account is listed. So the directory is asked once for
    // each account, and again after an erasure.
    if (fresh) {
      const listed = await this.#directory({ op: "register", account, region: policy.region }, policy.limiterTimeoutMs);
      if (listed.outcome !== "done") return listed;
    }
    const plan = claims.plan && (policy.plans.get(claims.plan)?.[0] ?? claims.plan);
    const caller: Caller = { account, key, plan, team, token: { issuedAt, isListed: fresh || undefined } };
    return { outcome: "known", caller, scopes };
  }
}
