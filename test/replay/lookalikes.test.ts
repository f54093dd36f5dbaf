import { expect, test } from "vitest";
import { csvOf, replayed, T } from "./logs.ts";

const logOf = (accounts) => csvOf(accounts.map((account) => ({ time: new Date(T).toISOString(), account })));

test("accounts that differ only by a no-break space or Unicode form are warned of, each at its first line", async () => {
  const accounts = ["Acme Corp", "Acme\u00a0Corp", "Mar\u00eda", "Mari\u0301a", "Acme\u00a0Corp", "Acme Corp"];
  expect(await replayed(logOf(accounts))).toMatchObject({
    accounts: 4,
    doubtful_lines: [{ message: expect.stringContaining("counted apart"), count: 2, lines: [3, 5] }],
  });
});

test("accounts that can be told apart get no warning", async () => {
  expect(await replayed(logOf(["Maria", "Mar\u00eda", "maria", "Maria"]))).toMatchObject({ doubtful_lines: [] });
});
