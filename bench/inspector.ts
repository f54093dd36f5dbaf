import { once } from "node:events";
import { WebSocket } from "ws";
import { WORKER_NAME } from "../src/tools/cli/runtime.ts";

/** The DevTools protocol of a Worker that was started with an inspector. */
export async function inspect({ miniflare }) {
  const socket = new WebSocket(new URL(`/core:user:${WORKER_NAME}`, await miniflare.getInspectorURL()));
  await once(socket, "open");
  const waiting = new Map();
  socket.on("message", (text) => {
    const { id, result, error } = JSON.parse(text);
    if (error) waiting.get(id)?.reject(new Error(error.message));
    else waiting.get(id)?.resolve(result);
  });
  return {
    ask(method, params) {
      const id = waiting.size + 1;
      waiting.set(id, Promise.withResolvers());
      socket.send(JSON.stringify({ id, method, params }));
      return waiting.get(id).promise;
    },
    [Symbol.dispose]: () => socket.terminate(),
  };
}
