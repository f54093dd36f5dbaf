export const MAX_KEY_LENGTH = 1024;
export const TOO_MANY_UNKNOWN_KEYS = "Too many unknown keys from this address. Retry in a moment.";

export function bearer(authorization: string | null | undefined): string | undefined {
  return /^bearer +(.+)$/i.exec(authorization ?? "")?.[1];
}

/** The first credential that is present. `headers` are in lower case. */
export function credentialOf(
  request: Request,
  { headers, query }: { headers: string[]; query?: string },
): string | undefined {
  for (const name of headers) {
    const value = request.headers.get(name);
    const credential = name === "authorization" ? bearer(value) : value;
    if (credential) return credential;
  }
  return (query !== undefined && new URL(request.url).searchParams.get(query)) || undefined;
}

const hex = (bytes: Uint8Array): string => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

export const randomHex = (bytes: number): string => hex(crypto.getRandomValues(new Uint8Array(bytes)));

/** The text's SHA-256, in hexadecimal. */
export async function hashOf(text: string): Promise<string> {
  return hex(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))));
}

export const KEY_PREFIX = "esk_";
export const ADMIN_TOKEN_PREFIX = "esa_";

/** 192 random bits, behind a prefix that a secret scanner can look for. */
export function newSecret(prefix: string): string {
  return prefix + randomHex(24);
}

/**
 * The id that a key gets unless it is given one. It comes from a hash of the key's hash: ids are logged, and part of
 * the key's own hash would help to guess a weak key.
 */
export async function keyIdOf(sha256: string): Promise<string> {
  return `key_${(await hashOf(sha256)).slice(0, 16)}`;
}
