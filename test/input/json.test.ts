import * as fc from "fast-check";
import { expect, test } from "vitest";
import { JsonScanner } from "../../src/meter/json-scanner.ts";

const POINTERS = ["", "/a", "/a/0", "/a/1/ñ", "/0", "/a/a", "/b~1c"];
const key = fc.constantFrom("a", "a", "0", "1", "ñ", "b/c", "z");
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.jsonValue({ maxDepth: 0, stringUnit: "grapheme" }),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(key, tie("value"), { maxKeys: 3 }),
  ),
}));

function scan(text, size, pointers = POINTERS) {
  const bytes = Buffer.from(text);
  const scanner = new JsonScanner(pointers);
  for (let at = 0; at < bytes.length; at += size) scanner.feed(bytes.subarray(at, at + size));
  return scanner;
}

function parsed(text) {
  try {
    const data = JSON.parse(text);
    const step = (found, name) => (typeof found === "object" ? found?.[name.replace("~1", "/")] : undefined);
    const values = POINTERS.map((pointer) => pointer.split("/").slice(1).reduce(step, data));
    return values.map((found) => (typeof found === "object" && found !== null ? {} : found));
  } catch {
    return "invalid";
  }
}

test("the scanner agrees with JSON.parse on whole and damaged text, in chunks of any size", async () => {
  const damage = fc.constantFrom("", "", "", ...'{}[]",:\\-+.e01 \n\u0001tx', "\\u0061", '"a":1,', "1e5", "true");
  const seen = { valid: 0, invalid: 0 };
  const property = fc.property(
    value,
    fc.nat(),
    fc.nat(1),
    damage,
    fc.integer({ min: 1, max: 20 }),
    (data, at, cut, junk, size) => {
      const characters = [...JSON.stringify(data, null, at % 2)];
      const text = characters.toSpliced(at % characters.length, junk ? cut : 0, junk).join("");
      const scanner = scan(text, size);
      const valid = scanner.end();
      seen[valid ? "valid" : "invalid"]++;
      expect(valid ? POINTERS.map((pointer) => scanner.get(pointer)) : "invalid", text).toEqual(parsed(text));
    },
  );
  await fc.assert(property, { seed: 20261231, numRuns: 20_000 });
  expect(Math.min(seen.valid, seen.invalid)).toBeGreaterThan(5000);
});

test.each([
  ['{"a":{"n":1},"b":{"n":1,"n":2}}', undefined],
  ['{"a":{"n":1,"n":2}}', "n"],
  ['{"a":{"N":1}}', "n"],
  ['{"a":{"n":1,"\\u006e":2}}', "n"],
  ['{"a":{"n":1},"a":{}}', "a"],
  ['\uFEFF{"A":1,"a":{"n":1}}', "a"],
])("in %s, the key with a rival is %s", (text, rivalled) => {
  const scanner = scan(text, 3, ["/a/n"]);
  expect({ valid: scanner.end(), rivalled: scanner.rivalledKey("/a/n") }).toEqual({ valid: true, rivalled });
});

test("a wanted number that is too long to keep is not read as another", () => {
  expect(scan(`{"a":1${"0".repeat(5000)}e-5000}`, 100).end()).toBe(false);
});
