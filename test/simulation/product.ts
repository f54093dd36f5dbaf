// All that the simulation uses of the product. Beyond these, it knows only commands and their results.

export { MemoryStore } from "../../src/ledger/memory-store.ts";
export { LimiterClient } from "../../src/limiter/client.ts";
export { LimitedRequest } from "../../src/limiter/limited-request.ts";
export { LedgerRunner } from "../../src/objects/ledger-runner.ts";
export { PEER_BUDGET_MS } from "../../src/objects/runtime.ts";
export { compilePolicy } from "../../src/policy/compile.ts";
