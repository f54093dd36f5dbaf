import * as fc from "fast-check";
import { expect, test } from "vitest";
import { DocumentScanner } from "../../src/http/metering/document-scanner.ts";
import { JsonScanner } from "../../src/http/metering/json-scanner.ts";
import { StringSizes } from "../../src/http/metering/string-sizes.ts";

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

function feed(scanner, text, size) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) scanner.feed(bytes.subarray(at, at + size));
  scanner.end();
}

const chunkSize = fc.integer({ min: 1, max: 40 });

test("each document of JSON lines or an array is read as JSON.parse reads it, in chunks of any size", async () => {
  const texts = fc.array(
    fc.dictionary(key, value, { maxKeys: 3 }).map((data) => JSON.stringify(data)),
    { maxLength: 4 },
  );
  const layout = fc.constantFrom(
    (all) => all.join("\n"),
    (all) => all.map((text) => `${text}\r\n`).join(""),
    (all) => all.map((text) => `{"a":"cut\nnot JSON\n${text}\n`).join(""),
    (all) => `[${all.join(",")}]`,
    (all) => ` [\n${all.join("\n,\r\n")}\n]\n`,
  );
  const property = fc.property(texts, layout, fc.constantFrom("", "\uFEFF"), chunkSize, (all, lay, mark, size) => {
    const json = new JsonScanner(POINTERS);
    const found = [];
    const scanner = new DocumentScanner(json, true, () => found.push(POINTERS.map((pointer) => json.get(pointer))));
    feed(scanner, mark + lay(all), size);
    expect(found).toEqual(all.map(parsed));
    expect(scanner.isSound).toBe(!lay(all).includes("\nnot JSON"));
  });
  await fc.assert(property, { seed: 20261231, numRuns: 3000 });
});

test("the sizes of strings are those that JSON.parse gives, in chunks of any size", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab "\\\nñ語😀'), maxLength: 6 });
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 5 },
      fc.oneof(text, text, fc.nat()),
      fc.array(tie("tree"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom("delta", "text", "z"), tie("tree")),
    ),
  }));
  const places = ["/delta", "delta/text", "text/text"];
  const stringsIn = (data, parent = "", name = "") => {
    if (typeof data === "string") return data && places.includes(`${parent}/${name}`) ? [data] : [];
    if (Array.isArray(data)) return data.flatMap((item) => stringsIn(item, parent, name));
    return Object.entries(data).flatMap(([inner, item]) => stringsIn(item, name, inner));
  };
  let seen = 0;
  const property = fc.property(fc.array(tree, { maxLength: 3 }), chunkSize, (documents, size) => {
    const sizes = new StringSizes();
    const sum = sizes.watch(places);
    const lines = documents.map((data) => JSON.stringify(data));
    feed(new DocumentScanner(new JsonScanner(["/delta/z"], sizes), false, () => {}), lines.join("\n"), size);
    const strings = lines.flatMap((line) => stringsIn(JSON.parse(line)));
    seen += strings.length;
    expect(sum).toEqual({ count: strings.length, bytes: Buffer.byteLength(strings.join("")) });
  });
  await fc.assert(property, { seed: 20261231, numRuns: 3000 });
  expect(seen).toBeGreaterThan(500);
});
