import { once } from "node:events";
import { createServer } from "node:http";

const WORKERS = 20;
const QUEUE = 400;
export const QUICK_MS = 100;
/** How many times as long as a quick call the path `/report` takes. */
export const REPORT_COST = 10;
export const STREAM_EVENTS = 60;

/**
 * An HTTP origin with workers and a queue, which serves 200 quick calls a second. `slowdown` multiplies the time of a
 * call, and `isDown` breaks every new one. `/fail`, `/hang` and `/stream` take no worker.
 */
export async function startOrigin() {
  const queue = [];
  let busy = 0;
  const work = () => {
    while (busy < WORKERS && queue.length > 0) {
      const { response, call } = queue.shift();
      busy++;
      setTimeout(
        () => {
          busy--;
          call.isServed = true;
          response.end("ok");
          work();
        },
        QUICK_MS * call.cost * origin.slowdown,
      );
    }
  };
  const server = createServer(({ url, headers, socket }, response) => {
    if (url === "/stream") return stream(response);
    const call = {
      at: performance.now(),
      account: headers["esclusa-account"],
      cost: url === "/report" ? REPORT_COST : 1,
    };
    origin.calls.push(call);
    if (origin.isDown) return socket.destroy();
    if (url === "/hang") return;
    if (url === "/fail" || queue.length >= QUEUE) return response.writeHead(503).end();
    queue.push({ response, call });
    work();
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1", 4096), "listening");
  const origin = {
    url: `http://127.0.0.1:${server.address().port}`,
    calls: [],
    slowdown: 1,
    isDown: false,
    [Symbol.dispose]() {
      queue.length = 0;
      server.closeAllConnections();
      server.close();
    },
  };
  return origin;
}

/** An event a second, for a minute. */
function stream(response) {
  let left = STREAM_EVENTS;
  response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
  const timer = setInterval(() => (left-- > 0 ? response.write("data: x\n\n") : response.end()), 1000);
  response.on("close", () => clearInterval(timer));
}
