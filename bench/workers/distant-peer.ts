import app, { Limiter as RealLimiter } from "./peer.ts";
import { distantObject, distantWorker } from "./world.ts";

export class Limiter extends distantObject(RealLimiter) {}
export default distantWorker(app);
