// All that the simulation uses of the product. Beyond these, it knows only commands and their results.

export { valueObject } from "../../src/core/protocol/commands.ts";
export { MemoryStore } from "../../src/core/store/memory-store.ts";
export { LimiterClient } from "../../src/edge/client.ts";
export { LimitedRequest } from "../../src/edge/limited-request.ts";
export { tryAdmission, waitForRoom } from "../../src/edge/waiting.ts";
export { gatewayExtras } from "../../src/objects/limiter/gateway-extras.ts";
export { LedgerRunner } from "../../src/objects/limiter/ledger-runner.ts";
export { PEER_BUDGET_MS } from "../../src/objects/limiter/runtime.ts";
export { compilePolicy } from "../../src/policy/compile.ts";
