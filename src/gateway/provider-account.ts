import type { Policy } from "../policy/policy.ts";
import type { Credential } from "./origins.ts";

const CREDENTIAL_HEADERS = ["authorization", "cookie", "api-key", "x-api-key", "x-goog-api-key", "x-auth-token"];
/** Headers that choose or name one of the operator's accounts with a provider, such as `OpenAI-Project`. */
const ACCOUNT_HEADER = /(^|-)(organi[sz]ation|org|project|workspace)(-(id|uuid|name|slug))?$/;
const OTHER_SELECTORS = ["anthropic-user-profile-id", "x-goog-quota-user", "x-goog-authuser", "x-hf-bill-to"];
/** With these a client could use the credential for a method that its route does not take, TRACE included. */
const METHOD_OVERRIDES = ["x-http-method-override", "x-http-method", "x-method-override"];
const CLIENT_HEADERS = new Set([...CREDENTIAL_HEADERS, ...OTHER_SELECTORS, ...METHOD_OVERRIDES]);
/** Google's APIs take a credential or an account from the query too. */
const GOOGLE_PARAMETER = /^\$?(key|access_token|oauth_token|userProject|quotaUser)$/;
const STAR = "*".charCodeAt(0);
const RATE_HEADER = /(^|-)rate-?limit/;

/** Puts the origin's credential in place of all that says who the client is, or whose account is to pay. */
export function replaceCredential(
  headers: Headers,
  url: URL,
  credential: Credential,
  identity: Policy["identity"],
): void {
  const own = [credential.header, ...identity.headers].map(hyphenated);
  remove(headers, (name) => own.includes(name) || CLIENT_HEADERS.has(name) || ACCOUNT_HEADER.test(name));
  headers.set(credential.header, credential.value);
  // A compressed error could not be searched for the key.
  headers.set("Accept-Encoding", "identity");

  const isGoogle = credential.header === "x-goog-api-key";
  const isCredential = (pair: string): boolean => {
    const [name = ""] = new URLSearchParams(pair).keys();
    return name === identity.query || (isGoogle && GOOGLE_PARAMETER.test(name));
  };
  // `searchParams.delete` would change the spelling of the parameters that stay.
  const pairs = url.search.slice(1).split("&");
  if (pairs.some(isCredential)) url.search = pairs.filter((pair) => !isCredential(pair)).join("&");
}

/** Removes from a provider's response the headers that speak of the operator's account, and not of the client's. */
export function hideAccount(headers: Headers, credential: Credential): void {
  const secret = [hyphenated(credential.header), "set-cookie", ...CREDENTIAL_HEADERS];
  remove(headers, (name) => secret.includes(name) || RATE_HEADER.test(name) || ACCOUNT_HEADER.test(name));
  for (const [name, value] of [...headers]) if (value.includes(keyOf(credential))) headers.delete(name);
}

/** Overwrites the key with stars wherever an error's body quotes it. The length stays as it was. */
export function maskKey(body: ReadableStream<Uint8Array>, credential: Credential): ReadableStream<Uint8Array> {
  const key = new TextEncoder().encode(keyOf(credential));
  // The end of a chunk waits for the next, since the key may begin there.
  let held = new Uint8Array();
  const masking = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      const bytes = new Uint8Array(held.length + chunk.length);
      bytes.set(held);
      bytes.set(chunk, held.length);
      for (let at = bytes.indexOf(key[0] as number); at >= 0; at = bytes.indexOf(key[0] as number, at + 1))
        if (key.every((byte, index) => bytes[at + index] === byte)) bytes.fill(STAR, at, at + key.length);
      const passing = Math.max(0, bytes.length - key.length + 1);
      held = bytes.slice(passing);
      if (passing > 0) output.enqueue(bytes.subarray(0, passing));
    },
    flush: (output) => (held.length > 0 ? output.enqueue(held) : undefined),
  });
  return body.pipeThrough(masking);
}

/** The secret part, without a scheme such as `Bearer`. */
const keyOf = ({ value }: Credential): string => value.slice(value.lastIndexOf(" ") + 1);

function remove(headers: Headers, unwanted: (name: string) => boolean): void {
  for (const name of [...headers.keys()]) if (unwanted(hyphenated(name))) headers.delete(name);
}

/** Some servers read an underscore in a header's name as a hyphen. */
function hyphenated(name: string): string {
  return name.replaceAll("_", "-");
}
