// The gateway, noting the location hint with which each object is first called. Local workerd ignores hints.
import gateway, { Limiter as RealLimiter } from "../../src/gateway/worker.ts";

export { Directory, Traffic } from "../../src/gateway/worker.ts";

const hints = {};

const noting = (namespace) => ({
  idFromName: (name) => namespace.idFromName(name),
  getByName(name, options) {
    if (!(name in hints)) hints[name] = options?.locationHint ?? null;
    return namespace.getByName(name, options);
  },
});

export class Limiter extends RealLimiter {
  constructor(ctx, env) {
    super(ctx, { LIMITER: noting(env.LIMITER) });
  }
}

export default {
  fetch: (request, env, ctx) =>
    request.url.endsWith("/__hints")
      ? Response.json(hints)
      : gateway.fetch(request, { ...env, LIMITER: noting(env.LIMITER), DIRECTORY: noting(env.DIRECTORY) }, ctx),
};
