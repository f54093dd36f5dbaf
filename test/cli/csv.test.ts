import { expect, test } from "vitest";
import { csvOf } from "../../src/admin/reports/csv.ts";

test("a file has a byte order mark and CRLF, and numbers and missing cells are plain", () => {
  expect(
    csvOf([
      ["account", "money"],
      ["José 東京", -5, 0, null, undefined],
    ]),
  ).toBe("\uFEFFaccount,money\r\nJosé 東京,-5,0,,\r\n");
});

test.each([
  ["a-b@c=d", "a-b@c=d"],
  ["'tis", "'tis"],
  ['a,"b"\nc', '"a,""b""\nc"'],
  ["=1+1", "'=1+1"],
  ["+1", "'+1"],
  ["-1", "'-1"],
  ["@SUM(A1)", "'@SUM(A1)"],
  ["＝1+1", "'＝1+1"],
  [" =1+1", "' =1+1"],
  ["\t=1+1", `"'\t'=1+1"`],
  ["'=1+1", "''=1+1"],
  ["a;=1+1;", `"a;'=1+1;"`],
  ['a;"=1+1', `"a;'""=1+1"`],
  ["a\n=1+1", `"a\n'=1+1"`],
])("the text %j is written as %j", (text, written) => {
  expect(csvOf([[text]])).toBe(`\uFEFF${written}\r\n`);
});
