import { iso } from "../events/bodies.ts";
import type { Backend } from "./backend.ts";
import { parse } from "./error.ts";
import * as inputs from "./inputs.ts";
import type * as views from "./views.ts";

export async function listAudit(backend: Backend, input: inputs.AuditQuery = {}): Promise<views.Audit> {
  const { account, after, limit } = parse(inputs.auditQuery, input);
  const { items, next } = await backend.askDirectory({ op: "auditLog", account, after, limit });
  return { items: items.map(({ at, id: _, ...entry }) => ({ at: iso(at), ...entry })), next };
}
