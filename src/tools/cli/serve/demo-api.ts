import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const WORDS = ["A ", "lock ", "lets ", "one ", "boat ", "through ", "at ", "a ", "time."];

/** A small API with one endpoint for each kind of route in the default policy. */
export async function startDemoApi(): Promise<Server> {
  const server = createServer((request, response) => void respond(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
  let requestBytes = 0;
  request.on("data", ({ length }: Buffer) => {
    requestBytes += length;
  });
  const [path = "", query] = (request.url ?? "").split("?");
  const json = (body: object, headers: object = {}): void =>
    void response.writeHead(200, { "Content-Type": "application/json", ...headers }).end(`${JSON.stringify(body)}\n`);

  if (path === "/search") {
    const wanted = new URLSearchParams(query).get("q") ?? "";
    const results = WORDS.map((word) => word.trim()).filter((word) => word.includes(wanted));
    // A call that finds nothing costs nothing.
    return json({ success: true, results }, results.length === 0 ? { "Esclusa-Cost": "credits=0" } : {});
  }
  if (path === "/api/v1/common/upload-url") return json({ code: 200, data: { fileId: `file_${randomUUID()}` } });
  if (path === "/api/v1/jobs/createTask") return json({ code: 200, data: { taskId: `task_${randomUUID()}` } });
  if (path !== "/demo/chat")
    return json({ success: true, account: request.headers["esclusa-account"], method: request.method, path });

  response.writeHead(200, { "Content-Type": "text/event-stream" });
  for (const content of WORDS) {
    response.write(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);
    await sleep(200);
  }
  const prompt = Math.max(12, Math.ceil(requestBytes / 4));
  const usage = { prompt_tokens: prompt, completion_tokens: WORDS.length, total_tokens: prompt + WORDS.length };
  response.end(`data: ${JSON.stringify({ choices: [], usage })}\n\ndata: [DONE]\n\n`);
}
