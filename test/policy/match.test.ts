import { TrieRouter } from "hono/router/trie-router";
import { expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { matchRoute } from "../../src/policy/match.ts";

const policyOf = (...paths) => compilePolicy({ routes: paths.map((path) => ({ paths: [path], limits: [] })) });

function matched(policy, path, method = "GET") {
  const match = matchRoute(policy, method, path);
  return match.outcome === "matched" ? match.candidates[0].route.patterns[0].text : match.outcome;
}

const policy = policyOf("/api/usage", "/models/a:run", "/files/:id", "/files/:id/raw", "/café", "/api/*");

test.each([
  "/api/usage",
  "/API/Usage",
  "/api/usage/",
  "//api///usage",
  "/api/./usage",
  "/api/%75sage",
  "/api/usage;x=1",
  "/api;v=2/usage",
  "/api/%2e/usage",
  "/%61pi/usage//",
])("%s is /api/usage", (path) => {
  expect(matched(policy, path)).toBe("/api/usage");
});

test.each([
  ["/models/a%3Arun", "/models/a:run"],
  ["/CAF%C3%89", "/café"],
  ["/api/a%2Fb", "/api/*"],
  ["/api/%zz%ff", "/api/*"],
  ["/api", "/api/*"],
  ["/files/;x", "ambiguous"],
  ["/files/./raw", "/files/:id"],
  ["/files/.", "ambiguous"],
  ["/..%2fbase/other", "ambiguous"],
  ["/api%2Fusage", "ambiguous"],
  ["/api/x%2f..%2fusage", "ambiguous"],
  ["/api/usage%5C", "ambiguous"],
  ["/files/a%2Fraw", "ambiguous"],
  ["/api/../other", "ambiguous"],
  ["/files/..;", "ambiguous"],
  ["/api/%2F../usage", "ambiguous"],
  ["/api/a%2F..%2Fb", "/api/*"],
  ["/other", "none"],
])("%s gives %s", (path, expected) => {
  expect(matched(policy, path)).toBe(expected);
});

test("captured values keep their case, and are decoded once", () => {
  expect(matchRoute(policy, "GET", "/FILES/Ab%20%2541/raw").candidates[0].params.get("id")).toBe("Ab %41");
});

test("a parameter cannot lead a path to an earlier route", () => {
  expect(matched(policyOf("/:file{.+\\.png}", "/paid"), "/paid;.png")).toBe("ambiguous");
});

test("GET includes HEAD", () => {
  const reads = compilePolicy({ routes: [{ paths: ["/a"], methods: ["get"], limits: [] }] });
  expect(["GET", "HEAD", "POST"].map((method) => matched(reads, "/a", method))).toEqual(["/a", "/a", "none"]);
});

test("patterns mean what they mean to Hono", () => {
  const patterns = [
    "/",
    "*",
    "/*",
    "/a/*",
    "/a/*/c",
    "/a*",
    "/a/:x",
    "/a/:x?",
    "/a/:x{[0-9]+}",
    "/a/:x{[0-9]{2}}/c",
    "/a/:x{.+\\.png}",
    "/a.b",
  ];
  const paths = [
    "/",
    "/a",
    "/ab",
    "/ab/c",
    "/a/b",
    "/a/12",
    "/a/b/c",
    "/a/12/c",
    "/a/123/c",
    "/a/b/c.png",
    "/a.b",
    "/axb",
  ];
  for (const pattern of patterns) {
    const hono = new TrieRouter();
    hono.add("GET", pattern, true);
    const ours = paths.filter((path) => matched(policyOf(pattern), path) === pattern);
    expect(ours, pattern).toEqual(paths.filter((path) => hono.match("GET", path)[0].length > 0));
  }
});
