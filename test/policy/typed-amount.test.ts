import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_AMOUNT } from "../../src/core/limits/rule.ts";
import { exactText, readAmount } from "../../src/policy/typed-amount.ts";

const currency = { code: "USD", decimals: 2 };
const [count, bytes, money] = ["credits", "bytes", "money"].map((unit) => ({ unit, currency, mayBeUnlimited: true }));

test.each([
  ["Unlimited", count, "unlimited"],
  ["1,000", count, 1000],
  ["20\u202f000 credits", count, 20_000],
  ["2 GiB", bytes, 2 ** 31],
  ["1,023.5 mib", bytes, 1023.5 * 2 ** 20],
  ["1.3 KiB", bytes, 1331],
  ["1,250.50 USD", money, 125_050],
  ["0.29", money, 29],
  ["12", money, 1200],
  ["12", { unit: "money" }, 12],
  ["-0.5", { ...money, mayBeNegative: true }, -50],
])("%s is read", (text, measure, amount) => expect(readAmount(text, measure)).toEqual({ amount }));

test.each([
  ["1,5", money, "ambiguous: in “1,5”"],
  ["0,500", money, "ambiguous"],
  ["1.250,50", money, "ambiguous"],
  ["1.500", money, "at most 2 decimals"],
  ["1.000", count, "must be a whole number"],
  ["1.5", bytes, "must be a size"],
  ["1GiB", money, "must be an amount such as 12.50 USD"],
  ["5 EUR", money, "must be an amount"],
  ["1e3", count, "must be a whole number"],
  ["Unlimited", { unit: "credits" }, "must be a whole number, not"],
  ["10000000000000", money, "too large: the most is 9,999,999,999,999.99 USD"],
])("%s is refused", (text, measure, cause) =>
  expect(readAmount(text, measure)).toEqual({ problem: expect.stringContaining(cause) }),
);

test("every amount is read back exactly as it was printed", () => {
  const amounts = fc.oneof(
    fc.integer({ min: 0, max: MAX_AMOUNT }),
    fc.nat(900_000).map((each) => each * 2 ** 20),
  );
  fc.assert(
    fc.property(amounts, fc.constantFrom("credits", "bytes", "money"), fc.nat(12), (amount, unit, decimals) => {
      const measure = { unit, currency: { code: "USD", decimals } };
      expect(readAmount(exactText(amount, measure), measure)).toEqual({ amount });
    }),
    { seed: 16, numRuns: 500 },
  );
});
