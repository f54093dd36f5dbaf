import { timingSafeEqual } from "hono/utils/buffer";
import { networkOf } from "../../identity/address.ts";
import { ADMIN_TOKEN_PREFIX, hashOf } from "../../identity/credential.ts";
import type { AskDirectory } from "../../objects/directory/commands.ts";
import { RecentMap } from "../../runtime/recent-map.ts";
import { Throttle } from "../../runtime/throttle.ts";
import { succeeded } from "../backend.ts";
import { Throttled } from "../error.ts";
import { Operator, ROOT, SETTLER } from "./operator.ts";
import { TOO_MANY_WRONG_TOKENS, TokenGuard } from "./token-guard.ts";

/** For this long, a token that the directory did not know is refused without asking it again. */
const UNKNOWN_MS = 10_000;

const TIMEOUT_MS = 5000;

/** What opens the admin API. With no `admin` token it is closed, to named tokens too. */
export interface Secrets {
  admin: string | undefined;
  /** Give it only for a call that it opens. */
  settle?: string | undefined;
  /** Only the gateway has one, and with it named tokens and the audit log. */
  directory?: AskDirectory;
}

/** Finds out which operator holds a token. */
export class Authenticator {
  readonly #guard: TokenGuard;
  /** Look-ups that have found nothing, or not yet. The guard counts a wrong token only once it has been looked up. */
  readonly #lookUps = new Throttle({ burst: 200, everyMs: 200 });
  /**
   * The hashes of tokens that were just found to be unknown, so that a script with a revoked one uses up no look-ups.
   */
  readonly #unknown = new RecentMap<string, number>(1000);

  /** With `freeRepeats`, a wrong token counts only the first time that an address sends it. */
  constructor(options: { freeRepeats: boolean }) {
    this.#guard = new TokenGuard(options);
  }

  /** Throws `Throttled` if the address has sent too many wrong tokens. */
  async identify(given: string, secrets: Secrets, address: string): Promise<Operator | undefined> {
    if (!secrets.admin && !secrets.settle) return undefined;
    return this.#guard.check(given, address, () => this.#find(given, secrets, networkOf(address)));
  }

  /** A named token is never cached, so revoking it holds from the next call on. */
  async #find(given: string, { admin, settle, directory }: Secrets, network: string): Promise<Operator | undefined> {
    if (admin && (await timingSafeEqual(admin, given))) return new Operator(ROOT, "admin", directory);
    if (settle && (await timingSafeEqual(settle, given))) return new Operator(SETTLER, "billing", directory);
    if (!admin || !directory || !given.startsWith(ADMIN_TOKEN_PREFIX)) return undefined;
    const sha256 = await hashOf(given);
    if (Date.now() < (this.#unknown.get(sha256) ?? 0)) return undefined;
    if (!this.#lookUps.take(network)) throw new Throttled(TOO_MANY_WRONG_TOKENS, this.#lookUps.waitMs(network));
    const { token } = succeeded(await directory({ op: "token", sha256 }, TIMEOUT_MS));
    if (token) this.#lookUps.giveBack(network);
    else this.#unknown.set(sha256, Date.now() + UNKNOWN_MS);
    return token && new Operator(token.name, token.role, directory);
  }
}
