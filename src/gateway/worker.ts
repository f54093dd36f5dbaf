import policy from "../../policy.toml";
import { createDirectory, createGateway } from "./entry.ts";

export { Limiter, Traffic } from "./entry.ts";
export class Directory extends createDirectory(policy) {}
export default createGateway(policy);
