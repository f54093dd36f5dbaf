import type { Route } from "../policy/policy.ts";
import type { ApiName } from "../policy/schema.ts";
import type { GatewayEnv } from "./env.ts";

/** The header that stands in for the client's own credential. */
export interface Credential {
  header: string;
  value: string;
}

export interface Origin {
  /** The name of the binding that gave its address. */
  binding: string;
  address: URL | Fetcher;
  /** `ORIGIN_SECRET`, which only the default origin gets. */
  secret?: string;
  credential?: Credential;
}

/** A binding is missing or wrong. The message names the binding, and never holds its value. */
export class BindingError extends Error {}

const KEY_HEADERS: Partial<Record<ApiName, string>> = { anthropic: "x-api-key", gemini: "x-goog-api-key" };
/** The space after the colon tells a header line from a bare value such as `id:secret`. */
const HEADER_LINE = /^([\w-]+):(?:[ \t]+|$)(.*)$/s;

export const bindingOf = ({ origin }: Route): string =>
  origin === undefined ? "ORIGIN" : `ORIGIN_${origin.toUpperCase().replaceAll("-", "_")}`;

/** Where a route's requests go. Throws a `BindingError` if the bindings do not say. */
export function originOf(env: GatewayEnv, route: Route | undefined): Origin {
  if (route?.origin === undefined)
    return { binding: "ORIGIN", address: addressIn("ORIGIN", env.ORIGIN), secret: env.ORIGIN_SECRET };
  const binding = bindingOf(route) as `ORIGIN_${string}`;
  // A pushed policy chooses the name, so it must not be able to have a secret read as an address.
  if (binding === "ORIGIN_SECRET" || binding.endsWith("_CREDENTIAL"))
    throw new BindingError(`${binding} is the name of a secret, and cannot be an origin`);
  const secret = `${binding}_CREDENTIAL` as const;
  return {
    binding,
    address: addressIn(binding, env[binding]),
    credential: credentialIn(secret, env[secret], route.usage?.api),
  };
}

function addressIn(binding: string, bound: string | Fetcher | undefined): URL | Fetcher {
  if (typeof bound === "object" && typeof bound?.fetch === "function") return bound;
  const url = typeof bound === "string" ? URL.parse(bound) : null;
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new BindingError(`${binding} is not set to an http or https URL, or to a service binding`);
}

function credentialIn(binding: string, bound: unknown, api: ApiName | undefined): Credential | undefined {
  if (bound === undefined) return undefined;
  const text = typeof bound === "string" ? bound.trim() : "";
  const [, named, value = text] = HEADER_LINE.exec(text) ?? [];
  // Checked here, since the runtime's own error for a bad header could quote the value into the log.
  if (!/^[ -~]+$/.test(value))
    throw new BindingError(`${binding} is not a key or a header line, in one line of printable ASCII`);
  const header = named?.toLowerCase() ?? (api && KEY_HEADERS[api]);
  return header ? { header, value } : { header: "authorization", value: `Bearer ${value}` };
}
