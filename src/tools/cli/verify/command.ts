import { once } from "node:events";
import { Command, InvalidArgumentError, Option } from "commander";
import * as v from "valibot";
import type { Opened, OriginAnswer } from "../../../admin/verify/contract.ts";
import { duration } from "../../../policy/fields.ts";
import { columns, printErrors } from "../output.ts";
import { remote } from "../remote/action.ts";
import { CallError, Refusal } from "../remote/admin-client.ts";
import { onNpmEnd, onStopSignals } from "../signals.ts";
import { type Check, check, failed, failedBy, passed } from "./check.ts";
import { alarm, exactness, hold, latency, retryAfter, revocation } from "./limiter-checks.ts";
import { origin, originSecret, webhook } from "./outward-checks.ts";
import { Run } from "./run.ts";

interface Options {
  url: string;
  origin?: string;
  alarmWait: number;
}

const HELP = `
It needs the role admin, and exits with 1 if a check fails. It makes an account
and limits of its own, and erases them at the end, also after Ctrl-C. If it is
killed, a run that begins ten minutes later erases them.

Each origin gets one GET /, with no provider's credential. The receiver of
events gets one webhook.test.`;

export const verify: Command = new Command("verify")
  .description("try a running gateway: exact limits, Retry-After, holds, revocation, alarms, the webhook and origins")
  .option("--origin <url>", "the origin's own URL, to check that it refuses a call without the secret", httpUrl)
  .addOption(
    new Option("--alarm-wait <duration>", "how late an alarm may be, up to 5m")
      .argParser(waitMs)
      .default(10_000, "10s"),
  )
  .addHelpText("after", HELP);

remote(verify, async (client, options: Options) => {
  const gateway = new URL(options.url).origin;
  // The gateway refuses a call with no key, which would pass for the origin's refusal.
  if (options.origin && new URL(options.origin).origin === gateway)
    throw new Error("--origin is the gateway's address. Give the API's own URL, as in ORIGIN");
  const stop = new AbortController();
  const onStop = (): void => {
    printErrors(["Cleaning up. Press Ctrl-C again to leave at once."]);
    stop.abort();
  };
  onStopSignals(onStop, () => process.exit(1));
  onNpmEnd(onStop);
  const checks = await checkAll(new Run(client, stop.signal), options, stop.signal);
  const failures = checks.filter(({ ok }) => !ok).length;
  if (failures > 0) process.exitCode = 1;
  const rows = checks.map(({ ok, skipped, name, detail }) => [skipped ? "skip" : ok ? "ok" : "FAIL", name, detail]);
  const summary = failures === 0 ? "No check failed" : `${failures} of ${checks.length} checks failed`;
  return { data: { ok: failures === 0, checks }, lines: [...columns(rows), "", `${summary} at ${gateway}.`] };
});

async function checkAll(run: Run, options: Options, stopped: AbortSignal): Promise<Check[]> {
  const stopping = once(stopped, "abort").then((): Check[] => []);
  let opened: Opened;
  try {
    opened = await run.ask<Opened>("PUT");
  } catch (error) {
    return [await failToOpen(run, error)];
  }
  if (!Array.isArray(opened.origins))
    throw new Error("That address did not answer as a gateway does. Check --url or ESCLUSA_URL");
  const outward = outwardChecks(run, opened, options);
  const checks = await limiterChecks(run, opened, options);
  // The outward checks store nothing, so a stop need not wait for a slow origin.
  checks.push(...(await Promise.race([outward, stopping])));
  const cleanUp = await close(run, opened);
  if (stopped.aborted) throw new Error(`Stopped before the end. ${cleanUp.detail}`);
  return [...checks, cleanUp];
}

/** Throws if no gateway let the run begin. One that broke halfway has failed a check, and may have made the account. */
async function failToOpen(run: Run, error: unknown): Promise<Check> {
  if (error instanceof Refusal && error.status === 404)
    throw new Error("This gateway is of an older release, which cannot be verified. Deploy this release first");
  if (!(error instanceof CallError) || (error.status ?? 500) < 500) throw error;
  // One try, so that a wrong address is reported at once.
  await run.close("once").catch(() => {});
  if (error.status === undefined) throw error;
  return { name: "account", ...failedBy(error) };
}

async function limiterChecks(run: Run, opened: Opened, { alarmWait }: Options): Promise<Check[]> {
  const alarmed = check("alarm", () => alarm(run, alarmWait));
  // Alone, so that the run's own load is not in it.
  const timed = await check("latency", () => latency(run, opened));
  const counted = await Promise.all([
    check("exactness", () => exactness(run)),
    check("retry-after", () => retryAfter(run)),
    check("hold", () => hold(run)),
  ]);
  return [timed, ...counted, await check("revocation", () => revocation(run)), await alarmed];
}

async function outwardChecks(run: Run, { origins }: Opened, options: Options): Promise<Check[]> {
  const answers = new Map(origins.map((binding) => [binding, run.ask<OriginAnswer>("POST", `/origins/${binding}`)]));
  return Promise.all([
    check("webhook", () => webhook(run)),
    ...[...answers].map(([binding, answer]) => check(`origin ${binding}`, () => answer.then(origin))),
    check("origin-secret", async () =>
      originSecret(options.origin, await answers.get("ORIGIN")?.catch(() => undefined)),
    ),
  ]);
}

function close(run: Run, { account }: Opened): Promise<Check> {
  return check("clean-up", () =>
    run.close().then(
      () => passed("The run's account is erased"),
      ({ message }: Error) =>
        failed(`The run's account is still there (${message}). Run \`esclusa accounts erase ${account}\``),
    ),
  );
}

function httpUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new InvalidArgumentError("Give a URL such as https://origin.example.com, with no user name or password.");
  return text;
}

function waitMs(text: string): number {
  const { success, output } = v.safeParse(duration("1ms", "5m"), text);
  if (!success) throw new InvalidArgumentError("Give a duration of up to 5m, such as 90s.");
  return output;
}
