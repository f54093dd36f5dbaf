export type { CallOptions } from "./limiter/call.ts";
export type { AccountIdentity } from "./limiter/caller.ts";
export {
  type Admission,
  createLimiter,
  type DirectLimiter,
  type Job,
  type LimiterOptions,
  type LimitResult,
  type Reservation,
} from "./limiter/create-limiter.ts";
export type { Reason, Refusal } from "./limiter/refusal.ts";
export type { Cost } from "./limits/definition.ts";
export type { LimitStatus } from "./limits/status.ts";
export type { EsclusaContext } from "./middleware/context.ts";
export { type EsclusaOptions, esclusa } from "./middleware/esclusa.ts";
export type { HttpRefusal } from "./middleware/pipeline.ts";
export { Limiter } from "./objects/limiter.ts";
export { PolicyError, type Problem } from "./policy/problems.ts";
export { type DirectPolicy, definePolicy, type PolicyDocument } from "./policy/schema.ts";
