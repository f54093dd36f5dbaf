import { type Context, type Env, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { bearer, credentialOf } from "../identity/credential.ts";
import { isDeeper, MAX_POLICY_BYTES, type PolicyFormat } from "../policy/text.ts";
import type { Backend, PolicyKeeper } from "./backend.ts";
import { type Call, ENDPOINTS, type Endpoint, OWN_ENDPOINTS } from "./endpoints.ts";
import { AdminError } from "./error.ts";
import { putPolicy } from "./policy.ts";
import { retryAfterS } from "./throttled.ts";
import { TokenGuard } from "./token-guard.ts";

const MAX_BODY_BYTES = 64 * 1024;
const MAX_DEPTH = 8;

interface Tokens {
  admin: string | undefined;
  settle?: string | undefined;
}

export interface RouteOptions<E extends Env> {
  /** Only the gateway has one. */
  policies?(c: Context<E>): PolicyKeeper;
  tokens(c: Context<E>): Tokens;
  /** The caller's address group. */
  address(c: Context<E>): string | Promise<string>;
  backend(c: Context<E>): Backend | Promise<Backend>;
  /** A backend with the policy that the isolate has already, which may be some seconds old. Only the gateway has one. */
  cachedBackend?(c: Context<E>): Promise<Backend>;
}

/** A script that goes on sending one stale token must not lock out the others at its address. */
const guard = new TokenGuard({ freeRepeats: true });

/** The admin operations as JSON routes. */
export function adminRoutes<E extends Env>(options: RouteOptions<E>): Hono<E> {
  const app = new Hono<E>().onError(errorAnswer);
  for (const endpoint of ENDPOINTS) {
    if (endpoint.gatewayOnly && !options.policies) continue;
    const { run, frequent } = endpoint;
    const maxSize = run ? MAX_BODY_BYTES : MAX_POLICY_BYTES;
    app.on(
      endpoint.method,
      endpoint.path,
      async (c, next) => {
        c.header("Cache-Control", "no-store");
        await authorize(c as Context, options, endpoint);
        await next();
      },
      bodyLimit({
        maxSize,
        onError: (c) => errorAnswer(new AdminError(413, `The body is larger than ${maxSize} bytes`), c),
      }),
      async (c) => {
        if (!run)
          return c.json(
            await putPolicy(options.policies?.(c as Context) as PolicyKeeper, await c.req.text(), formatOf(c)),
          );
        const call = { ...c.req.param(), input: await inputOf(c, endpoint) } as Call;
        const { created, ...answer }: { created?: boolean } = await runWithPolicy(
          c as Context,
          options,
          { run, frequent },
          call,
        );
        return c.json(answer, created ? 201 : 200);
      },
    );
  }
  return app;
}

/** The calls that customers make with their own key. */
export function ownRoutes<E extends Env>(backendOf: (c: Context<E>) => Promise<Backend>): Hono<E> {
  const app = new Hono<E>().onError(errorAnswer);
  for (const endpoint of OWN_ENDPOINTS) {
    app.get(endpoint.path, async (c) => {
      const backend = await backendOf(c as Context);
      const { identity } = backend.policy;
      const holder = { request: c.req.raw, credential: credentialOf(c.req.raw, identity) };
      const input = Object.fromEntries(Object.entries(c.req.query()).filter(([name]) => name !== identity.query));
      return c.json(await endpoint.run(backend, holder, { ...c.req.param(), input } as Call));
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
  { frequent, run }: { run: NonNullable<Endpoint["run"]>; frequent?: true },
  call: Call,
): Promise<object> {
  if (!frequent || !options.cachedBackend) return run(await options.backend(c), call);
  const cached = await options.cachedBackend(c);
  try {
    return await run(cached, call);
  } catch (error) {
    if (!(error instanceof AdminError && (error.status === 400 || error.status === 404))) throw error;
    const newest = await options.backend(c);
    if (newest.policy.version === cached.policy.version) throw error;
    return run(newest, call);
  }
}

export function errorAnswer(error: Error, c: Context): Response {
  if (!(error instanceof AdminError)) throw error;
  const { status, message, problems } = error;
  if (status === 401) c.header("WWW-Authenticate", "Bearer");
  c.header("Retry-After", retryAfterS(error)?.toString());
  return c.json({ error: message, problems }, status, { "Cache-Control": "no-store" });
}

async function authorize<E extends Env>(c: Context<E>, options: RouteOptions<E>, { settles }: Endpoint): Promise<void> {
  const { admin, settle } = options.tokens(c);
  const given = bearer(c.req.header("authorization"));
  if (given && (await guard.matches(given, settles ? [admin, settle] : [admin], await options.address(c)))) return;
  throw new AdminError(
    401,
    admin ? "Send the admin token as `Authorization: Bearer`" : "The admin API is closed, since no admin token is set",
  );
}

function formatOf(c: Context): PolicyFormat {
  const format = /json|toml/i.exec(c.req.header("content-type") ?? "")?.[0].toLowerCase();
  if (!format) throw new AdminError(415, "Send the policy with Content-Type application/toml or application/json");
  return format as PolicyFormat;
}

async function inputOf(c: Context, { body, query }: Endpoint): Promise<unknown> {
  if (!body) return query && c.req.query();
  const text = await c.req.text();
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
