// What `#runtime` resolves to in a Worker. package.json chooses between this file and node.ts.
export { DurableObject, env, waitUntil } from "cloudflare:workers";

export const inWorker: boolean = true;
