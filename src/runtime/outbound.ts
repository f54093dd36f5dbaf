/** A service binding: another Worker, reached with no network. */
export interface Service {
  fetch(url: string, init: RequestInit): Promise<Response>;
}

/**
 * Makes a call of Esclusa's own. Some firewalls refuse a call with no `User-Agent`, and Cloudflare lets a Worker reach
 * another of its zone only through a service binding.
 */
export function callOut(url: string, init: RequestInit, service?: Service): Promise<Response> {
  const headers = new Headers(init.headers);
  headers.set("User-Agent", "esclusa");
  // An app may have a variable of its own under the binding's name.
  return typeof service?.fetch === "function"
    ? service.fetch(url, { ...init, headers })
    : fetch(url, { ...init, headers });
}
