import { type Context, type Env, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { bearer, credentialOf } from "../../identity/credential.ts";
import { isDeeper, MAX_POLICY_BYTES, type PolicyFormat, parsePolicy } from "../../policy/text.ts";
import { Authenticator, type Secrets } from "../access/authenticator.ts";
import type { Operator } from "../access/operator.ts";
import type { Backend, PolicyControl } from "../backend.ts";
import { AdminError, retryAfterS } from "../error.ts";
import { withProblems } from "../operations/policy.ts";
import { perform } from "./dispatch.ts";
import { ENDPOINTS, type Endpoint, OWN_ENDPOINTS, parametersOf, takesPolicy } from "./endpoints.ts";

const MAX_BODY_BYTES = 64 * 1024;
const MAX_DEPTH = 8;
const PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";

export interface RouteOptions<E extends Env> {
  /** Only the gateway has one. */
  control?(c: Context<E>, operator: Operator): PolicyControl;
  secrets(c: Context<E>): Secrets;
  /** The caller's address group. */
  address(c: Context<E>): string | Promise<string>;
  backend(c: Context<E>, operator: Operator): Backend | Promise<Backend>;
  /**
   * A backend with the policy that the isolate has already, which may be some seconds old. Only the gateway has one.
   */
  cachedBackend?(c: Context<E>, operator: Operator): Promise<Backend>;
}

/** A script that goes on sending one stale token must not lock out the others at its address. */
const authenticator = new Authenticator({ freeRepeats: true });

/** The admin operations as JSON routes. */
export function adminRoutes<E extends Env>(options: RouteOptions<E>): Hono<E> {
  const app = new Hono<E>().onError(errorAnswer);
  const operators = new WeakMap<Context, Operator>();
  for (const [name, endpoint] of Object.entries<Endpoint>(ENDPOINTS)) {
    if (endpoint.gatewayOnly && !options.control) continue;
    const maxSize = endpoint.maxBodyBytes ?? (takesPolicy(endpoint) ? MAX_POLICY_BYTES : MAX_BODY_BYTES);
    app.on(
      endpoint.method,
      endpoint.path,
      async (c, next) => {
        c.header("Cache-Control", "no-store");
        operators.set(c, await authenticate(c as Context, options, endpoint));
        await next();
      },
      bodyLimit({
        maxSize,
        onError: (c) => errorAnswer(new AdminError(413, `The body is larger than ${maxSize} bytes`), c),
      }),
      async (c) => {
        const args = [...pathValues(c, endpoint), await inputOf(c, endpoint), c.req.query()];
        const operator = operators.get(c) as Operator;
        const result = await (endpoint.controlsPolicy
          ? perform(name, options.control?.(c as Context, operator) as PolicyControl, args)
          : runWithPolicy(c as Context, options, operator, endpoint, (backend) => perform(name, backend, args)));
        if (typeof result === "string") return c.text(result, 200, { "Content-Type": PROMETHEUS_TEXT });
        const { created, ...answer }: { created?: boolean } = result;
        return c.json(answer, created ? 201 : 200);
      },
    );
  }
  return app;
}

/** The calls that customers make with their own key. */
export function ownRoutes<E extends Env>(backendOf: (c: Context<E>) => Promise<Backend>): Hono<E> {
  const app = new Hono<E>().onError(errorAnswer);
  for (const [name, endpoint] of Object.entries<Endpoint>(OWN_ENDPOINTS)) {
    app.get(endpoint.path, async (c) => {
      const backend = await backendOf(c as Context);
      const { identity } = backend.policy;
      const holder = { request: c.req.raw, credential: credentialOf(c.req.raw, identity) };
      const query = Object.fromEntries(Object.entries(c.req.query()).filter(([field]) => field !== identity.query));
      return c.json(await perform(name, backend, [holder, ...pathValues(c, endpoint), endpoint.query && query]));
    });
  }
  return app;
}

/**
 * Runs an operation under the newest policy. A frequent one is tried under the isolate's policy first, and again
 * only if it was refused, since it may name something that was pushed a moment ago. A refusal changes nothing.
 */
async function runWithPolicy<E extends Env>(
  c: Context<E>,
  options: RouteOptions<E>,
  operator: Operator,
  { frequent }: Endpoint,
  run: (backend: Backend) => Promise<object | string>,
): Promise<object | string> {
  if (!frequent || !options.cachedBackend) return run(await options.backend(c, operator));
  const cached = await options.cachedBackend(c, operator);
  try {
    return await run(cached);
  } catch (error) {
    if (!(error instanceof AdminError && (error.status === 400 || error.status === 404))) throw error;
    const newest = await options.backend(c, operator);
    if (newest.policy.version === cached.policy.version) throw error;
    return run(newest);
  }
}

export function errorAnswer(error: Error, c: Context): Response {
  if (!(error instanceof AdminError)) throw error;
  const { status, message, problems } = error;
  if (status === 401) c.header("WWW-Authenticate", "Bearer");
  c.header("Retry-After", retryAfterS(error)?.toString());
  return c.json({ error: message, problems }, status, { "Cache-Control": "no-store" });
}

export async function authenticate<E extends Env>(
  c: Context<E>,
  options: RouteOptions<E>,
  endpoint: Pick<Endpoint, "settles" | "action">,
): Promise<Operator> {
  const { admin, settle, directory } = options.secrets(c);
  const given = bearer(c.req.header("authorization"));
  const secrets = { admin, settle: endpoint.settles && settle, directory };
  const operator = given && (await authenticator.identify(given, secrets, await options.address(c)));
  if (operator) {
    // The operation checks this too. Here it comes before the body is read.
    if (endpoint.action) operator.allow(endpoint.action);
    return operator;
  }
  throw new AdminError(
    401,
    admin ? "Send the admin token as `Authorization: Bearer`" : "The admin API is closed, since no admin token is set",
  );
}

function pathValues(c: Context, endpoint: Endpoint): unknown[] {
  return parametersOf(endpoint).map((name) => c.req.param(name));
}

function formatOf(c: Context): PolicyFormat {
  const format = /json|toml/i.exec(c.req.header("content-type") ?? "")?.[0].toLowerCase();
  if (!format) throw new AdminError(415, "Send the policy with Content-Type application/toml or application/json");
  return format as PolicyFormat;
}

async function inputOf(c: Context, endpoint: Endpoint): Promise<unknown> {
  if (!endpoint.body) return endpoint.query && c.req.query();
  const text = await c.req.text();
  if (takesPolicy(endpoint)) return withProblems(() => parsePolicy(text, formatOf(c)));
  let input: unknown;
  try {
    input = JSON.parse(text || "{}");
  } catch {
    // The parser's own message quotes the body, which may hold a key.
    throw new AdminError(400, "The body is not valid JSON");
  }
  if (isDeeper(input, MAX_DEPTH)) throw new AdminError(400, `The body is nested more than ${MAX_DEPTH} deep`);
  return input;
}
