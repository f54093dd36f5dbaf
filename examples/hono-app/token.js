// Prints a token that lasts an hour: JWT_SECRET=… node token.js ACCOUNT [PLAN]
import { sign } from "hono/jwt";

const [sub = "acme", plan] = process.argv.slice(2);
console.log(await sign({ sub, plan, exp: Math.floor(Date.now() / 1000) + 3600 }, process.env.JWT_SECRET, "HS256"));
