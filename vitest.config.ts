import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These spend their time waiting for real clients' timers, so they start first and other files fill the waits. */
const WAITING = /test\/(client|gateway\/serve)/;

class WaitingFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((a, b) => WAITING.test(b.moduleId) - WAITING.test(a.moduleId));
  }
}

const project = (name: string, suffix: string, testTimeout: number) => ({
  test: {
    name,
    include: [`test/**/*.${suffix}.ts`],
    // A worker runs many files, so that it loads Vitest and Miniflare only once.
    isolate: false,
    // Packing, and installing from the clone, each build `dist` anew, so two files cannot run at once.
    ...(name === "package" && { fileParallelism: false }),
    // The crash tests need a real disk.
    ...(name === "main" && { globalSetup: "test/support/memory-folder.ts" }),
    setupFiles: "test/support/fresh-modules.ts",
    testTimeout,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 15_000 } },
  },
});

export default defineConfig({
  test: {
    globalSetup: "test/support/setup.ts",
    // Twice the cores that the tests need, since a worker often waits for a timer.
    maxWorkers: 4,
    sequence: { sequencer: WaitingFirst },
    projects: [
      project("main", "test", 60_000),
      project("browser", "browser", 60_000),
      project("prometheus", "prometheus", 60_000),
      project("crash", "crash", 600_000),
      project("package", "package", 600_000),
    ],
  },
});
