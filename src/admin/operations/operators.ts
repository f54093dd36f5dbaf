import { iso } from "../../events/bodies.ts";
import { ADMIN_TOKEN_PREFIX, hashOf, newSecret } from "../../identity/credential.ts";
import type { AdminToken } from "../../objects/directory/commands.ts";
import { ROOT, SETTLER } from "../access/operator.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { parse, refuse } from "../error.ts";

// Who may operate the gateway, and what they have done: named tokens, the console's sessions and the audit log.

const show = ({ id, name, role, createdAt }: AdminToken): views.Token => ({
  id,
  name,
  role,
  created_at: iso(createdAt),
});

export async function listTokens(backend: Backend): Promise<views.Tokens> {
  backend.operator.allow("token.list");
  return { items: (await backend.askDirectory({ op: "tokens" })).tokens.map(show) };
}

export function addToken(backend: Backend, input: inputs.NewToken): Promise<views.MadeToken & { created: true }> {
  return backend.operator.change("token.create", undefined, async () => {
    const { name, role } = parse(inputs.newToken, input);
    if ([ROOT, SETTLER].includes(name.toLowerCase()))
      refuse(["name"], `cannot be ${name}, which names a built-in token`);
    const secret = newSecret(ADMIN_TOKEN_PREFIX);
    const token = { id: `tok_${crypto.randomUUID().slice(-12)}`, name, role, createdAt: Date.now() };
    await backend.askDirectory({ op: "addToken", sha256: await hashOf(secret), token });
    return { answer: { id: token.id, token: secret, created: true }, after: show(token) };
  });
}

export function revokeToken(backend: Backend, id: string): Promise<views.Token> {
  return backend.operator.change("token.revoke", undefined, async () => {
    const { token } = await backend.askDirectory({ op: "revokeToken", id: parse(inputs.id, id, "token") });
    return { answer: show(token), before: show(token) };
  });
}

/** Ends every session of the console, by replacing the secret that seals its cookies. */
export function endSessions(backend: Backend): Promise<views.EndedSessions> {
  return backend.operator.change("sessions.end", undefined, async () => {
    const answer = { ended_at: iso((await backend.askDirectory({ op: "replaceSecret" })).at) };
    return { answer, after: answer };
  });
}

export async function listAudit(backend: Backend, input: inputs.AuditQuery = {}): Promise<views.Audit> {
  const { account, after, limit } = parse(inputs.auditQuery, input);
  const { items, next } = await backend.askDirectory({ op: "auditLog", account, after, limit });
  return { items: items.map(({ at, id: _, ...entry }) => ({ at: iso(at), ...entry })), next };
}
