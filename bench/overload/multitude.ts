import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Timeline } from "../../src/traffic/live/timeline.ts";
import { play } from "../../test/traffic/timeline.ts";
import { printTable } from "../load.ts";

const SECONDS = 60;
/** The figures are taken from this second on, since turns to report come round only every eight seconds. */
const FROM = 24;
const LIMIT = 60_000;
const CROWDS = [
  { name: "quiet", accounts: 1_000_000, perSecond: () => 50_000 },
  { name: "greedy", accounts: 10, perSecond: () => 50_000 },
];

/** The production controller and counts on a made-up clock, with a million accounts and 2,000 isolates. */
export function multitude() {
  setFlagsFromString("--expose-gc");
  const heapMb = () => {
    runInNewContext("gc")();
    return process.memoryUsage().heapUsed / 1e6;
  };
  const calls = { quiet: { passed: 0, shed: 0 }, greedy: { passed: 0, shed: 0 } };
  const reports = new Array(SECONDS + 4).fill(0);
  const kept = { timeline: new Timeline() };
  let largest = 0;
  const before = heapMb();
  const onReport = ({ s, report, bytes, answer, controller, now }) => {
    // The isolates are dropped while the controller is at its fullest, so that what is left is the object's memory.
    if (s >= SECONDS) throw kept;
    reports[Math.floor(s)]++;
    largest = Math.max(largest, bytes, JSON.stringify(answer).length);
    kept.controller = controller;
    kept.timeline.add(report.figures, now);
  };
  const onCall = ({ crowd, outcome, s }) => s >= FROM && calls[crowd][outcome]++;
  try {
    play({ seconds: SECONDS, crowds: CROWDS, limit: LIMIT, workers: 0, isolates: 2000, onCall, onReport });
  } catch (error) {
    if (error !== kept) throw error;
  }
  const { quiet, greedy } = calls;
  printTable(`By simulation: a million accounts and 100,000 calls a second through 2,000 isolates, under ${LIMIT}`, [
    {
      "Most reports in a second": Math.max(...reports.slice(FROM)),
      "Largest message, KB": (largest / 1000).toFixed(1),
      "The object's heap, MB": (heapMb() - before).toFixed(1),
      "Quiet calls admitted": `${((100 * quiet.passed) / (quiet.passed + quiet.shed)).toFixed(1)}%`,
      "What the origin gets, of the limit": `${((100 * (quiet.passed + greedy.passed)) / (SECONDS - FROM) / LIMIT).toFixed(1)}%`,
      "Heaviest account named": kept.timeline.since(0).at(-1).figures.accounts[0].name,
    },
  ]);
}
