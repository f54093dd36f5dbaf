import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { sourceOf } from "../../src/tools/cli/init/source.ts";
import { inTurn, scratch } from "../support/command.ts";

const init = (...args) => inTurn(["init", ...args]);
const refused = (cause) => ({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
const tomlOf = async (...path) => parse(await readFile(join(...path), "utf8"));

test("a project has the repository's configuration under its own name, and staging with the same bindings", async () => {
  const folder = join(await scratch(), "new/my-gateway");
  expect(await init(folder)).toMatchObject({ code: 0, stdout: expect.stringContaining(`cd ${folder}\n`) });
  const { env, ...production } = await tomlOf(folder, "wrangler.toml");
  expect(production).toEqual({ ...(await tomlOf("wrangler.toml")), name: "my-gateway", main: "src/index.ts" });
  const { durable_objects, kv_namespaces } = production;
  expect(env).toEqual({ staging: { workers_dev: true, routes: [], durable_objects, kv_namespaces } });
  expect((await inTurn(["check", join(folder, "policy.toml")])).code).toBe(0);
});

test("--name and --source replace the folder's name and this copy's source", async () => {
  const folder = join(await scratch(), "My Gateway");
  await mkdir(folder);
  const source = "git+https://example.com/esclusa.git#ca70b36";
  expect((await init(folder, "--name", "esclusa", "--source", source)).stdout).toContain(`cd '${folder}'`);
  expect((await tomlOf(folder, "wrangler.toml")).name).toBe("esclusa");
  expect(JSON.parse(await readFile(join(folder, "package.json"), "utf8")).dependencies).toEqual({ esclusa: source });
});

test("a folder that is not empty, a file, a bad name and a missing source are refused, and nothing is written", async () => {
  const folder = await scratch();
  await writeFile(join(folder, ".notes"), "mine");
  expect(await init(folder)).toEqual(refused("is not empty: it has .notes"));
  for (const path of [".notes", ".notes/inner"]) expect(await init(join(folder, path))).toEqual(refused("is a file"));
  for (const name of ["My API", "-api", "api-", 'a"b', "a".repeat(56)])
    expect(await init(join(folder, name))).toEqual(refused("cannot be a Worker's name"));
  expect(await init("")).toEqual(refused("Name the folder"));
  expect(await init(join(folder, "api"), "--source", "gone.tgz")).toEqual(refused("gone.tgz to install Esclusa from"));
  expect(await readdir(folder)).toEqual([".notes"]);
  expect(await readFile(join(folder, ".notes"), "utf8")).toBe("mine");
});

test.each([
  [undefined, "1.2.3"],
  ["https://registry.example.com/esclusa/-/esclusa-1.2.3.tgz", "1.2.3"],
  ["https://example.com/releases/esclusa-1.2.3.tgz", "https://example.com/releases/esclusa-1.2.3.tgz"],
  ["git+ssh://git@example.com/a/esclusa.git#ca70b36", "git+ssh://git@example.com/a/esclusa.git#ca70b36"],
])(
  "a copy that npm resolved as %s gives the dependency %s, and one with no record gives none",
  async (resolved, spec) => {
    const modules = join(await scratch(), "node_modules");
    await mkdir(modules);
    expect(() => sourceOf(join(modules, "esclusa"))).toThrow("--source");
    const packages = { "node_modules/esclusa": { version: "1.2.3", resolved } };
    await writeFile(join(modules, ".package-lock.json"), JSON.stringify({ packages }));
    expect(sourceOf(join(modules, "esclusa"))).toEqual({ kind: "spec", spec });
  },
);
