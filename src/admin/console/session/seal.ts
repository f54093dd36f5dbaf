import { decodeProtectedHeader, EncryptJWT, jwtDecrypt } from "jose";
import type { SessionName, SessionSecret } from "../../access/sessions.ts";

/** What a session's cookie holds. */
export interface Claims {
  session: SessionName;
  formToken: string;
  /** A customer's API key. */
  key?: string;
}

/** A cookie opens only with the secret and the `binding` that sealed it. */
async function keyOf(secret: SessionSecret, binding: string[]): Promise<Uint8Array> {
  const material = new TextEncoder().encode(JSON.stringify([secret.value, ...binding]));
  return new Uint8Array(await crypto.subtle.digest("SHA-256", material));
}

export async function seal(claims: Claims, secret: SessionSecret, binding: string[]): Promise<string> {
  return new EncryptJWT({ ...claims })
    .setProtectedHeader({ alg: "dir", enc: "A256GCM", kid: secret.id })
    .setExpirationTime(new Date(claims.session.expiresAt))
    .encrypt(await keyOf(secret, binding));
}

/** The id of the secret that a cookie says it was sealed with; undefined for text that is no sealed cookie. */
export function secretIdOf(sealed: string): string | undefined {
  try {
    return decodeProtectedHeader(sealed).kid;
  } catch {
    return undefined;
  }
}

/** Undefined if the cookie is altered, expired, or was sealed otherwise. */
export async function unseal(sealed: string, secret: SessionSecret, binding: string[]): Promise<Claims | undefined> {
  return jwtDecrypt<Claims>(sealed, await keyOf(secret, binding), {
    keyManagementAlgorithms: ["dir"],
    contentEncryptionAlgorithms: ["A256GCM"],
    currentDate: new Date(Date.now()),
  }).then(
    ({ payload }) => payload,
    () => undefined,
  );
}
