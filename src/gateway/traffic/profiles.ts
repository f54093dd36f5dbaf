import { waitUntil } from "#runtime";
import { type Caller, objectName } from "../../core/protocol/commands.ts";
import { type Profile, profileFor } from "../../core/settings/profile.ts";
import type { RequestState } from "../../http/middleware/request-state.ts";
import { RecentMap } from "../../runtime/recent-map.ts";
import { within } from "../../runtime/time.ts";

const MAX_ACCOUNTS = 5000;
const REFRESH_MS = 15_000;

interface Entry {
  askedAt: number;
  profile: Profile | undefined;
  answered: Promise<unknown>;
}

/** The plans and overrides that give accounts their weights. They are asked for only while a fair share is tight. */
export class Profiles {
  readonly #entries = new RecentMap<string, Entry>(MAX_ACCOUNTS);

  /** What this isolate knows of the caller's account. If that is old or nothing, it asks in the background. */
  known(state: RequestState, now: number): Profile | undefined {
    const caller = state.caller as Caller;
    let entry = this.#entries.get(caller.account);
    if (!entry || Math.abs(now - entry.askedAt) > REFRESH_MS) entry = this.#ask(state, entry?.profile, now);
    return entry.profile && profileFor(entry.profile, caller);
  }

  /** Waits for what `known` has asked. */
  async answered({ account, policy }: RequestState): Promise<void> {
    const entry = this.#entries.get(account as string);
    if (entry && !entry.profile) await within(policy.limiterTimeoutMs, entry.answered);
  }

  #ask({ account, connection, policy }: RequestState, profile: Profile | undefined, now: number): Entry {
    const limits = { version: policy.version, definitions: [], region: policy.region };
    const asked = connection.client.ask(
      objectName("account", account),
      { op: "view", limits },
      policy.limiterTimeoutMs,
    );
    const answered = asked.then((result) => {
      if (result.outcome === "done") entry.profile = result.profile;
    });
    const entry: Entry = { askedAt: now, profile, answered };
    this.#entries.set(account as string, entry);
    waitUntil(answered);
    return entry;
  }
}
