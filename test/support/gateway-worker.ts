import gateway from "../../src/gateway/worker.ts";
import { withProbe } from "./probe.ts";

export { Directory, Limiter } from "./probe.ts";
export default withProbe(gateway);
