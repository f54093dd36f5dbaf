import type { Context, Env } from "hono";
import type { Operator } from "../access/operator.ts";
import type { SessionStore } from "../access/sessions.ts";
import type { Backend, GatewayParts } from "../backend.ts";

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
