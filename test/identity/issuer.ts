import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { json, startOrigin } from "../support/origin.ts";

export const ISSUER = "https://login.example.com/";

/** A signing key, with its public half as a key set lists it. */
export async function signerOf(alg, kid) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  return { alg, kid, publicKey, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

/** A real key-set server, which publishes `signers`. A test may replace those, or `server.handler`. */
export async function startIssuer(...signers) {
  const publish = (_, response) => json(response, { keys: issuer.signers.map(({ jwk }) => jwk) });
  const server = await startOrigin(publish);
  // A port may be used twice, and a gateway caches keys by their URL.
  const path = `/${crypto.randomUUID()}/jwks.json`;
  const issuer = {
    signers,
    path,
    server,
    fetches: () => server.calls.length,
    fail: () => Object.assign(server, { handler: (_, response) => json(response, {}, 500) }),
    recover: () => Object.assign(server, { handler: publish }),
    /** The policy's table, with these further lines. */
    table: (more = "") =>
      `[identity.jwt]\nissuer = "${ISSUER}"\naudience = "api"\njwks_url = "${server.url}${path}"\n${more}`,
    /** A token that is good for a day, unless `claims` say otherwise. */
    sign(claims, { alg, kid, privateKey } = issuer.signers[0]) {
      const iat = seconds();
      return new SignJWT({ iss: ISSUER, aud: "api", iat, exp: iat + 86_400, ...claims })
        .setProtectedHeader({ alg, kid })
        .sign(privateKey);
    },
  };
  return issuer;
}

export const seconds = (ms = Date.now()) => Math.floor(ms / 1000);
export const bearing = (token, more) => ({ headers: { Authorization: `Bearer ${token}` }, ...more });
