import { globSync, readFileSync } from "node:fs";

const FENCE = /^( *)```(\w*).*\n([\s\S]*?)^ *```$/gm;

export const pages = (...patterns) =>
  globSync(patterns, { exclude: (path) => /(^|\/)(node_modules|dist)$/.test(path) }).sort();

/** A page's fenced blocks, or those under one of its `##` headings. */
export function blocksOf(page, heading) {
  const whole = readFileSync(page, "utf8");
  const text = heading ? whole.split(/^## /m).find((section) => section.startsWith(`${heading}\n`)) : whole;
  if (!text) throw new Error(`${page} has no heading "${heading}"`);
  return [...text.matchAll(FENCE)].map(([, indent, language, code]) => ({
    language,
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
}

const proseOf = (page) => readFileSync(page, "utf8").replace(FENCE, "");

/** The targets of a page's links and images. */
export function linksOf(page) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm)].map(([, inline, named]) => inline ?? named);
}

/** The anchors that GitHub gives a page's headings. */
export function anchorsOf(page) {
  const anchors = [];
  for (const [, heading] of proseOf(page).matchAll(/^#+ (.*)$/gm)) {
    const slug = heading
      .replace(/\]\([^)]*\)/g, "")
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");
    let anchor = slug;
    for (let repeat = 1; anchors.includes(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.push(anchor);
  }
  return anchors;
}
