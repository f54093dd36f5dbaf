// What `#runtime` resolves to outside a Worker, so that an app's tests can import Esclusa in plain Node.

export class DurableObject {}

export const env: object = {};

/** Node runs a promise to its end without being asked. */
export function waitUntil(_work: Promise<unknown>): void {}

export const inWorker: boolean = false;
