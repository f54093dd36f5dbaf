// Runs in workerd. Every request to this Worker goes on to the gateway through the same client.
import { createFetch } from "../../src/client/client.ts";

const api = createFetch();

export default {
  async fetch(request, { GATEWAY }) {
    const { pathname, searchParams } = new URL(request.url);
    const { method, headers, body } = request;
    const signal = searchParams.has("impatient") ? AbortSignal.timeout(100) : undefined;
    const init = searchParams.has("whole")
      ? request
      : { method, headers, signal, body: searchParams.has("blob") ? await request.blob() : body };
    const call = api(new URL(pathname, GATEWAY), init);
    // The call is left in the queue, and this request's timers end with it.
    if (searchParams.has("abandon")) return new Response(null, { status: 202 });
    return call.catch(({ name, credits }) => Response.json({ name, credits }));
  },
};
