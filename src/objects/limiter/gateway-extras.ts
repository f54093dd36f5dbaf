import { GATEWAY_HANDLERS } from "../../core/ledger/handlers.ts";
import { Backups } from "./backups.ts";
import type { Runtime } from "./runtime.ts";

/** What only a gateway's `Limiter` has. It is passed in, so that it stays out of an app's bundle. */
export interface GatewayExtras {
  handlers: typeof GATEWAY_HANDLERS;
  backups: Backups;
}

export function gatewayExtras(runtime: Runtime): GatewayExtras {
  return { handlers: GATEWAY_HANDLERS, backups: new Backups(runtime) };
}
