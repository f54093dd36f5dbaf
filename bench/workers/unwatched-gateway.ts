// The gateway with its live view and fair shares taken out, as the baseline for what they cost.
import { TrafficWatch } from "../../src/gateway/traffic/watch.ts";

const nothing = () => undefined;
Object.assign(TrafficWatch.prototype, { screen: nothing, countDecision: nothing, followCall: () => nothing });

export { Directory, default, Limiter, Traffic } from "../../src/gateway/worker.ts";
