import { ADMIN_TOKEN } from "../support/http.ts";

export const ROOT = "/_esclusa/console";

/** A page's words, without its markup. */
const wordsOf = (html) =>
  html
    .replace(/<style.*<\/style>/s, "")
    .replace(/<[^>]*>/g, " ")
    .replace(/\s+/g, " ")
    .trim();

/** The words on one limit's meter. */
export const meterOf = ({ text }, name) =>
  wordsOf(new RegExp(`<article[^>]*aria-label="${name}".*?</article>`, "s").exec(text)[0]);

/** Keeps a cookie and sends forms, as a browser on the console's own pages does. It follows no redirect. */
export function visitorOf(gateway) {
  const send = async (path, { headers, body } = {}) => {
    const answer = await gateway.call(path.startsWith(ROOT) ? path : ROOT + path, {
      body,
      headers: { Cookie: visitor.cookie, ...headers },
    });
    visitor.cookie = answer.headers["set-cookie"]?.[0].split(";")[0] ?? visitor.cookie;
    return { ...answer, words: wordsOf(answer.text) };
  };
  const visitor = {
    cookie: "",
    get: (path, query) => send(query ? `${path}?${new URLSearchParams(query)}` : path),
    post: (path, fields = {}, headers = { Origin: new URL(gateway.url).origin }) =>
      send(path, {
        body: String(new URLSearchParams(fields)),
        headers: { "Content-Type": "application/x-www-form-urlencoded", ...headers },
      }),
  };
  return visitor;
}

async function signIn(gateway, path, credential) {
  const visitor = visitorOf(gateway);
  const { status, words } = await visitor.post(path, { credential });
  if (status !== 303) throw new Error(`${status} ${words}`);
  return visitor;
}

export const customerOf = (gateway, key) => signIn(gateway, "/sign-in", key);
export const operatorOf = (gateway) => signIn(gateway, "/operator/sign-in", ADMIN_TOKEN);
