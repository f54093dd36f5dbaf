import { Backups } from "../objects/limiter/backups.ts";
import { type LimiterEnv, Limiter as PlainLimiter } from "../objects/limiter/limiter.ts";

/** The gateway's `Limiter`, which can also be backed up and restored. */
export class Limiter extends PlainLimiter {
  constructor(ctx: DurableObjectState, env: LimiterEnv) {
    super(ctx, env, (runtime) => new Backups(runtime));
  }
}
