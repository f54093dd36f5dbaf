/** Bounds on reading a body. No refusal is larger or slower than this, while an origin's error page may be endless. */
const MAX_BYTES = 16_384;
const MAX_READ_MS = 2000;

export type Fields = Record<string, unknown>;

export function fieldsOf(value: unknown): Fields | undefined {
  return typeof value === "object" && value !== null ? (value as Fields) : undefined;
}

/** The fields of a small JSON body, or none. The response stays unread. */
export async function peekJson(response: Response): Promise<Fields> {
  if (!response.body || !/json/i.test(response.headers.get("content-type") ?? "")) return {};
  const reader = (response.clone().body as ReadableStream<Uint8Array>).getReader();
  // Not awaited: a copy's cancel settles only when the original has ended too.
  const stop = (): void => void reader.cancel().catch(() => {});
  const timer = setTimeout(stop, MAX_READ_MS);
  try {
    const decoder = new TextDecoder();
    let text = "";
    for (let bytes = 0; bytes <= MAX_BYTES; ) {
      const { done, value } = await reader.read();
      if (done) return fieldsOf(JSON.parse(text)) ?? {};
      bytes += value.byteLength;
      text += decoder.decode(value, { stream: true });
    }
    return {};
  } catch {
    return {};
  } finally {
    clearTimeout(timer);
    stop();
  }
}

/** Frees the connection or the memory behind a body that nobody will read. */
export function discard({ body }: Request | Response): void {
  body?.cancel().catch(() => {});
}
