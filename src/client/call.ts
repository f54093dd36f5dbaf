import { discard } from "./body.ts";
import type { Settings } from "./options.ts";

const IDEMPOTENT = ["GET", "HEAD", "OPTIONS", "PUT", "DELETE", "QUERY"];
/** The most of a streamed body that is kept for another attempt. */
const MAX_KEPT_BYTES = 32 * 2 ** 20;

/** The arguments of one `fetch`, kept so that they can be sent more than once. */
export class Call {
  readonly request: Request;
  /** Whether it may be sent again when the origin may already have acted on it. */
  readonly isIdempotent: boolean;
  attempts = 0;
  /** Attempts that do not count towards the most allowed. */
  excused = 0;
  readonly #settings: Settings;
  readonly #init: RequestInit;
  #keepsBody = true;

  constructor(input: Request | URL | string, init: RequestInit | undefined, settings: Settings) {
    const { body, headers, ...rest } = init ?? {};
    // A copy of a request holds its whole body in memory. A Blob, which may be a file, can be read again instead.
    const blob = body instanceof Blob ? body : undefined;
    // Workers often pass a Request as `init`, and spreading one gives nothing.
    const isStream = body instanceof ReadableStream && !(init instanceof Request);
    this.request = new Request(input, isStream ? { ...init, body: this.#measured(body) } : init);
    this.isIdempotent = IDEMPOTENT.includes(this.request.method) || this.request.headers.has("idempotency-key");
    this.#settings = settings;
    // A copied Request loses a runtime's own options, and in Node its link to the signal, so both are passed again
    // with each attempt.
    const signal = init?.signal === undefined && input instanceof Request ? input.signal : init?.signal;
    this.#init = { ...rest, signal, body: blob };
  }

  get canRepeat(): boolean {
    return this.#keepsBody && this.attempts - this.excused < this.#settings.attempts;
  }

  send(): Promise<Response> {
    const { fetch } = this.#settings;
    this.attempts++;
    const needsCopy = this.canRepeat && !this.#init.body;
    return fetch(needsCopy ? (this.request.clone() as Request) : this.request, this.#init);
  }

  #measured(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    let bytes = 0;
    const transform = (chunk: Uint8Array, controller: TransformStreamDefaultController<Uint8Array>): void => {
      bytes += chunk.byteLength;
      if (bytes > MAX_KEPT_BYTES && this.canRepeat && this.attempts > 0) {
        this.#keepsBody = false;
        discard(this.request);
      }
      controller.enqueue(chunk);
    };
    return body.pipeThrough(new TransformStream({ transform }));
  }
}
