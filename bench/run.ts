import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { accounts } from "./accounts.ts";
import { cost } from "./cost.ts";
import { distance } from "./distance.ts";
import { isolation } from "./isolation.ts";
import { memory } from "./memory.ts";
import { overload } from "./overload/overload.ts";
import { profile } from "./profile.ts";
import { record } from "./record.ts";
import { replay } from "./replay.ts";
import { scale } from "./scale.ts";
import { gateway, middleware } from "./speed.ts";
import { streams } from "./streams.ts";

const PARTS = {
  accounts,
  distance,
  overload,
  middleware,
  gateway,
  streams,
  cost,
  scale,
  memory,
  isolation,
  profile,
  replay,
  record,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "2" },
    only: { type: "string" },
    chart: { type: "string" },
  },
});
const options = { ...values, rounds: Number(values.rounds), seconds: Number(values.seconds) };
const chosen = positionals.length > 0 ? positionals : ["distance", "middleware", "gateway", "cost", "scale"];
if (!chosen.every((name) => Object.hasOwn(PARTS, name)) || !(options.rounds >= 1 && options.seconds > 0)) {
  console.error(
    `Usage: npm run bench -- [${Object.keys(PARTS).join("] [")}] [--rounds N] [--seconds N] [--only TEXT] [--chart FILE]`,
  );
  process.exit(1);
}
console.log(
  `Local workerd on ${cpus().length} ${process.arch} cores; ${options.rounds} rounds of ${options.seconds} s after a warm-up.`,
);
for (const name of chosen) await PARTS[name](options);
