export type { Cost } from "./limits/definition.ts";
export type { LimitStatus } from "./limits/status.ts";
export type { EsclusaContext } from "./middleware/context.ts";
export { type AccountIdentity, type EsclusaOptions, esclusa } from "./middleware/esclusa.ts";
export { Limiter } from "./objects/limiter.ts";
export { PolicyError, type Problem } from "./policy/problems.ts";
export { definePolicy, type PolicyDocument } from "./policy/schema.ts";
