import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { webhookFault } from "../../../events/webhook.ts";
import { matchRoute } from "../../../policy/match.ts";
import type { Policy } from "../../../policy/policy.ts";
import { callOut } from "../../../runtime/outbound.ts";
import { loadPolicy } from "../policy/file.ts";
import { onNpmEnd, onStopSignals } from "../signals.ts";
import { startDemoApi } from "./demo-api.ts";
import { lockState } from "./state-lock.ts";

const DEMO_FUNDS = 10_000;
const HELP = `
ADMIN_TOKEN, SETTLE_TOKEN, ORIGIN_SECRET, WEBHOOK_URL and WEBHOOK_SECRET come from the environment.
With no ADMIN_TOKEN, one is made and printed.
A route with origin = "name" goes to the URL in ORIGIN_NAME, with ORIGIN_NAME_CREDENTIAL if that is set.
Origins get none of the headers that Cloudflare adds, such as CF-Connecting-IP.
The demo API answers any path, and has an endpoint for each route of the built-in policy.

On SIGTERM or Ctrl-C, new requests get 503, and it exits with 0 once those in flight are settled.
After --drain, or a second signal, it cuts them off and exits with 1. Under systemd, set KillMode=mixed.
If workerd dies, it is started again. One gateway can use a --state folder at a time.`;

interface Options {
  policy?: string;
  origin?: string;
  port: number;
  state: string;
  drain: number;
  json?: boolean;
}

export const serve: Command = new Command("serve")
  .description("run the gateway on this machine, in front of an API or of a demo")
  .option("--policy <file>", "a TOML or JSON policy (default: ./policy.toml, or else the built-in one)")
  .option("--origin <url>", "the API to protect (default: a demo API, with a demo key)", parseOrigin)
  .option("--port <number>", "the port on 127.0.0.1; 0 takes a free one", parsePort, 8787)
  .option("--state <directory>", "where keys and usage are kept", ".esclusa")
  .option("--drain <seconds>", "how long requests in flight may take once it is told to stop", parseDrain, 30)
  .option("--json", "print the address and credentials as one line of JSON")
  .addHelpText("after", HELP)
  .action(run);

async function run(options: Options): Promise<void> {
  // Until the gateway listens, there is nothing to drain.
  let stop: (cause: string) => void = () => process.exit(1);
  onNpmEnd(() => stop("npm ended"));
  const builtIn = resolve(import.meta.dirname, "../../../../policy.toml");
  const policy = await loadPolicy(options.policy ?? (existsSync("policy.toml") ? "policy.toml" : builtIn));
  const { ADMIN_TOKEN, SETTLE_TOKEN, WEBHOOK_URL, WEBHOOK_SECRET } = process.env;
  const fault = webhookFault({ WEBHOOK_URL, WEBHOOK_SECRET });
  if (fault) throw new Error(fault);
  // Loaded here, since Miniflare would slow the start of every other command.
  const { gatewayWorker } = await import("../runtime.ts");
  const { Supervisor } = await import("./supervisor.ts");
  const stateDirectory = resolve(options.state);
  lockState(stateDirectory);
  const demo = options.origin === undefined ? (await startDemoApi()).unref() : undefined;
  const origin = options.origin ?? `http://127.0.0.1:${(demo?.address() as AddressInfo | undefined)?.port}`;
  const madeToken = ADMIN_TOKEN ? undefined : randomBytes(24).toString("hex");
  const adminToken = madeToken ?? (ADMIN_TOKEN as string);

  // These are `ORIGIN_SECRET`, and the address and credential of each named origin. A pushed policy may name any.
  const origins = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("ORIGIN_")));
  const variables = { ...origins, ORIGIN: origin, ADMIN_TOKEN: adminToken, SETTLE_TOKEN, WEBHOOK_URL, WEBHOOK_SECRET };
  const worker = await gatewayWorker({ policy: policy.document, variables, port: options.port });
  const supervisor = new Supervisor();
  const url = await supervisor.start(worker, stateDirectory).catch((error: Error) => {
    throw /already in use/i.test(error.message)
      ? new Error(`Port ${options.port} is in use. Choose another with --port`)
      : error;
  });
  stop = (cause) => void supervisor.drain(cause, options.drain);
  onStopSignals(stop, (signal) => supervisor.cutOff(`a second signal, ${signal}`));
  const key = demo && (await makeDemoKey(url, adminToken));

  if (options.json) return console.log(JSON.stringify({ url, origin, admin_token: madeToken, key }));
  const behind = policy.routes.every((route) => route.origin) ? "its named origins" : demo ? "a demo API" : origin;
  console.log(`Esclusa is listening on ${url}, in front of ${behind}`);
  console.log(`Console:     ${url}/_esclusa/console`);
  if (madeToken) console.log(`Admin token: ${madeToken}`);
  if (key) console.log(`Demo key:    ${key}\n${demoCall(policy, url, key)}`);
  else
    console.log(
      `\nMake a key with:\n\n  curl -X POST -H "Authorization: Bearer ${madeToken ?? "$ADMIN_TOKEN"}" ${url}/_esclusa/accounts/acme/keys\n`,
    );
}

async function makeDemoKey(url: string, token: string): Promise<string> {
  const post = (path: string, body: object): Promise<Response> =>
    callOut(`${url}/_esclusa/accounts/demo/${path}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
  const made = await post("keys", {});
  if (!made.ok) throw new Error(`The demo key could not be made: ${await made.text()}`);
  // The gateway refuses this deposit if the policy has no balance, and then the demo needs no funds.
  await post("deposits", { id: "demo", amount: DEMO_FUNDS });
  return ((await made.json()) as { key: string }).key;
}

/** A call that the demo API can answer with no body, if the policy has a route for one. */
function demoCall(policy: Policy, url: string, key: string): string {
  const { identity } = policy;
  const routes = policy.routes.filter(({ origin, usage }) => !origin && !usage);
  if (routes.length === 0) return "";
  const plain = routes.find(({ fixedCost, when }) => fixedCost && !when) ?? routes[0];
  const hello = matchRoute(policy, "GET", "/hello").outcome === "matched";
  const method = hello ? "GET" : (plain?.methods?.[0] ?? "GET");
  const path = hello ? "/hello" : plain?.patterns[0]?.text.replace(/:[^/]+|\*/g, "1");
  const [header] = identity.headers;
  const credential =
    header === "authorization"
      ? `Authorization: Bearer ${key}`
      : `${header === "x-api-key" ? "X-API-Key" : header}: ${key}`;
  const rest = header ? `-H "${credential}" ${url}${path}` : `"${url}${path}?${identity.query}=${key}"`;
  return `\n  curl ${method === "GET" ? "" : `-X ${method} `}${rest}\n`;
}

function parseOrigin(text: string): string {
  if (!/^https?:$/.test(URL.parse(text)?.protocol ?? ""))
    throw new InvalidArgumentError("Give a URL such as http://127.0.0.1:3000.");
  return text;
}

function parseDrain(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) < 1 || Number(text) > 3600)
    throw new InvalidArgumentError("Give a number of seconds from 1 to 3600.");
  return Number(text);
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("Give a number from 0 to 65535.");
  return Number(text);
}
