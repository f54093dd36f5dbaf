// The project's own Hono. A bare import here would find the peer's Hono 4.
export { Hono } from "../../node_modules/hono/dist/index.js";
