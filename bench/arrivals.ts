import { Agent, get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** Numbers between 0 and 1, the same on every run. */
function seeded(seed) {
  let state = 20_261_231 + 7919 * seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/**
 * Sends Poisson arrivals for `seconds`, each to any of `urls` with any of `keys`, without waiting for answers.
 * A latency runs from when the request was due, so that a sender that falls behind hides no delay.
 */
export async function arrivals({ urls, path, keys, perSecond, seconds, seed = 0 }) {
  // workerd closes a connection that has been idle for 5 s, which a new request could race with.
  const agent = new Agent({ keepAlive: true, timeout: 3000, maxFreeSockets: Infinity });
  const random = seeded(seed);
  const anyOf = (choices) => choices[Math.floor(random() * choices.length)];
  const gapMs = () => (-Math.log(random()) * 1000) / perSecond;
  const started = performance.now();
  const send = (at) =>
    new Promise((resolve) => {
      const end = (status) => resolve({ at, status, ms: performance.now() - started - at });
      const fail = (error) => end(error.code);
      const options = { agent, headers: { "X-API-Key": anyOf(keys) }, signal: AbortSignal.timeout(15_000) };
      get(anyOf(urls) + path, options, (response) => {
        response
          .on("end", () => end(response.statusCode))
          .on("error", fail)
          .resume();
      }).on("error", fail);
    });
  const answers = [];
  for (let at = 0; at < seconds * 1000; at += gapMs()) {
    while (started + at > performance.now()) await sleep(Math.max(1, started + at - performance.now()));
    answers.push(send(at));
  }
  const answered = await Promise.all(answers);
  agent.destroy();
  return answered;
}
