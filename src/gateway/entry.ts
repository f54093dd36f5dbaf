// `esclusa/gateway`. The package has it as one bundle with Hono inside, so its types must not need Hono.
import type { GatewayEnv } from "./env.ts";
import { createApp } from "./gateway.ts";

export { createDirectory } from "../objects/directory/directory.ts";
export { Traffic } from "../objects/traffic/traffic.ts";
export { Limiter } from "./limiter.ts";
export type { GatewayEnv };

export interface Gateway {
  fetch(request: Request, env: GatewayEnv, ctx: ExecutionContext): Response | Promise<Response>;
}

/**
 * The gateway's Worker, for the text of a policy in TOML. The Worker's module must also export the three classes.
 *
 * @example
 * export { Limiter, Traffic } from "esclusa/gateway";
 * export class Directory extends createDirectory(policy) {}
 * export default createGateway(policy);
 */
export function createGateway(policyToml: string): Gateway {
  return createApp(policyToml);
}
