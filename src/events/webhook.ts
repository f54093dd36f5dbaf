import type { Failure } from "../core/history/entries.ts";
import { DAY_MS } from "../core/limits/calendar.ts";
import { NEVER } from "../core/limits/rule.ts";
import { callOut, type Service } from "../runtime/outbound.ts";
import type { EventBody } from "./bodies.ts";

const TIMEOUT_MS = 15_000;
const SECRET = /^whsec_((?:[A-Za-z\d+/]{4}){8,}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)$/;

export interface WebhookEnv {
  WEBHOOK_URL?: string;
  WEBHOOK_SECRET?: string;
  /** A service binding, if the receiver is a Worker. */
  WEBHOOK?: Service;
}

/** Delivers one event. It never rejects, and resolves to why the event was not delivered, if it was not. */
export type Deliver = (id: string, body: Omit<EventBody, "type"> & { type: string }) => Promise<Failure | undefined>;

/** What is wrong with the settings, if they name a receiver. It never quotes them, since either may hold a secret. */
export function webhookFault({ WEBHOOK_URL: url, WEBHOOK_SECRET: secret = "" }: WebhookEnv): string | undefined {
  if (!url) return undefined;
  const parsed = URL.parse(url);
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password)
    return "WEBHOOK_URL must be an http or https URL, with no user name or password";
  if (!SECRET.test(secret.trim()))
    return "WEBHOOK_SECRET must be whsec_ and 24 or more random bytes in base64, such as whsec_$(openssl rand -base64 32)";
  return undefined;
}

/** Posts events as Standard Webhooks. Undefined if there is no receiver. */
export function webhookOf(env: WebhookEnv): Deliver | undefined {
  const { WEBHOOK_URL: url, WEBHOOK_SECRET: secret = "" } = env;
  if (!url) return undefined;
  return async (id, event) => {
    const fault = webhookFault(env);
    if (fault) return { error: fault };
    // The timer of `AbortSignal.timeout` cannot be cleared, and would keep the object awake after each delivery.
    const late = new AbortController();
    const { signal } = late;
    const timer = setTimeout(() => late.abort(), TIMEOUT_MS);
    try {
      const [body, timestamp] = [JSON.stringify(event), String(Math.floor(Date.now() / 1000))];
      const headers = {
        "Content-Type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": `v1,${await sign(secret, `${id}.${timestamp}.${body}`)}`,
      };
      // A redirect would turn the POST into a GET, whose 200 would pass for a delivery.
      const response = await callOut(url, { method: "POST", headers, body, redirect: "manual", signal }, env.WEBHOOK);
      await response.body?.cancel();
      return response.ok
        ? undefined
        : { error: `the receiver answered ${response.status}`, waitMs: waitAskedBy(response) };
    } catch {
      const cause = signal.aborted ? `did not answer in ${TIMEOUT_MS / 1000} s` : "could not be reached";
      return { error: `the receiver ${cause}` };
    } finally {
      clearTimeout(timer);
    }
  };
}

/** A 410 asks for no more events. `Retry-After` has seconds or a date, and is heeded for up to a day. */
function waitAskedBy({ status, headers }: Response): number | undefined {
  if (status === 410) return NEVER;
  const asked = headers.get("Retry-After") ?? "";
  const waitMs = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now();
  return waitMs > 0 ? Math.min(waitMs, DAY_MS) : undefined;
}

async function sign(secret: string, text: string): Promise<string> {
  const bytes = Uint8Array.from(atob(SECRET.exec(secret.trim())?.[1] as string), (char) => char.charCodeAt(0));
  const key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signature = await crypto.subtle.sign("HMAC", key, new TextEncoder().encode(text));
  return btoa(String.fromCharCode(...new Uint8Array(signature)));
}
