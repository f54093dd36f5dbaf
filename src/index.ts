export type { Cost } from "./core/limits/definition.ts";
export type { LimitStatus } from "./core/limits/status.ts";
export type { CallOptions } from "./direct/call.ts";
export {
  type Admission,
  createLimiter,
  type DirectLimiter,
  type Job,
  type LimiterOptions,
  type LimitResult,
  type Reservation,
} from "./direct/create-limiter.ts";
export type { AccountIdentity } from "./edge/arguments.ts";
export type { CallNumbers } from "./edge/own-numbers.ts";
export type { Reason, Refusal } from "./edge/refusal.ts";
export type { EsclusaContext } from "./http/middleware/context.ts";
export { type EsclusaOptions, esclusa } from "./http/middleware/esclusa.ts";
export type { HttpRefusal } from "./http/middleware/pipeline.ts";
export type { RateLimitOptions } from "./http/middleware/short-form.ts";
export { Limiter } from "./objects/limiter/limiter.ts";
export { PolicyError, type Problem } from "./policy/problems.ts";
export { type DirectPolicy, definePolicy, type PolicyDocument } from "./policy/schema.ts";
