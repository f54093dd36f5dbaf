import { withProbe } from "../../test/support/probe.ts";
import app from "./esclusa.ts";

export { Limiter } from "../../test/support/probe.ts";
export default withProbe(app);
