import { setTimeout as sleep } from "node:timers/promises";

const ATTEMPTS = 6;
const FIRST_WAIT_MS = 250;
const TIMEOUT_MS = 60_000;

/** The gateway answered, and did not carry the call out. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** A path under `/_esclusa`, with each value encoded. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  // An empty value, `.` or `..` would change the URL's path, and the call would reach another endpoint.
  const wrong = values.find((value) => /^\.{0,2}$/.test(value));
  if (wrong !== undefined) throw new Error(`"${wrong}" cannot be an id`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Calls a gateway's admin API. */
export class AdminClient {
  readonly #base: string;
  readonly #token: string;

  constructor(url: string, token: string | undefined) {
    const parsed = URL.parse(url);
    if (!parsed || !/^https?:$/.test(parsed.protocol))
      throw new Error("--url or ESCLUSA_URL must be a URL such as https://api.example.com");
    this.#base = `${parsed.origin}${parsed.pathname.replace(/\/*(_esclusa\/*)?$/, "")}/_esclusa`;
    this.#token = token?.trim() ?? "";
    if (this.#token === "") throw new Error("Set ADMIN_TOKEN, or give --token");
    // The token is checked here, since the error from `fetch` would print it.
    if (/[^ -~]/.test(this.#token)) throw new Error("The admin token has a character that a header cannot carry");
  }

  /** Repeats a call that got 503, which the API makes safe. Throws a `Refusal` for any other failure. */
  async call<Answer>(method: string, target: string, body?: object): Promise<Answer> {
    for (let attempt = 1; ; attempt++) {
      const { status, text } = await this.#send(method, target, body);
      if (status !== 503 || attempt === ATTEMPTS) return this.#read(status, text) as Answer;
      await sleep(FIRST_WAIT_MS * 2 ** (attempt - 1) * (0.5 + Math.random()));
    }
  }

  /** Every item of a list that comes in pages. */
  async list<Item>(target: string, field: string, query: Record<string, string> = {}): Promise<Item[]> {
    const items: Item[] = [];
    const search = new URLSearchParams({ ...query, limit: "1000" });
    for (;;) {
      const page = await this.call<{ next?: string } & Record<string, unknown>>("GET", `${target}?${search}`);
      items.push(...(page[field] as Item[]));
      if (page.next === undefined) return items;
      search.set("after", page.next);
    }
  }

  async #send(method: string, target: string, body?: object): Promise<{ status: number; text: string }> {
    try {
      const response = await fetch(this.#base + target, {
        method,
        headers: { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" },
        body: body && JSON.stringify(body),
        // A redirect would take the body, which may hold a key, to another address.
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      return { status: response.status, text: await response.text() };
    } catch (error) {
      const { message, cause } = error as Error & { cause?: Error };
      throw new Error(
        `No answer from ${this.#base} (${cause?.message || message}). Is the gateway running? --url or ESCLUSA_URL gives its address`,
      );
    }
  }

  #read(status: number, text: string): unknown {
    let answer: { error?: unknown } | undefined;
    try {
      answer = JSON.parse(text);
    } catch {
      // A body that is not JSON is reported below, like any other answer that is not the admin API's.
    }
    if (status < 300 && answer) return answer;
    if (typeof answer?.error !== "string")
      throw new Error(`${this.#base} answered ${status}, and not as the admin API does. Check --url or ESCLUSA_URL`);
    throw new Refusal(
      status,
      status === 401 ? `The gateway did not take the admin token. ${answer.error}` : answer.error,
    );
  }
}
