// The example, with a clock that a test can set.
import example from "../../examples/stripe/src/index.ts";
import { withProbe } from "../support/probe.ts";

export { Overage } from "../../examples/stripe/src/index.ts";

export default withProbe({
  // The gateway runs in another workerd, so a URL on loopback stands for the service binding.
  fetch(request, env) {
    const GATEWAY = { fetch: (url, init) => fetch(env.GATEWAY_URL + new URL(url).pathname, init) };
    return example.fetch(request, { ...env, GATEWAY });
  },
});
