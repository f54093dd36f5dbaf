import { env } from "cloudflare:workers";
import { betterAuth } from "better-auth";
import { esclusaStorage } from "./storage.ts";

export { Limiter } from "esclusa";

export default {
  fetch(request: Request): Promise<Response> {
    // With no `database`, better-auth keeps its users in memory. Add yours.
    const auth = betterAuth({
      baseURL: new URL(request.url).origin,
      secret: (env as { BETTER_AUTH_SECRET?: string }).BETTER_AUTH_SECRET,
      emailAndPassword: { enabled: true },
      advanced: { ipAddress: { ipAddressHeaders: ["cf-connecting-ip"] } },
      rateLimit: {
        enabled: true,
        customStorage: esclusaStorage,
        customRules: { "/sign-in/email": { max: 5, window: 60 } },
      },
    });
    return auth.handler(request);
  },
};
