import type { Context, Env } from "hono";
import type { Backend } from "../admin/backend.ts";

export interface ConsoleOptions<E extends Env> {
  adminToken(c: Context<E>): string | undefined;
  /** Seals sessions. It is the same in every isolate, and is there even with no admin token. */
  secret(c: Context<E>): string;
  customerBackend(c: Context<E>): Promise<Backend>;
  operatorBackend(c: Context<E>): Promise<Backend>;
  /** Told of a failure that no page explains. */
  report(error: Error): void;
}
