import gateway, * as real from "../../src/gateway/worker.ts";
import { distantObject, distantWorker } from "./world.ts";

export class Limiter extends distantObject(real.Limiter) {}
export class Directory extends distantObject(real.Directory) {}
export class Traffic extends distantObject(real.Traffic) {}
export default distantWorker(gateway);
