import policy from "../../policy.toml";
import { createGateway } from "./gateway.ts";

export { Directory } from "../objects/directory/directory.ts";
export { Limiter } from "../objects/limiter.ts";

export default createGateway(policy);
