import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { runInThisContext } from "node:vm";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { costsMoney } from "../../src/core/limits/definition.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { anchorsOf, blocksOf, linksOf, pages } from "./markdown.ts";

test.each(pages("**/*.md"))("each relative link in %s leads to a file, and to a heading if it names one", (page) => {
  const broken = linksOf(page).filter((link) => {
    if (/^[a-z]+:/.test(link)) return false;
    const [path, anchor] = link.split("#").map(decodeURIComponent);
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor && target.endsWith(".md") && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test("the README links to every page of the manual", () => {
  const linked = linksOf("README.md").map((link) => link.split("#")[0]);
  expect(pages("docs/**/*.md").filter((page) => !linked.includes(page))).toEqual([]);
});

/** The object that begins this code. */
function objectAt(code) {
  let depth = 0;
  for (const { 0: brace, index } of code.matchAll(/[{}]/g)) {
    depth += brace === "{" ? 1 : -1;
    if (depth === 0) return runInThisContext(`(${code.slice(0, index + 1)})`);
  }
}

/** On these pages, each TOML block is a policy by itself. */
const REFERENCE = ["policy", "billing", "models"].map((name) => `docs/${name}.md`);

/** Elsewhere, a whole policy in TOML or JSON has both limits and routes. Less than that is an excerpt. */
function policiesIn({ language, code }, page) {
  const isExcerpt = page === "docs/gateway.md" && /^\[(identity|limits)/.test(code);
  if (language === "toml" && (REFERENCE.includes(page) || isExcerpt)) return [parse(code)];
  if (language === "ts" || language === "js") {
    const starts = code.matchAll(/(?<=createLimiter\(|definePolicy\(|policy: )\{\s*\w+: /g);
    return [...starts].map(({ index }) => objectAt(code.slice(index)));
  }
  const isJson = language === "json" && code.includes('"routes"');
  const document = language === "toml" ? parse(code) : isJson ? JSON.parse(code) : {};
  return document.limits && Array.isArray(document.routes) ? [document] : [];
}

/** A policy for the direct API needs no routes. */
const compile = (document) => compilePolicy({ routes: [{ paths: ["/*"], limits: [] }], ...document });

const policiesOf = (page) => blocksOf(page).flatMap((block) => policiesIn(block, page));

test.each(pages("README.md", "docs/**/*.md"))("each whole policy in %s compiles", (page) => {
  for (const policy of policiesOf(page)) expect(() => compile(policy)).not.toThrow();
});

test("the README's policy is found, and some on each page of the reference", () => {
  expect(policiesOf("README.md")).toHaveLength(1);
  expect(REFERENCE.filter((page) => policiesOf(page).length === 0)).toEqual([]);
});

test.each(pages("policy.toml", "examples/*.toml", "README.md", "{docs,examples}/**/*.md"))(
  "in %s, a route that costs money names every balance and cap",
  (file) => {
    for (const document of file.endsWith(".toml") ? [parse(readFileSync(file, "utf8"))] : policiesOf(file)) {
      const { limits, routes } = compile(document);
      const caps = [...limits.values()].filter(({ definition }) => costsMoney(definition));
      for (const route of routes.filter(({ moneyUnits }) => moneyUnits.length > 0)) {
        const missing = caps.filter((cap) => !route.limits.includes(cap)).map(({ definition }) => definition.name);
        expect(missing, route.label).toEqual([]);
      }
    }
  },
);
