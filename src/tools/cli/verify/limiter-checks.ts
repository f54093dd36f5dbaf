import type { Account } from "../../../admin/api/views.ts";
import {
  ALARM_AFTER_MS,
  EXACT_LIMIT,
  LIMITS,
  MONEY,
  type Opened,
  RETRY_WINDOW_S,
} from "../../../admin/verify/contract.ts";
import { type Finding, failed, passed } from "./check.ts";
import type { Answer, Run } from "./run.ts";

const LATENCY_CALLS = 9;
const PARALLEL_CALLS = 50;
const ALARM_POLL_MS = 500;
const REPORT =
  "Finish any gradual deploy, and take out any cache or proxy in front of the gateway. If it still fails, report this as a bug";

const countOf = (answers: Answer[], wanted: number): number => answers.filter(({ status }) => status === wanted).length;

async function meterOf(run: Run, limit: string): Promise<{ used?: number; held?: number }> {
  return (await run.ask<Account>("GET", "/account")).limits[limit] ?? {};
}

export async function latency(run: Run, { limiter_timeout_ms: timeoutMs }: Opened): Promise<Finding> {
  const times: number[] = [];
  // The first call also looks the key up, and is left out.
  for (let call = 0; call <= LATENCY_CALLS; call++) {
    const { status, ms } = await run.call("latency");
    if (status !== 200) return failed(`A call with a new key got ${status}, within its limit. ${REPORT}`);
    if (call > 0) times.push(ms);
  }
  const [p50, max] = [times.sort((a, b) => a - b)[(LATENCY_CALLS - 1) / 2] as number, Math.max(...times)];
  const seen = `A decision took ${p50} ms at the median, and ${max} ms at most`;
  const advice = `The policy's limiter_timeout is ${timeoutMs} ms: raise it, or set region to where your callers are`;
  return { ...(p50 < timeoutMs ? passed(seen) : failed(`${seen}. ${advice}`)), latency_ms: { p50, max } };
}

export async function exactness(run: Run): Promise<Finding> {
  const answers = await run.calls("exact", PARALLEL_CALLS);
  const [admitted, refused] = [countOf(answers, 200), countOf(answers, 429)];
  const { used } = await meterOf(run, LIMITS.exact);
  const seen = `Of ${PARALLEL_CALLS} parallel calls under a limit of ${EXACT_LIMIT}, ${admitted} passed, ${refused} got 429 and ${used} were counted`;
  const isExact = admitted === EXACT_LIMIT && used === EXACT_LIMIT && admitted + refused === PARALLEL_CALLS;
  return isExact ? passed(seen) : failed(`${seen}. ${REPORT}`);
}

export async function retryAfter(run: Run): Promise<Finding> {
  const refusal = (await run.calls("retry", 3)).find(({ status }) => status === 429);
  if (!refusal) return failed(`None of 3 parallel calls under a limit of 1 got 429. ${REPORT}`);
  const header = refusal.headers.get("Retry-After");
  if (header === null)
    return failed("A 429 had no Retry-After. Let that header through any proxy or rule in front of the gateway");
  const waitS = Number(header);
  if (!(Number.isInteger(waitS) && waitS >= 1 && waitS <= RETRY_WINDOW_S))
    return failed(`A 429 had Retry-After: ${header}, under a window of ${RETRY_WINDOW_S} s. ${REPORT}`);
  await run.sleep(waitS * 1000);
  const { status } = await run.call("retry");
  const seen = `A 429 said to wait ${waitS} s, and a call after that got ${status}`;
  return status === 200 ? passed(seen) : failed(`${seen}. ${REPORT}`);
}

export async function hold(run: Run): Promise<Finding> {
  const { status } = await run.call("hold");
  const open = await meterOf(run, LIMITS.hold);
  if (status !== 200 || open.held !== MONEY.held || open.used !== 0)
    return failed(`A call that holds ${MONEY.held} got ${status}, held ${open.held} and used ${open.used}. ${REPORT}`);
  await run.ask("POST", "/settlement");
  await run.ask("POST", "/settlement");
  const { used, held } = await meterOf(run, LIMITS.hold);
  const seen = `A hold of ${MONEY.held} was settled twice at ${MONEY.settled}, which charged ${used} and left ${held} held`;
  return used === MONEY.settled && held === 0 ? passed(seen) : failed(`${seen}. ${REPORT}`);
}

/** It ends the run's key, so it must come after every other check that calls with it. */
export async function revocation(run: Run): Promise<Finding> {
  const before = await run.call("latency");
  if (before.status !== 200) return failed(`The key got ${before.status} before it was revoked. ${REPORT}`);
  await run.ask("POST", "/revocation");
  // Parallel calls may reach other isolates, which still have the key. While keys are being guessed, a dead one gets 429.
  const answers = await run.calls("latency", 5);
  const wrong = answers.find(({ status, outcome }) => status !== 401 && outcome !== "throttled");
  if (wrong) return failed(`A key was revoked, and its next call got ${wrong.status}. ${REPORT}`);
  return passed("A key was revoked, and its next calls were refused");
}

export async function alarm(run: Run, waitMs: number): Promise<Finding> {
  await run.ask("PUT", "/alarm");
  await run.sleep(ALARM_AFTER_MS);
  const giveUpAt = performance.now() + waitMs;
  do {
    await run.sleep(ALARM_POLL_MS);
    if ((await run.ask<{ fired: boolean }>("GET", "/alarm")).fired)
      return passed("An object woke with no call, and deleted itself");
  } while (performance.now() < giveUpAt);
  return failed(
    `An alarm had not fired ${waitMs / 1000} s after its time. One can be a minute late, so try --alarm-wait 90s. ` +
      "If that fails too, check the Worker's log, and that the Cloudflare account is within its spending limit",
  );
}
