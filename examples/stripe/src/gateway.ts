import type { Env } from "./env.ts";

/** Calls the admin API on an account, or on `path` under it. It throws unless the call succeeds. */
export async function callAccount<Answer>(
  env: Env,
  method: "GET" | "POST" | "PATCH",
  account: string,
  { path = "", body }: { path?: string; body?: object } = {},
): Promise<Answer> {
  const target = `/accounts/${encodeURIComponent(account)}${path}`;
  const response = await env.GATEWAY.fetch(`https://gateway/_esclusa${target}`, {
    method,
    headers: { Authorization: `Bearer ${env.ADMIN_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`Esclusa answered ${response.status} to ${method} ${target}: ${text}`);
  return JSON.parse(text) as Answer;
}
