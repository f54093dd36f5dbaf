// Follows a page as its reader would: saves its files, runs its commands, and compares what they print.
import { appendFile, cp, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { expect } from "vitest";
import { inTurn, run, scratch, serve } from "../support/command.ts";
import { blocksOf } from "./markdown.ts";

/** A block that is a file names it on its first line. */
const FILE = /^(?:#|\/\/) (Add to )?([\w/.-]+\.\w+)\n/;
/** These need the registry or Cloudflare. test/package installs the package for real. */
const SKIPPED = /^(npm ci|npm install|npm run wrangler -- secret put)\b.*\n/gm;
/** An address that no test owns, or a command that would call Cloudflare. */
const ELSEWHERE = /https?:\/\/(?!127\.0\.0\.1:)|:(8787|3000)\b|(wrangler(?! dev\b)|run deploy)(?!\.toml|.*--dry-run)/;
const SERVERS = [
  { command: /npm start.*\n$/, args: [], ready: /Demo key|curl/ },
  { command: /npx wrangler dev.*\n$/, args: ["--ip", "127.0.0.1", "--inspector-port", "0"], ready: /Ready on/ },
];
const OFFLINE = {
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
  npm_config_offline: "true",
  npm_config_update_notifier: "false",
};

/** A reader in a clone of the repository, after `npm ci`. A project that is made beside it finds its packages installed. */
export async function inClone() {
  const cwd = join(await installed(), "esclusa");
  await mkdir(cwd);
  await cp("package.json", join(cwd, "package.json"));
  await symlink(resolve("src"), join(cwd, "src"));
  return readerIn(cwd);
}

/** A reader in a project that `esclusa init` has made. */
export async function inProject() {
  const cwd = join(await installed(), "my-gateway");
  expect((await inTurn(["init", cwd, "--source", "."])).code).toBe(0);
  return readerIn(cwd);
}

/** A reader in an app that has installed Hono, Wrangler and Esclusa's sources. It starts empty, or as an example. */
export async function inApp(example) {
  const cwd = await installed();
  await writeFile(join(cwd, "package.json"), '{ "type": "module" }');
  if (example) await cp(example, cwd, { recursive: true, filter: (path) => !/node_modules|\.wrangler/.test(path) });
  return readerIn(cwd);
}

/** A folder whose `node_modules` has Esclusa's sources and command, and the packages that the pages install. */
async function installed() {
  const [folder, library] = [await scratch(), await scratch()];
  const { exports } = JSON.parse(await readFile("package.json", "utf8"));
  const sources = JSON.stringify({ type: "module", exports }).replace(/dist\/([\w/]+)\.js"/g, 'src/$1.ts"');
  await writeFile(join(library, "package.json"), sources);
  await symlink(resolve("src"), join(library, "src"));
  await mkdir(join(folder, "node_modules/.bin"), { recursive: true });
  await symlink(library, join(folder, "node_modules/esclusa"));
  for (const name of ["hono", "openai", "wrangler", ".bin/node", ".bin/wrangler"])
    await symlink(resolve("node_modules", name), join(folder, "node_modules", name));
  const command = `#!/bin/sh\nexec node "${resolve("src/tools/cli/bin.ts")}" "$@"\n`;
  await writeFile(join(folder, "node_modules/.bin/esclusa"), command, { mode: 0o755 });
  return folder;
}

async function readerIn(cwd) {
  const home = await scratch();
  const terminal = join(home, "terminal.sh");
  await writeFile(terminal, "");
  const env = {
    ...OFFLINE,
    XDG_CONFIG_HOME: home,
    // npm would echo a command's `--origin`, which `serve` would take for the server's address.
    npm_config_loglevel: "silent",
    ADMIN_TOKEN: "",
    NO_COLOR: "1",
    FORCE_COLOR: undefined,
  };
  const replacements = new Map([["npm run deploy --", "npm run deploy -- --dry-run"]]);
  const replaced = (text) => [...replacements].reduce((each, [from, to]) => each.replaceAll(from, to), text);

  async function save(code) {
    const [, isAddition, name] = FILE.exec(code);
    await mkdir(dirname(join(cwd, name)), { recursive: true });
    await (isAddition ? appendFile : writeFile)(join(cwd, name), replaced(code));
  }

  /** The first terminal runs one server at a time, on a free port. */
  async function start(script, { args, ready }) {
    await reader.server?.kill();
    const command = ["bash", "-ec", `${script.trimEnd().replace(/npm start$/, "$& --")} "$@"`, "bash"];
    reader.server = await serve(args, { command, ready, cwd, env });
    reader.pointAt(reader.server.url);
    const demoKey = /esk_\S+/.exec(reader.server.lines.join("\n"));
    if (demoKey) replacements.set("esk_…", demoKey[0]);
  }

  /** The second terminal keeps its variables and functions from one block to the next. */
  async function type(script) {
    const lines = ["set -aeo pipefail", 'source "$0"', script, '{ export -p; declare -f; } > "$0"'];
    const result = await run("bash", ["-c", lines.join("\n"), terminal], { cwd, env });
    expect(result.code, `${script}\n${result.stdout}${result.stderr}`).toBe(0);
    return result;
  }

  const reader = {
    cwd,
    env,
    server: undefined,
    replace: (from, to) => void replacements.set(from, to),
    /** Sends the page's calls to port 8787 to this address. */
    pointAt(url) {
      for (const host of ["127.0.0.1", "localhost"]) replacements.set(`http://${host}:8787`, url);
      env.ESCLUSA_URL = url;
    },
    /** Only saves the files of these blocks. */
    async save(blocks) {
      for (const { code } of blocks) if (FILE.test(code)) await save(code);
    },
    /**
     * Does what these blocks say, and returns the last command's result. A `text` block is what the one before prints.
     */
    async do(blocks) {
      let last;
      for (const { language, code } of blocks) {
        if (language === "text") expect(plain(last.stdout)).toMatch(patternOf(replaced(code)));
        else if (language !== "sh") await reader.save([{ code }]);
        else {
          const script = replaced(code.replace(SKIPPED, ""));
          expect(script, "a command must stay on this machine").not.toMatch(ELSEWHERE);
          const server = SERVERS.find(({ command }) => command.test(script));
          last = await (server ? start(script, server) : type(script));
        }
      }
      return last;
    },
    /** Follows these sections of a page, or all of it. */
    follow: (page, ...headings) =>
      reader.do(headings.length > 0 ? headings.flatMap((heading) => blocksOf(page, heading)) : blocksOf(page)),
  };
  return reader;
}

const plain = (text) => text.replace(/\s+/g, " ").trim();

/** The output must be as printed, apart from its spacing. `…` stands for anything. */
const patternOf = (text) => new RegExp(`^${plain(text).split("…").map(RegExp.escape).join(".*")}$`);
