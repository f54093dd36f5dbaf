import { iso } from "../events/bodies.ts";
import { ADMIN_TOKEN_PREFIX, hashOf, newSecret } from "../identity/credential.ts";
import type { AdminToken } from "../objects/directory/commands.ts";
import type { Backend } from "./backend.ts";
import { parse, refuse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { ROOT, SETTLER } from "./operator.ts";
import type * as views from "./views.ts";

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
