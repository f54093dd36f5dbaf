import manifest from "../../package.json" with { type: "json" };

/** This release's number, such as 0.3.0. */
export const VERSION: string = manifest.version;
