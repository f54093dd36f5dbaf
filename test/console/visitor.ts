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

/** What a browser on https sends when a tab navigates. */
export const TAB = { "Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate" };

/**
 * Keeps one cookie and the last form token, and sends forms as the console's own pages do. It follows no redirect.
 * `always` are headers for each request.
 */
export function visitorOf(gateway, always = {}) {
  const send = async (path, { headers, body } = {}) => {
    const answer = await gateway.call(path.startsWith(ROOT) ? path : ROOT + path, {
      body,
      headers: { Cookie: visitor.cookie, ...always, ...headers },
    });
    visitor.cookie = answer.headers["set-cookie"]?.[0].split(";")[0] ?? visitor.cookie;
    visitor.token = /name="form_token" value="([^"]*)"/.exec(answer.text)?.[1] ?? visitor.token;
    return { ...answer, words: wordsOf(answer.text) };
  };
  const visitor = {
    cookie: "",
    token: "",
    get: (path, query) => send(query ? `${path}?${new URLSearchParams(query)}` : path),
    post: (path, fields = {}, headers = { Origin: new URL(gateway.url).origin }) =>
      send(path, {
        body: String(new URLSearchParams({ form_token: visitor.token, ...fields })),
        headers: { "Content-Type": "application/x-www-form-urlencoded", ...headers },
      }),
  };
  return visitor;
}

/** Someone who has copied a visitor's cookie and form token. */
export const copyOf = ({ cookie, token }, gateway, always) =>
  Object.assign(visitorOf(gateway, always), { cookie, token });

export const isSignedIn = async (visitor, path) => (await visitor.get(path)).words.includes("Sign out");

async function signIn(gateway, path, credential) {
  const visitor = visitorOf(gateway);
  const { status, headers, words } = await visitor.post(path, { credential });
  if (status !== 303) throw new Error(`${status} ${words}`);
  await visitor.get(headers.location);
  return visitor;
}

export const customerOf = (gateway, key) => signIn(gateway, "/sign-in", key);
export const operatorOf = (gateway) => signIn(gateway, "/operator/sign-in", ADMIN_TOKEN);
