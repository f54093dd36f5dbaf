import { parseArgs } from "node:util";
import { simulate } from "./simulate.ts";

const USAGE = `Usage: node test/simulation/run.ts [--operations N] [--seed S] [--trace TEXT]

Plays the histories of seeds S, S + 1, ... until N commands have reached an object, or one history fails.
--trace prints the policy and each event that contains TEXT, such as a request's id or an object's name.`;

const { values } = parseArgs({
  options: {
    operations: { type: "string", default: "1000000" },
    seed: { type: "string", default: String(Math.floor(Math.random() * 2e9)) },
    trace: { type: "string" },
    help: { type: "boolean" },
  },
});
const [wanted, first] = [Number(values.operations), Number(values.seed)];
if (values.help || !Number.isSafeInteger(first) || !(wanted > 0)) {
  console.log(USAGE);
  process.exit(values.help ? 0 : 2);
}

const totals = {};
let [seed, operations] = [first, 0];
for (; operations < wanted; seed++) {
  const { scenario, history, failure, counts, operations: more } = await simulate(seed);
  if (values.trace !== undefined) console.log(JSON.stringify(scenario));
  for (const [index, event] of values.trace === undefined ? [] : history.entries()) {
    const line = JSON.stringify(event);
    if (line.includes(values.trace)) console.log(index, line);
  }
  if (failure) {
    console.error(failure.report);
    process.exit(1);
  }
  if (Math.floor((operations + more) / 1e6) > Math.floor(operations / 1e6)) console.log(`${operations + more} so far`);
  operations += more;
  for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
}
const seconds = Math.round(performance.now() / 1000);
console.log(`No violation in ${operations} operations, seeds ${first} to ${seed - 1}, in ${seconds} s`);
console.log(totals);
