import type { Unavailable } from "../../core/protocol/decision.ts";
import type { Profile } from "../../core/settings/profile.ts";
import { reasonOf } from "../../edge/refusal.ts";
import { CLIENT_LEFT } from "../../http/middleware/pricing.ts";
import type { RequestState } from "../../http/middleware/request-state.ts";
import { type Verdict, wordingOf } from "../../http/responses/verdict.ts";
import type { Route, Share } from "../../policy/policy.ts";
import type { Claim, Gate } from "../../traffic/fair-share/gate.ts";
import { weightOf } from "../../traffic/fair-share/weight.ts";
import type { Recent } from "../../traffic/live/timeline.ts";
import type { TrafficLink } from "./link.ts";
import { Profiles } from "./profiles.ts";

/** A request's part in one fair share, which admits it if its account has at least `leastWeight`. */
interface Part {
  share: Share;
  gate: Gate;
  claim: Claim;
  leastWeight: number;
}

/** A request that has come as far as its limits, and when it did. */
interface Screened {
  at: number;
  parts: Part[];
}

const isShed = ({ claim, leastWeight }: Part): boolean => (claim.weight ?? 1) < leastWeight;

/** Watches the gateway's requests: it sheds those that a fair share has no room for, and counts what becomes of each. */
export class TrafficWatch {
  readonly #link: TrafficLink;
  readonly #profiles = new Profiles();
  readonly #screened = new WeakMap<RequestState, Screened>();

  constructor(link: TrafficLink) {
    this.#link = link;
  }

  read(lastMs: number): Promise<Recent | Unavailable> {
    return this.#link.read(lastMs);
  }

  /** Gives the verdict if a fair share sheds the request. A request that has passed once passes again. */
  screen(state: RequestState): Verdict | undefined | Promise<Verdict | undefined> {
    if (this.#screened.has(state)) return undefined;
    const at = Date.now();
    const parts = (state.route as Route).shares.map((share) => this.#draw(state, share, at));
    this.#screened.set(state, { at, parts });
    if (!parts.some(({ gate }) => gate.isTight)) return undefined;
    if (state.caller) this.#weigh(state, parts);
    // Once calls are shed by weight alone, an account whose weight this isolate has yet to hear must wait for it.
    const needsWeight = ({ share, claim, leastWeight }: Part): boolean =>
      claim.weight === undefined && leastWeight > 0 && leastWeight < Infinity && !share.shadow;
    if (!parts.some(needsWeight)) return verdictOf(state, parts);
    return this.#profiles.answered(state).then(() => {
      this.#weigh(state, parts);
      return verdictOf(state, parts);
    });
  }

  countDecision(state: RequestState, verdict: Verdict | undefined): void {
    const now = Date.now();
    const { at, parts = [] } = this.#screened.get(state) ?? {};
    for (const part of parts) part.gate.count(part.claim, isShed(part) ? "shed" : verdict ? "refused" : "passed");
    const cause = verdict && wordingOf(verdict).reason;
    const [reason, shadowReason] = state.policy.shadow ? [undefined, cause] : [cause];
    const account = verdict?.outcome === "unauthorized" ? undefined : state.account;
    const decided = {
      account,
      address: account === undefined ? state.address : undefined,
      route: state.route?.label,
      reason,
      shadowReason: shadowReason ?? (verdict ? undefined : shadowReasonOf(state, parts)),
      limiterMs: at === undefined || verdict?.outcome === "shed" ? undefined : now - at,
    };
    // A call that only shadow lets through is not one that the origin would have had.
    if (verdict) this.#screened.delete(state);
    this.#link.counts.countDecision(decided, now);
    this.#link.plan(now);
  }

  /** Counts a request that is refused because there is no policy to decide it by. */
  countUnavailable(): void {
    this.#link.counts.countDecision({ reason: reasonOf({ outcome: "unavailable", cause: "" }) }, Date.now());
    this.#link.plan(Date.now());
  }

  /** Times a call to the origin. Call the result with its status, or with none if the client left. The first call counts. */
  followCall(state: RequestState): (status?: number) => void {
    const sentAt = Date.now();
    const parts = this.#screened.get(state)?.parts.filter((part) => !isShed(part)) ?? [];
    for (const { gate, claim } of parts) gate.send(claim, sentAt);
    let isOver = false;
    return (status) => {
      if (isOver) return;
      isOver = true;
      const now = Date.now();
      for (const { gate, claim } of parts) gate.answer(claim, status, now);
      // An origin that hangs shows only in how long its callers wait.
      this.#link.counts.countAnswer(status ?? CLIENT_LEFT, now - sentAt, now);
      this.#link.plan(now);
    };
  }

  #draw(state: RequestState, share: Share, now: number): Part {
    const { account, policy, priced } = state;
    const gate = this.#link.counts.gate(share, policy.version, now);
    const amount = (priced?.amounts ? priced.amounts[share.name] : priced?.cost[share.unit]) ?? 0;
    const claim: Claim =
      account === undefined ? { address: state.address, amount, weight: 1 } : { account, amount, weight: undefined };
    return { share, gate, claim, leastWeight: gate.draw(claim) };
  }

  #weigh(state: RequestState, parts: Part[]): void {
    const now = Date.now();
    const profile = this.#profiles.known(state, now);
    for (const { share, claim } of profile ? parts : []) claim.weight = weightOf(share, profile as Profile, now);
  }
}

function verdictOf(state: RequestState, parts: Part[]): Verdict | undefined {
  const shedding = parts.filter(isShed).map(({ share }) => share);
  for (const { name, shadow } of shedding)
    if (shadow) state.log({ event: "shadow_refusal", reason: "shed", limit: name });
  const share = shedding.find(({ shadow }) => !shadow);
  return share && { outcome: "shed", limit: share.name, message: share.message };
}

/** Why a limit in shadow would have refused a request that was admitted. */
function shadowReasonOf({ limits }: RequestState, parts: Part[]): string | undefined {
  const shed = parts.find(isShed);
  if (shed) return wordingOf({ outcome: "shed", limit: shed.share.name }).reason;
  const by = limits.find(({ over }) => over);
  return by && reasonOf({ outcome: "refused", by, waitMs: by.waitMs });
}
