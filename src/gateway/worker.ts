import policy from "../../policy.toml";
import { createDirectory } from "../objects/directory/directory.ts";
import { createGateway } from "./gateway.ts";

export { Traffic } from "../objects/traffic/traffic.ts";
export { Limiter } from "./limiter.ts";

export class Directory extends createDirectory(policy) {}

export default createGateway(policy);
