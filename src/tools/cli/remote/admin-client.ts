import { setTimeout as sleep } from "node:timers/promises";
import { MAX_PAGE_SIZE } from "../../../admin/api/inputs.ts";
import type { Accounts } from "../../../admin/api/views.ts";
import type { DayRange, DayUsage, Dimension } from "../../../admin/reports/usage.ts";
import type { Problem } from "../../../policy/problems.ts";
import { callOut } from "../../../runtime/outbound.ts";

const ATTEMPTS = 6;
const FIRST_WAIT_MS = 250;
const TIMEOUT_MS = 60_000;
const TOKEN_REFUSED =
  "The gateway did not take the admin token. Check ADMIN_TOKEN or --token, and that the gateway has the secret ADMIN_TOKEN";

/** The call was not carried out, or its answer was lost. */
export class CallError extends Error {
  /** Undefined if there was no answer. */
  readonly status: number | undefined;

  constructor(status: number | undefined, message: string) {
    super(message);
    this.status = status;
  }
}

/** The admin API itself answered, and did not carry the call out. */
export class Refusal extends CallError {
  readonly problems: Problem[];

  constructor(status: number, message: string, problems: Problem[] = []) {
    super(status, message);
    this.problems = problems;
  }
}

/** Marks a call that is safe to repeat after any failure that may pass, whatever its method. */
type Repeat = "safe";
type Page = { next?: string } & Record<string, unknown>;
export type Query = Record<string, string | number | undefined>;

/** A path under `/_esclusa`, with each value encoded. */
export function path(parts: { raw: readonly string[] }, ...values: string[]): string {
  // An empty value, `.` or `..` would change the URL's path, and the call would reach another endpoint.
  const wrong = values.find((value) => /^\.{0,2}$/.test(value));
  if (wrong !== undefined) throw new Error(`"${wrong}" cannot be an id`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The address of `/_esclusa` on the gateway at this URL. */
export function baseOf(url: string): string {
  const parsed = URL.parse(url);
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    throw new Error("--url or ESCLUSA_URL must be a URL such as https://api.example.com");
  return `${parsed.origin}${parsed.pathname.replace(/\/*(_esclusa\/*)?$/, "")}/_esclusa`;
}

/** The error for a `fetch` that failed. */
export function noAnswer(base: string, error: unknown): CallError {
  const { message, cause } = error as Error & { cause?: Error };
  return new CallError(
    undefined,
    `No answer from ${base} (${cause?.message || message}). Is the gateway running? --url or ESCLUSA_URL gives its address`,
  );
}

/** Calls a gateway's admin API. */
export class AdminClient {
  readonly #base: string;
  readonly #token: string;
  #hasAnswered = false;

  constructor(url: string, token: string | undefined) {
    this.#base = baseOf(url);
    this.#token = token?.trim() ?? "";
    if (this.#token === "") throw new Error("Set ADMIN_TOKEN, or give --token");
    // The token is checked here, since the error from `fetch` would print it.
    if (/[^ -~]/.test(this.#token)) throw new Error("The admin token has a character that a header cannot carry");
  }

  /** Repeats a call whose failure may pass. Throws a `CallError` for any other, or once its attempts are used up. */
  async call<Answer>(method: string, target: string, body?: object, repeat?: Repeat): Promise<Answer> {
    return (await this.exchange<Answer>(method, target, body, repeat)).answer;
  }

  /** Like `call`, and sends the input of a GET as its query. */
  submit<Answer>(method: string, target: string, input?: Query): Promise<Answer> {
    if (method !== "GET" || !input) return this.call(method, target, input);
    const given = Object.entries(input).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, String(value)]],
    );
    return this.call(method, `${target}?${new URLSearchParams(given)}`);
  }

  /** Like `call`, and gives the status too. */
  async exchange<Answer>(
    method: string,
    target: string,
    body?: object,
    repeat?: Repeat,
  ): Promise<{ status: number; answer: Answer }> {
    for (let attempt = 1; ; attempt++) {
      try {
        const { status, text } = await this.send(method, target, body);
        const answer = this.read(status, text) as Answer;
        this.#hasAnswered = true;
        return { status, answer };
      } catch (error) {
        if (attempt === ATTEMPTS || !this.#mayRepeat(method, error as CallError, repeat)) throw error;
      }
      await sleep(FIRST_WAIT_MS * 2 ** (attempt - 1) * (0.5 + Math.random()));
    }
  }

  /** The pages of a list. Each is fetched when the reader reaches it. */
  async *pages<Answer extends Page>(method: string, target: string, input: Query = {}): AsyncGenerator<Answer> {
    let after: string | undefined;
    do {
      const page = await this.submit<Answer>(method, target, { limit: MAX_PAGE_SIZE, ...input, after });
      yield page;
      after = page.next;
    } while (after !== undefined);
  }

  /** The items in a field of each page. */
  async *items<Item>(target: string, field: string, query?: Query): AsyncGenerator<Item> {
    for await (const page of this.pages("GET", target, query)) yield* page[field] as Item[];
  }

  /** Every item of a list that comes in pages. */
  async list<Item>(target: string, field: string, query?: Query): Promise<Item[]> {
    const items: Item[] = [];
    for await (const item of this.items<Item>(target, field, query)) items.push(item);
    return items;
  }

  /** Every account of a gateway, or those whose id starts with `prefix`. */
  accounts(prefix?: string): Promise<Accounts["accounts"]> {
    return this.list("/accounts", "accounts", { prefix });
  }

  usage(account: string, range: DayRange, by?: Dimension): Promise<DayUsage[]> {
    return this.list(path`/accounts/${account}/usage`, "items", { ...range, by });
  }

  /** The first items of a list that comes in pages, and whether it goes on. */
  async first<Item>(count: number, target: string, query?: Query): Promise<{ items: Item[]; more: boolean }> {
    const items: Item[] = [];
    for await (const item of this.items<Item>(target, "items", {
      ...query,
      limit: Math.min(count + 1, MAX_PAGE_SIZE),
    })) {
      if (items.length === count) return { items, more: true };
      items.push(item);
    }
    return { items, more: false };
  }

  /**
   * The API makes any call safe to repeat after a 503. A read is repeated after other failures too, but not the first
   * read, so that a wrong address is reported at once.
   */
  #mayRepeat(method: string, { status }: CallError, repeat?: Repeat): boolean {
    if (status === 503) return true;
    const isSafe = repeat === "safe" || (method === "GET" && this.#hasAnswered);
    return isSafe && (status === undefined || status === 429 || status >= 500);
  }

  /** One try, whatever its status. */
  async send(
    method: string,
    target: string,
    body?: object,
  ): Promise<{ status: number; headers: Headers; text: string }> {
    try {
      const response = await callOut(this.#base + target, {
        method,
        headers: { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" },
        body: body && JSON.stringify(body),
        // A redirect would take the body, which may hold a key, to another address.
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      return { status: response.status, headers: response.headers, text: await response.text() };
    } catch (error) {
      throw noAnswer(this.#base, error);
    }
  }

  /** What `send` got, as the admin API's answer. Throws a `CallError` if it is a failure. */
  read(status: number, text: string): unknown {
    let answer: { error?: unknown; problems?: Problem[] } | undefined;
    try {
      answer = JSON.parse(text);
    } catch {
      // A body that is not JSON is reported below, like any other answer that is not the admin API's.
    }
    if (status < 300 && answer) return answer;
    if (typeof answer?.error !== "string")
      throw new CallError(
        status,
        `${this.#base} answered ${status}, and not as the admin API does. Check --url or ESCLUSA_URL`,
      );
    throw new Refusal(status, status === 401 ? TOKEN_REFUSED : answer.error, answer.problems);
  }
}
