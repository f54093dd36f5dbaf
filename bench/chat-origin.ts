import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { isMainThread, parentPort, Worker } from "node:worker_threads";

export const EVENTS = 1000;
const WORDS = ["The", " quick", " brown", " fox", ",", " señor", "\n\n", ' "jumps"', " over", "."];
export const USAGE = { prompt_tokens: 8, completion_tokens: EVENTS, total_tokens: EVENTS + 8 };

function event(choices, usage = null) {
  const chunk = {
    id: "chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG",
    object: "chat.completion.chunk",
    created: 1_741_570_283,
    model: "chat-2024-08-06",
    service_tier: "default",
    system_fingerprint: "fp_fc9f1d7035",
    choices,
    usage,
  };
  return Buffer.from(`data: ${JSON.stringify(chunk)}\n\n`);
}

const deltas = WORDS.map((content) => event([{ index: 0, delta: { content }, logprobs: null, finish_reason: null }]));

async function chat(request, response) {
  const asked = await json(request).catch(() => ({}));
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  for (let index = 0; index < EVENTS; index++) {
    response.write(deltas[index % deltas.length]);
    // Node would join the writes of one turn.
    await setImmediate();
  }
  if (asked.stream_options?.include_usage) response.write(event([], USAGE));
  response.end("data: [DONE]\n\n");
}

/** An origin of chat streams. It has a thread of its own, so that the client's reading does not set its pace. */
export async function startChatOrigin() {
  const thread = new Worker(import.meta.filename);
  const [port] = await once(thread, "message");
  return { url: `http://127.0.0.1:${port}`, [Symbol.asyncDispose]: () => thread.terminate() };
}

if (!isMainThread) {
  const server = createServer(chat).listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
}
