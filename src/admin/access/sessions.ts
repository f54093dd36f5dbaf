import type { AskDirectory, DirectoryResult, SessionName, SessionSecret } from "../../objects/directory/commands.ts";
import { RecentMap } from "../../runtime/recent-map.ts";
import { Throttle } from "../../runtime/throttle.ts";
import { within } from "../../runtime/time.ts";
import { askDirectory, succeeded } from "../backend.ts";
import { AdminError, Throttled } from "../error.ts";
import { Operator, ROOT } from "./operator.ts";

export type { SessionName, SessionSecret };

const TIMEOUT_MS = 5000;
const MAX_REMEMBERED = 5000;

/**
 * An isolate's client for the console's sessions in the directory. Its calls are throttled, since that one object
 * serves every account.
 */
export class SessionStore {
  readonly #directory: AskDirectory;
  readonly #secretReads = new Throttle({ burst: 1, everyMs: 1000 });
  readonly #signIns = new Throttle({ burst: 100, everyMs: 1000 });
  readonly #checks = new Throttle({ burst: 200, everyMs: 100 });
  /**
   * The ids of closed sessions. A session never reopens, so a copy of its cookie is refused with no call to the
   * directory.
   */
  readonly #closed = new RecentMap<string, true>(MAX_REMEMBERED);
  #secret: SessionSecret | undefined;
  #lastRead: Promise<DirectoryResult<"secret">> | undefined;

  constructor(directory: AskDirectory) {
    this.#directory = directory;
  }

  /**
   * The secret with the id that a cookie gives. Anyone can make up an id, so unknown ids share one read of the
   * directory a second.
   */
  async secret(id: string): Promise<SessionSecret | undefined> {
    if (this.#secret?.id === id) return this.#secret;
    if (this.#secretReads.take() || !this.#lastRead) this.#lastRead = this.#readSecret();
    const read = await within(TIMEOUT_MS, this.#lastRead);
    if (!read) throw new AdminError(503, "Try again: the sessions' secret was not read in time");
    const { secret } = succeeded(read);
    return secret?.id === id ? secret : undefined;
  }

  async open(holder: string): Promise<{ session: SessionName; secret: SessionSecret }> {
    const message = "There have been too many sign-ins with this credential.";
    if (!this.#signIns.take(holder)) throw new Throttled(message, this.#signIns.waitMs(holder));
    const opening = succeeded(await this.#directory({ op: "openSession", holder }, TIMEOUT_MS));
    if (opening.outcome === "throttled") throw new Throttled(message, opening.retryAfterMs);
    this.#secret = opening.secret;
    return opening;
  }

  /** An open session is never cached, so a sign-out in any isolate takes effect on the next request. */
  async isOpen(session: SessionName, secretId: string): Promise<boolean> {
    if (this.#closed.has(session.id)) return false;
    if (!this.#checks.take(session.holder))
      throw new Throttled("Pages are being asked for too quickly.", this.#checks.waitMs(session.holder));
    const { open } = succeeded(await this.#directory({ op: "checkSession", session, secretId }, TIMEOUT_MS));
    if (!open) this.#closed.set(session.id, true);
    return open;
  }

  /** Never throttled, or whoever had copied a cookie could keep its session from being closed. */
  async close(session: SessionName): Promise<void> {
    if (this.#closed.has(session.id)) return;
    succeeded(await this.#directory({ op: "closeSession", session }, TIMEOUT_MS));
    this.#closed.set(session.id, true);
  }

  async #readSecret(): Promise<DirectoryResult<"secret">> {
    const read = await this.#directory({ op: "secret" }, TIMEOUT_MS);
    if (read.outcome === "done") this.#secret = read.secret;
    return read;
  }
}

/** The holder of a session that `ADMIN_TOKEN` began. A named token's is that token's hash. */
export const ROOT_HOLDER = "operator";

/** The operator of an open session. Undefined if the token that began it has been revoked. */
export async function operatorOf(directory: AskDirectory, { holder }: SessionName): Promise<Operator | undefined> {
  if (holder === ROOT_HOLDER) return new Operator(ROOT, "admin", directory);
  const { token } = await askDirectory(directory, { op: "token", sha256: holder });
  return token && new Operator(token.name, token.role, directory);
}
