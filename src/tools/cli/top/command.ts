import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import type { Traffic } from "../../../admin/api/views.ts";
import { DEFAULT_RANGE } from "../../../admin/reports/traffic.ts";
import { remote } from "../remote/action.ts";
import { Refusal } from "../remote/admin-client.ts";
import { onNpmEnd, onStopSignals } from "../signals.ts";
import { screenLines } from "./screen.ts";

const REFRESH_MS = 2000;
/** A poll that takes longer than this is mentioned, so that old figures are not taken for new ones. */
const PATIENCE_MS = 2000;
const ANSI = { enter: "\x1b[?1049h", leave: "\x1b[?1049l", home: "\x1b[H", clearLine: "\x1b[2K" };

export const top: Command = new Command("top")
  .description("watch live traffic: refusals, latencies, and the heaviest accounts and routes")
  .option("--last <duration>", "how far back to look, from 10s to 1h", DEFAULT_RANGE)
  .option("--once", "print once, as it does with --json or when the output is not a terminal");

remote(top, async (client, { last, once, json }: { last: string; once?: boolean; json?: boolean }) => {
  const poll = (): Promise<Traffic> => client.submit("GET", "/traffic", { last });
  const traffic = await poll();
  const { isTTY, columns } = process.stdout;
  if (isTTY && !once && !json && process.env.TERM !== "dumb") await watch(poll, traffic, last);
  return { data: traffic, lines: screenLines(traffic, last, { width: columns || Infinity, height: Infinity }) };
});

/** Draws on the terminal's alternate screen until a signal ends the process, or the gateway refuses the token. */
async function watch(poll: () => Promise<Traffic>, first: Traffic, last: string): Promise<never> {
  const { stdout } = process;
  let traffic = first;
  let problem: string | undefined;
  const draw = (): void => {
    const size = { width: stdout.columns || 80, height: stdout.rows || 24 };
    const lines = screenLines(traffic, last, size, problem);
    const rows = Array.from({ length: size.height }, (_, row) => ANSI.clearLine + (lines[row] ?? ""));
    stdout.write(ANSI.home + rows.join("\n"));
  };
  const leave = (): void => void stdout.write(ANSI.leave);
  const stop = (): never => {
    leave();
    process.exit();
  };
  onStopSignals(stop, stop);
  onNpmEnd(stop);
  stdout.on("resize", draw).write(ANSI.enter);
  try {
    for (;;) {
      draw();
      await sleep(REFRESH_MS);
      const late = setTimeout(() => {
        problem ??= "waiting for the gateway";
        draw();
      }, PATIENCE_MS);
      try {
        [traffic, problem] = [await poll(), undefined];
      } catch (error) {
        // Asking on with a revoked token would use up the address's allowance of wrong tokens.
        if (error instanceof Refusal && (error.status === 401 || error.status === 403)) throw error;
        problem = (error as Error).message;
      } finally {
        clearTimeout(late);
      }
    }
  } finally {
    leave();
  }
}
