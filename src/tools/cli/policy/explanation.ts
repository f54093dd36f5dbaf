import { KINDS } from "../../../core/limits/kinds.ts";
import { shownLimit } from "../../../core/limits/rule.ts";
import { underPlan } from "../../../core/settings/rules.ts";
import { durationText } from "../../../policy/fields.ts";
import { type Candidate, dependsOnCredential, matchRoute } from "../../../policy/match.ts";
import { isOwnPath, withoutDotSegments } from "../../../policy/paths.ts";
import type { Limit, Policy, Price, Route, Share } from "../../../policy/policy.ts";
import type { Condition } from "../../../policy/schema.ts";
import { weightOf } from "../../../traffic/fair-share/weight.ts";

const text = (ms: number | undefined): string | undefined => (ms === undefined ? undefined : durationText(ms));

export interface Explanation {
  method: string;
  /** With its dot segments resolved. */
  path: string;
  plan?: string;
  shadow: boolean;
  /** Whether the request is one with no credential. Absent if that makes no difference. */
  anonymous?: boolean;
  outcome: "matched" | "none" | "ambiguous" | "gateway";
  /** The request goes to the first whose `when` holds, or that has none. */
  routes: ExplainedRoute[];
}

export interface ExplainedRoute
  extends Pick<Route, "index" | "label" | "public" | "scopes" | "dialect" | "respond" | "usage" | "origin" | "batch"> {
  when?: Condition | Condition[];
  anonymous?: true;
  params: Record<string, string>;
  limits: ExplainedLimit[];
  shares: ExplainedShare[];
  costs: Price[];
  wait?: string;
  drain?: string;
  refund_on: Route["refundOn"];
  on_failure: "allow" | "deny";
  hold?: { kind: string; ttl: string; on_expiry: string };
  release?: { kind: string };
}

export type ExplainedLimit = ReturnType<typeof explainLimit>;
export type ExplainedShare = ReturnType<typeof explainShare>;

/** `target` is a path or a whole URL. */
export function explainRequest(
  policy: Policy,
  method: string,
  target: string,
  plan?: string,
  anonymous = false,
): Explanation {
  const path = withoutDotSegments(target.startsWith("/") ? `http://gateway${target}` : target).pathname;
  const request = { method: method.toUpperCase(), path, plan, shadow: policy.shadow };
  if (isOwnPath(path)) return { ...request, outcome: "gateway", routes: [] };
  const match = matchRoute(policy, method, path, anonymous);
  const matters = dependsOnCredential(policy, matchRoute(policy, method, path, true));
  const routes = match.outcome === "matched" ? match.candidates.map((each) => explainRoute(each, plan)) : [];
  return { ...request, anonymous: matters ? anonymous : undefined, outcome: match.outcome, routes };
}

function explainRoute({ route, params }: Candidate, plan: string | undefined): ExplainedRoute {
  const { index, label, when, dialect, respond, hold, release } = route;
  return {
    index,
    label,
    when: when?.length === 1 ? when[0] : when,
    params: Object.fromEntries(params),
    public: route.public,
    anonymous: route.anonymous || undefined,
    scopes: route.scopes,
    dialect,
    limits: route.limits.map((limit) => explainLimit(limit, plan)),
    // A caller with no key has no plan.
    shares: route.shares.map((share) => explainShare(share, route.public ? undefined : plan)),
    costs: route.prices,
    usage: route.usage,
    origin: route.origin,
    batch: route.batch,
    wait: text(route.waitMs),
    drain: route.drainMs > 0 ? durationText(route.drainMs) : undefined,
    refund_on: route.refundOn,
    on_failure: route.failsOpen ? "allow" : "deny",
    hold: hold && { kind: hold.kind, ttl: durationText(hold.ttlMs), on_expiry: hold.onExpiry },
    release: release && { kind: release.kind },
    respond,
  };
}

function explainShare(share: Share, plan: string | undefined) {
  const { name, type, unit, limit, windowMs, slowMs, shadow } = share;
  const weight = weightOf(share, { plan, overrides: {}, revision: 0 }, 0);
  return { name, type, unit, limit, window: durationText(windowMs), slow: text(slowMs), weight, shadow };
}

function explainLimit({ definition, by, onFailure }: Limit, plan: string | undefined) {
  const { name, type, per, unit, penalty } = definition;
  const { rule, source } = underPlan(definition, plan);
  return {
    name,
    type,
    per,
    by,
    unit,
    limit: KINDS[type].prepaid ? undefined : shownLimit(rule.limit),
    window: text(rule.windowMs),
    burst: rule.burst,
    overage: rule.overage ? shownLimit(rule.overage) : undefined,
    period: rule.period,
    time_zone: rule.timeZone,
    source,
    count_rejected: definition.countRejected,
    lease: definition.lease,
    count_on: definition.countOn,
    penalty: penalty && { after: penalty.after, within: text(penalty.withinMs), block: text(penalty.blockMs) },
    shadow: definition.shadow,
    on_failure: onFailure,
  };
}
