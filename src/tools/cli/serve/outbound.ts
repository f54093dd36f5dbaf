import { library } from "./miniflare.ts";

const { CORE_PLUGIN } = library;
const getServices = CORE_PLUGIN.getServices;

/**
 * Connects each Worker's `fetch` straight to the network. Miniflare puts a Worker of its own in between, which
 * replaces `Accept-Encoding` and decodes responses, and it has no option to leave that Worker out.
 */
export function fetchDirectly(): void {
  CORE_PLUGIN.getServices = async (options) => {
    const result = await getServices.call(CORE_PLUGIN, options);
    const services = Array.isArray(result) ? result : (result?.services ?? []);
    const workers = new Map(
      services.map((service) => [service.name, "worker" in service ? service.worker : undefined]),
    );
    for (const worker of workers.values()) {
      const between = worker?.globalOutbound?.name;
      // Where that Worker would have sent the request: the network, unless `outboundService` names something else.
      if (worker && between?.startsWith("outbound:")) worker.globalOutbound = workers.get(between)?.globalOutbound;
    }
    return result;
  };
}
