/**
 * Gives the gateway's address in place of the origin's, wherever a response's headers name it. An origin
 * builds such URLs from `Host`, and a client that followed one would go round the limits.
 */
export function rewriteOriginUrls(headers: Headers, origin: URL, gateway: URL): void {
  const base = origin.pathname.replace(/\/$/, "");
  const isInBase = (path: string): boolean => base !== "" && `${path}/`.startsWith(`${base}/`);
  const withoutBase = (path: string): string => (isInBase(path) ? path.slice(base.length) || "/" : path);
  const rewrite = (text: string): string => {
    const url = /^(https?:|\/)/i.test(text) ? URL.parse(text, origin.href) : null;
    if (url?.host !== origin.host) return text;
    if (!isInBase(url.pathname) && /^\/(?![/\\])/.test(text)) return text;
    return gateway.origin + withoutBase(url.pathname) + url.search + url.hash;
  };
  // A header is set only if it changes, since that would garble any bytes in it that are not UTF-8.
  for (const [name, urls] of URL_HEADERS) {
    const value = headers.get(name);
    const rewritten = value?.replace(urls, rewrite);
    if (rewritten !== undefined && rewritten !== value) headers.set(name, rewritten);
  }

  // A browser drops a cookie whose `Domain` does not cover the gateway. With that attribute removed, the cookie
  // belongs to the gateway's host.
  const covers = (domain: string, { hostname }: URL): boolean => `.${hostname}`.endsWith(`.${domain.toLowerCase()}`);
  const isForeign = (domain: string): boolean => covers(domain, origin) && !covers(domain, gateway);
  const cookiePath = (path: string): string =>
    path !== "" && `${base}/`.startsWith(path.replace(/\/?$/, "/")) ? "/" : withoutBase(path);
  const cookies = headers.getSetCookie();
  const rewritten = cookies.map((cookie) =>
    cookie
      .replace(/;\s*domain=\.?([^;\s]*)\s*/gi, (attribute, domain: string) => (isForeign(domain) ? "" : attribute))
      .replace(/(?<=;\s*path=)[^;\s]*/gi, cookiePath),
  );
  if (rewritten.every((cookie, index) => cookie === cookies[index])) return;
  headers.delete("set-cookie");
  for (const cookie of rewritten) headers.append("set-cookie", cookie);
}

/** Each header that holds URLs, and how to find them in it. */
const URL_HEADERS: [name: string, urls: RegExp][] = [
  ["location", /.+/],
  ["content-location", /.+/],
  ["link", /(?<=<)[^<>]*(?=>)/g],
  ["refresh", /(?<=url=['"]?)[^'"]+/i],
];
