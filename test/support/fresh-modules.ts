import { vi } from "vitest";

// Modules keep an isolate's state, such as its queues and throttles. No test file may inherit another's.
vi.resetModules();
