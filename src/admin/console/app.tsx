import { type Context, type Env, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { csrf } from "hono/csrf";
import { HTTPException } from "hono/http-exception";
import { NONCE, secureHeaders } from "hono/secure-headers";
import { AdminError, retryAfterS } from "../error.ts";
import { withCurrency } from "./currency.ts";
import { customerRoutes } from "./customer.tsx";
import { ROOT } from "./links.ts";
import { operatorRoutes } from "./operator.ts";
import type { ConsoleOptions } from "./options.ts";
import { FailurePage } from "./pages/failure.tsx";
import { render } from "./parts/layout.tsx";
import { StaleForm } from "./session/form-token.ts";
import { arrivalFromElsewhere, openerPolicy, tabsOnly } from "./session/isolation.tsx";
import { retryText } from "./wording.ts";

const MAX_FORM_BYTES = 16 * 1024;
const FORM_TYPE = /^application\/x-www-form-urlencoded\b/i;

const headers = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    styleSrc: [NONCE],
    imgSrc: ["data:"],
    formAction: ["'self'"],
    baseUri: ["'none'"],
    frameAncestors: ["'none'"],
  },
  xFrameOptions: "DENY",
  // `openerPolicy` chooses it for each browser.
  crossOriginOpenerPolicy: false,
  // Under `no-referrer` a browser posts `Origin: null`, which the cross-site check would refuse.
  referrerPolicy: "same-origin",
  // HSTS would apply to the whole host, which belongs to the API.
  strictTransportSecurity: false,
});

/** The console's pages, to be mounted at `ROOT`. */
export function consoleRoutes<E extends Env>(options: ConsoleOptions<E>): Hono<E> {
  const app = new Hono<E>();
  app
    .onError((error, c) => failure(error, c, options.report))
    .use(
      headers,
      openerPolicy,
      tabsOnly,
      arrivalFromElsewhere,
      csrf(),
      async (c, next) => {
        // Other content types are refused, since the cross-site check ignores them.
        if (c.req.method === "POST" && !FORM_TYPE.test(c.req.header("content-type") ?? ""))
          throw new AdminError(415, "The console takes only its own forms.");
        await next();
      },
      bodyLimit({
        maxSize: MAX_FORM_BYTES,
        onError: () => {
          throw new AdminError(413, `A form may hold up to ${MAX_FORM_BYTES} bytes.`);
        },
      }),
    )
    .use(withCurrency(options.customerBackend))
    .route("/", customerRoutes(options))
    .route("/operator", operatorRoutes(options))
    .all("*", (c) => {
      if (c.req.path === `${ROOT}/`) return c.redirect(ROOT);
      throw new AdminError(404, "There is no page at this address.");
    });
  return app;
}

function failure(error: Error, c: Context, report: (error: Error) => void): Response | Promise<Response> {
  const known =
    error instanceof HTTPException && error.status === 403
      ? new AdminError(403, "This form was sent from another site, so nothing was done.")
      : error;
  if (!(known instanceof AdminError)) {
    report(error);
    return render(c, <FailurePage status={500} path={c.req.path} message="The gateway's log has the cause." />, 500);
  }
  c.header("Retry-After", retryAfterS(known)?.toString());
  const back = known instanceof StaleForm ? known.page : undefined;
  return render(
    c,
    <FailurePage status={known.status} path={c.req.path} message={messageOf(known)} back={back} />,
    known.status,
  );
}

function messageOf(error: AdminError): string {
  // The cause of an outage is left out, since it names internals that a customer should not see.
  if (error.status === 503)
    return "Reload this page in a moment. Any change you were making is safe to repeat that way.";
  const waitS = retryAfterS(error);
  return waitS === undefined ? error.message : `${error.message} ${retryText(waitS)}`;
}
