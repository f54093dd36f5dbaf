// Runs one test's gateway after another in a single workerd, which takes far longer to start than a gateway does.
// Each gateway runs a new copy of the Worker's modules on empty storage, so it inherits nothing from the last.
import * as workers from "cloudflare:workers";
import unsafe from "workerd:unsafe";
import run from "./guest.js";
import file from "./policy.toml";

const BINDINGS = ["LIMITER", "DIRECTORY", "TRAFFIC", "CACHE"];
const realNow = Date.now;

/** What an ended gateway still has in flight must not reach the next one's storage or log. */
function untilEnded(target, life, ended) {
  const call = (name, args) => (life.signal.aborted ? ended() : target[name](...args));
  return new Proxy(target, {
    get: (_, name) => (typeof target[name] === "function" ? (...args) => call(name, args) : target[name]),
  });
}

function start(policy, variables) {
  const life = new AbortController();
  const refuse = () => life.signal.throwIfAborted();
  const bindings = BINDINGS.map((name) => [name, untilEnded(workers.env[name], life, refuse)]);
  const imports = { "cloudflare:workers": workers, "./policy.toml": policy };
  const module = {};
  run(
    module,
    (name) => imports[name],
    untilEnded(console, life, () => {}),
  );
  return { ...module.exports, life, env: { ...variables, ...Object.fromEntries(bindings) } };
}

async function end({ CACHE }) {
  guest.life.abort();
  Date.now = realNow;
  await unsafe.deleteAllDurableObjects();
  let page;
  do {
    page = await CACHE.list();
    await Promise.all(page.keys.map(({ name }) => CACHE.delete(name)));
  } while (!page.list_complete);
}

let guest = start(file, workers.env);

const hosted = (name) =>
  class extends workers.DurableObject {
    // biome-ignore lint/correctness/noUnreachableSuper: the object is the present gateway's own.
    constructor(ctx) {
      // biome-ignore lint/correctness/noConstructorReturn: as above.
      return new guest[name](ctx, guest.env);
    }
  };
export const [Limiter, Directory, Traffic] = ["Limiter", "Directory", "Traffic"].map(hosted);

export default {
  async fetch(request, env, ctx) {
    if (request.url.endsWith("/__end")) await end(env);
    else if (request.url.endsWith("/__start")) guest = start(...(await request.json()));
    else return guest.default.fetch(request, guest.env, ctx);
    return new Response();
  },
};
