import { createDirectory, createGateway } from "esclusa/gateway";
import policy from "../policy.toml";

// Cloudflare keeps the data under these three names, so do not rename them.
export { Limiter, Traffic } from "esclusa/gateway";
export class Directory extends createDirectory(policy) {}
export default createGateway(policy);
