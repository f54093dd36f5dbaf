import { bundleGateway } from "../../scripts/bundle.ts";

export default bundleGateway;
