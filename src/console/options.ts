import type { Context, Env } from "hono";
import type { Backend, GatewayParts } from "../admin/backend.ts";
import type { Operator } from "../admin/operator.ts";
import type { SessionStore } from "../admin/sessions.ts";

export interface ConsoleOptions<E extends Env> {
  adminToken(c: Context<E>): string | undefined;
  sessions(c: Context<E>): SessionStore;
  directory(c: Context<E>): GatewayParts["directory"];
  /** The caller's address group. */
  address(c: Context<E>): Promise<string>;
  customerBackend(c: Context<E>): Promise<Backend>;
  operatorBackend(c: Context<E>, operator: Operator): Promise<Backend>;
  /** Called with an unexpected error, whose cause the error page does not show. */
  report(error: Error): void;
}
