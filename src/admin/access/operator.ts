import { waitUntil } from "#runtime";
import type { AskDirectory, AuditEntry, Role } from "../../objects/directory/commands.ts";
import { log } from "../../runtime/log.ts";
import { AdminError } from "../error.ts";

const TIMEOUT_MS = 3000;
const TRIES = 3;

/** What an operator can do beyond reading, with the role that may. The role `admin` may do all of it. */
export const ACTIONS = {
  "key.create": "keys",
  "key.update": "keys",
  "key.rotate": "keys",
  "key.revoke": "keys",
  "account.create": "billing",
  "account.update": "billing",
  "account.reset": "billing",
  "value.reset": "billing",
  "deposit.create": "billing",
  "settlement.create": "billing",
  "team.update": "billing",
  "events.resend": "billing",
  "account.erase": "admin",
  "address.erase": "admin",
  "sessions.end": "admin",
  "policy.push": "admin",
  "policy.rollback": "admin",
  "policy.dismiss": "admin",
  "token.list": "admin",
  "token.create": "admin",
  "token.revoke": "admin",
  "backup.create": "admin",
  "backup.restore": "admin",
  "gateway.verify": "admin",
} as const satisfies Record<string, Role>;

export type Action = keyof typeof ACTIONS;

export const rolesFor = (action: Action): string => [...new Set([ACTIONS[action], "admin"])].join(" or ");

/** What an operation answers, and what it changed. With neither `before` nor `after`, it changed nothing. */
export interface Change<Answer> {
  answer: Answer;
  before?: object;
  after?: object;
}

let entries = 0;

/** Whoever holds an admin token: what their role allows, and their entries in the audit log. */
export class Operator {
  readonly name: string;
  readonly role: Role;
  readonly #directory: AskDirectory | undefined;

  /** With no directory, as in an app that mounts the middleware, there is no audit log. */
  constructor(name: string, role: Role, directory?: AskDirectory) {
    this.name = name;
    this.role = role;
    this.#directory = directory;
  }

  may(action: Action): boolean {
    return this.role === "admin" || this.role === ACTIONS[action];
  }

  /** Throws a 403 for an action outside the role. */
  allow(action: Action): void {
    if (this.may(action)) return;
    throw new AdminError(403, `This token's role is ${this.role}, and ${action} needs ${rolesFor(action)}`);
  }

  /** Makes a change, if the role allows it, and records it. */
  async change<Answer>(
    action: Action,
    account: string | undefined,
    work: () => Promise<Change<Answer>>,
  ): Promise<Answer> {
    this.allow(action);
    const changing = this.#change(action, account, work);
    // A caller that leaves must not stop a change halfway, or keep it out of the log.
    waitUntil(changing.catch(() => {}));
    return changing;
  }

  async #change<Answer>(
    action: Action,
    account: string | undefined,
    work: () => Promise<Change<Answer>>,
  ): Promise<Answer> {
    try {
      const { answer, before, after } = await work();
      if (before ?? after) await this.#record({ action, account, before: before ?? null, after: after ?? null });
      return answer;
    } catch (error) {
      if (error instanceof AdminError && error.status === 503)
        waitUntil(this.#record({ action, account, before: null, after: null, unconfirmed: true }));
      throw error;
    }
  }

  /** The change has been made, so a failure here goes to the Worker's log and not to the caller. */
  async #record(change: Omit<AuditEntry, "at" | "id" | "actor">): Promise<void> {
    if (!this.#directory) return;
    const id = `${(++entries).toString(36).padStart(8, "0")}${crypto.randomUUID().slice(0, 8)}`;
    const entry: AuditEntry = { at: Date.now(), id, actor: this.name, ...change };
    for (let tries = 1; ; tries++) {
      const result = await this.#directory({ op: "audit", entry }, TIMEOUT_MS);
      if (result.outcome === "done") return;
      if (tries < TRIES) continue;
      return log.write(
        { event: "error", error: "an audit entry was not stored", entry, cause: result.cause },
        waitUntil,
      );
    }
  }
}

/** The names that the audit log gives to the holders of `ADMIN_TOKEN` and `SETTLE_TOKEN`. */
export const ROOT = "root";
export const SETTLER = "settle";
