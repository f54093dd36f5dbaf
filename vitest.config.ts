import { defineConfig } from "vitest/config";

const project = (name: string, suffix: string, testTimeout: number) => ({
  test: {
    name,
    include: [`test/**/*.${suffix}.ts`],
    testTimeout,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 15_000 } },
  },
});

export default defineConfig({
  test: {
    globalSetup: "test/support/setup.ts",
    maxWorkers: 2,
    projects: [
      project("main", "test", 60_000),
      project("browser", "browser", 60_000),
      project("crash", "crash", 600_000),
      project("package", "package", 600_000),
    ],
  },
});
