import { parse } from "smol-toml";
import { ADMIN_TOKEN } from "../support/http.ts";

export const ROOT = "/_esclusa/console";

/** A policy's text, parsed and with this currency or with none. */
export const withCurrency = (policy, currency) => JSON.parse(JSON.stringify({ ...parse(policy), currency }));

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

/** The fields that a browser sends for this markup. */
export function fieldsOf(html) {
  const attribute = (tag, name) => new RegExp(` ${name}="([^"]*)"`).exec(tag)?.[1];
  const plain = (text = "") => text.replaceAll("&quot;", '"').replaceAll("&amp;", "&");
  const fields = (html.match(/<input[^>]*>|<select.*?<\/select>/gs) ?? [])
    .filter((tag) => !/type="(radio|checkbox)"/.test(tag) || / checked/.test(tag))
    .map((tag) => [attribute(tag, "name"), plain(attribute(/<option[^>]* selected/.exec(tag)?.[0] ?? tag, "value"))]);
  return Object.fromEntries(fields);
}

/** What a browser on https sends when a tab navigates. */
export const TAB = { "Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate" };

/**
 * Keeps one cookie, a notice's cookie and the last form token, and sends forms as the console's own pages do. It follows
 * no redirect. `always` are headers for each request.
 */
export function visitorOf(gateway, always = {}) {
  const send = async (path, { headers, body } = {}) => {
    const answer = await gateway.call(path.startsWith(ROOT) ? path : ROOT + path, {
      body,
      headers: { Cookie: [visitor.cookie, visitor.notice].filter(Boolean).join("; "), ...always, ...headers },
    });
    for (const cookie of answer.headers["set-cookie"] ?? [])
      visitor[cookie.includes("esclusa_notice=") ? "notice" : "cookie"] = cookie.split(";")[0];
    visitor.token = /name="form_token" value="([^"]*)"/.exec(answer.text)?.[1] ?? visitor.token;
    return { ...answer, words: wordsOf(answer.text) };
  };
  const visitor = {
    cookie: "",
    notice: "",
    token: "",
    /** The page that a redirect leads to. */
    follow: ({ headers }) => visitor.get(headers.location.split("#")[0]),
    /** Opens a form's page, and gives its hidden fields. */
    async open(path, query) {
      const { text } = await visitor.get(path, query);
      const hidden = [...text.slice(text.indexOf("<main")).matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)];
      return Object.fromEntries(hidden.map(([, name, value]) => [name, value.replaceAll("&amp;", "&")]));
    },
    /** Opens a form's page, and sends it with these fields. */
    submit: async (path, query, fields) => visitor.post(path, { ...(await visitor.open(path, query)), ...fields }),
    /** Opens a form's page, and gives every field that a browser would send if nothing were touched. */
    untouched: async (path, query) => fieldsOf((await visitor.get(path, query)).text.split("<main")[1]),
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
export const operatorOf = (gateway, token = ADMIN_TOKEN) => signIn(gateway, "/operator/sign-in", token);
