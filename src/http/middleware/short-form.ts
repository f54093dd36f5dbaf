import type { Context, Env, MiddlewareHandler } from "hono";
import { type Definition, digestOf } from "../../core/limits/definition.ts";
import type { Caller } from "../../core/protocol/commands.ts";
import { claimAtStart } from "../../edge/limit-names.ts";
import type { CallNumbers } from "../../edge/own-numbers.ts";
import { hashOf } from "../../identity/credential.ts";
import { isId } from "../../identity/ids.ts";
import { compileShared } from "../../policy/compile.ts";
import type { Policy } from "../../policy/policy.ts";
import { PolicyError } from "../../policy/problems.ts";
import type { PolicyDocument } from "../../policy/schema.ts";
import { appHooks, type OnRefusal } from "./app-hooks.ts";
import { matchedRoutes } from "./mount.ts";
import { pipeline } from "./pipeline.ts";

type Key = string | number | undefined | null;

export interface RateLimitOptions<E extends Env = Env>
  extends Pick<PolicyDocument, "dialect" | "trusted_proxies" | "on_failure" | "history"> {
  limit: NonNullable<CallNumbers["limit"]>;
  window: NonNullable<CallNumbers["window"]>;
  /** Makes it a token bucket of this size. Otherwise it is a sliding window. */
  burst?: CallNumbers["burst"];
  /** What to count by. Without it, or when it gives nothing, a request is counted by its address. */
  key?: (c: Context<E>) => Key | Promise<Key>;
  /** Limiters of one name share a count. Without a name, each mount has its own. */
  name?: string;
  onRefusal?: OnRefusal<E>;
  policy?: undefined;
}

export const SHORT_OPTIONS = [
  "limit",
  "window",
  "burst",
  "key",
  "name",
  "onRefusal",
  "dialect",
  "trusted_proxies",
  "on_failure",
  "history",
];

/** Limits every request that reaches it, by a policy of one limit. */
export function shortForm<E extends Env>(options: RateLimitOptions<E>): MiddlewareHandler<E> {
  const { limit, window, burst, key, name, onRefusal, dialect, trusted_proxies, on_failure, history } = options;
  const rate = burst === undefined ? { type: "sliding-window" } : { type: "token-bucket", burst };
  const policyOf = (name: string, per: string): Policy => {
    const limits = { [name]: { ...rate, limit, window, per } };
    const routes = [{ paths: ["/"], limits: [name], public: per === "ip" }];
    return compileShared({ dialect, trusted_proxies, on_failure, history, limits, routes }, { needsRoutes: true });
  };
  // A name has one definition, so the requests that have no key are counted under a second name.
  const policiesOf = (name: string): Policy[] =>
    key ? [policyOf(`${name}-ip`, "ip"), policyOf(name, "account")] : [policyOf(name, "ip")];

  let checked: Policy[];
  try {
    checked = policiesOf(name ?? "rate");
  } catch (error) {
    const first = error instanceof PolicyError && error.problems[0];
    if (!first) throw error;
    const option = first.place.replace(/^limits\.[\w-]+\./, "").replace(/^(limits|routes).*/, "name");
    throw new TypeError(`esclusa(): ${option} ${first.message}`);
  }
  if (name) checked.forEach(claimAtStart);

  const byMount = new Map<string, Policy[]>();
  const policiesAt = (mount: string): Policy[] => {
    // The digest covers the numbers too, so two limiters of one mount are told apart.
    const policies =
      byMount.get(mount) ??
      policiesOf(
        `rate-${digestOf({ ...checked.at(-1)?.routes[0]?.limits[0]?.definition, name: mount } as Definition)}`,
      );
    byMount.set(mount, policies);
    return policies;
  };

  const hooks = { ...appHooks(onRefusal), path: () => "/", keepsContext: true };
  return async function esclusa(c, next) {
    const [byAddress, byKey] = (name ? checked : policiesAt(mountOf(c))) as [Policy, Policy];
    const given = (key && (await key(c))) ?? "";
    const id = Number.isSafeInteger(given) ? String(given) : given;
    if (typeof id !== "string") throw new TypeError(`\`key\` must return text or a whole number, not ${typeof id}`);
    const caller: Caller = { account: id === "" || isId(id) ? id : await hashOf(id), keepsPlan: true };
    return pipeline(c, next, id ? byKey : byAddress, { ...hooks, identify: () => ({ outcome: "known", caller }) });
  };
}

/** The method and path pattern of the running handler, and its place among those that have the same. */
function mountOf(c: Context): string {
  const routes = matchedRoutes(c);
  const own = routes[c.req.routeIndex];
  if (!own) throw new TypeError("esclusa() cannot tell where it is mounted, so give it a `name`");
  const place = routes.filter(({ method, path }) => method === own.method && path === own.path).indexOf(own);
  return `${own.method} ${own.path} ${place}`;
}
