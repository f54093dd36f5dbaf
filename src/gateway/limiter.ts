import { gatewayExtras } from "../objects/limiter/gateway-extras.ts";
import { type LimiterEnv, Limiter as PlainLimiter } from "../objects/limiter/limiter.ts";

/** The gateway's `Limiter`, which also takes the commands that only a gateway sends. */
export class Limiter extends PlainLimiter {
  constructor(ctx: DurableObjectState, env: LimiterEnv) {
    super(ctx, env, gatewayExtras);
  }
}
