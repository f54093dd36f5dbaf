import { createFetch } from "../../src/client/client.ts";

export const DIALECTS = ["simple", "coded", "standard", "openai", "anthropic", "gemini", "ollama"];

/** A new account with a client of its own. `statuses` has the answer to every attempt. */
export async function callerOf(gateway, options) {
  const account = await gateway.account();
  const statuses = [];
  const api = createFetch({
    ...options,
    async fetch(request, init) {
      const response = await fetch(request, init);
      statuses.push(response.status);
      return response;
    },
  });
  return {
    ...account,
    api,
    statuses,
    call: (path, init) => api(gateway.url + path, { ...init, headers: { "X-API-Key": account.key, ...init?.headers } }),
    arrived: () => gateway.origin.callsBy(account.id),
  };
}
