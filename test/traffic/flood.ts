import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";

const MOST_CALLS = 3000;

/** Calls about every `everyMs` until `stop`, or until the test ends. `answers` has what came back, oldest first. */
export function flood(call, everyMs = 15) {
  const answers = [];
  let isOn = true;
  const running = (async () => {
    while (isOn && answers.length < MOST_CALLS) answers.push((await Promise.all([call(), sleep(everyMs)]))[0]);
  })();
  const stop = () => {
    isOn = false;
    return running;
  };
  onTestFinished(stop);
  return {
    answers,
    stop,
    count: (status) => answers.filter((answer) => answer.status === status).length,
    /** The part of the last `calls` that had this status, or nothing if there have not been so many. */
    recent: (status, calls = 30) =>
      answers.length < calls
        ? undefined
        : answers.slice(-calls).filter((each) => each.status === status).length / calls,
  };
}
