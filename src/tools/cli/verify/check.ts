import { Refusal } from "../remote/admin-client.ts";
import { CHECK_OBJECTS } from "./run.ts";

export interface Check {
  name: string;
  ok: boolean;
  /** There was nothing to try. */
  skipped?: true;
  /** What was seen and, after a failure, what to do. */
  detail: string;
  latency_ms?: { p50: number; max: number };
}

export type Finding = Omit<Check, "name">;

export const passed = (detail: string): Finding => ({ ok: true, detail });
export const failed = (detail: string): Finding => ({ ok: false, detail });
export const skipped = (detail: string): Finding => ({ ok: true, skipped: true, detail });

export function failedBy(error: unknown): Finding {
  const { message } = error as Error;
  if (!(error instanceof Refusal && error.status === 503)) return failed(message);
  return failed(`An object failed (${message.replace(/^Try again: /, "")}). ${CHECK_OBJECTS}`);
}

/** It never rejects: an error fails the check, and the others go on. */
export async function check(name: string, work: () => Promise<Finding>): Promise<Check> {
  return { name, ...(await work().catch(failedBy)) };
}
