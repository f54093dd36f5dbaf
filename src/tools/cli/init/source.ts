import { existsSync, readFileSync, statSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";

/** Where a project gets the package. A `spec` is what npm takes as a dependency's value, with no local path. */
export type Source = { kind: "folder" | "tarball"; path: string } | { kind: "spec"; spec: string };

/** An entry of the lockfile that npm keeps in `node_modules`. */
interface Installed {
  version: string;
  resolved?: string;
}

/** The source of the package in this folder: the folder itself if it is a clone, or else what npm installed it from. */
export function sourceOf(root: string): Source {
  const parts = root.split(sep);
  if (!parts.includes("node_modules")) return { kind: "folder", path: root };
  const project = parts.slice(0, parts.indexOf("node_modules")).join(sep) + sep;
  const lockfile = join(project, "node_modules/.package-lock.json");
  const installed: Installed | undefined = existsSync(lockfile)
    ? JSON.parse(readFileSync(lockfile, "utf8")).packages?.[pathFrom(project, root)]
    : undefined;
  // To guess at the registry could install a stranger's package of the same name.
  if (!installed)
    throw new Error("npm has no record of where this copy of Esclusa came from. Name its source with --source");
  const { version, resolved } = installed;
  const isFromRegistry = !resolved || (/^https?:/.test(resolved) && resolved.endsWith(`/-/esclusa-${version}.tgz`));
  return parseSource(isFromRegistry ? version : resolved, project);
}

/** Reads a source as npm writes it. A path is relative to `base`. */
export function parseSource(text: string, base: string): Source {
  if (text.trim() === "") throw new Error("--source must be a folder, a tarball, a git URL or a version");
  const path = resolve(base, text.replace(/^file:/, ""));
  if (existsSync(path)) return { kind: statSync(path).isDirectory() ? "folder" : "tarball", path };
  if (/^(file:|[./]|[^:]*\.tgz$)/.test(text))
    throw new Error(`There is no ${path} to install Esclusa from. Name its source with --source`);
  return { kind: "spec", spec: text };
}

/** A relative path as npm writes it on every system. */
export function pathFrom(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, "/");
}
