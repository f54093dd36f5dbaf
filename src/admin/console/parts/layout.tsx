import type { Context } from "hono";
import { html, raw } from "hono/html";
import type { Child, PropsWithChildren } from "hono/jsx";
import { type FC, useContext } from "hono/jsx";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { problemText } from "../../../policy/problems.ts";
import { CHART_STYLE } from "../../chart/bar-chart.ts";
import { currencyOf, PageCurrency } from "../currency.ts";
import { link } from "../links.ts";
import type { Role } from "../session/session.ts";
import { BASE_STYLE } from "../style/base.ts";
import { CONTROL_STYLE } from "../style/controls.ts";
import { DATA_STYLE } from "../style/data.ts";
import { HISTORY_STYLE } from "../style/history.ts";
import { OPERATOR_STYLE } from "../style/operator.ts";
import { TRAFFIC_STYLE } from "../style/traffic.ts";
import { VisitContext } from "../visit.ts";
import { Form, FormToken } from "./form.tsx";
import { DoneNotice, Notice } from "./notice.tsx";

const STYLE = raw(
  BASE_STYLE + CONTROL_STYLE + DATA_STYLE + HISTORY_STYLE + OPERATOR_STYLE + TRAFFIC_STYLE + CHART_STYLE,
);

/** The logo: water stepping down through a canal lock. */
const MARK = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 28 28" aria-hidden="true"><rect width="28" height="28" rx="7" fill="#0b6b7c"/><g fill="none" stroke-width="2.2" stroke-linecap="round" stroke-linejoin="round"><path d="M6 9h8v5h8" stroke="#fff"/><path d="M6 19.5q2-2 4 0t4 0 4 0 4 0" stroke="#8fdbe6"/></g></svg>`;

/** The icon is inline, or a browser would request `/favicon.ico` from the API. */
const ICON = `data:image/svg+xml,${encodeURIComponent(MARK)}`;

const TABS = {
  customer: { Limits: "", History: "/usage" },
  operator: {
    Traffic: "/operator",
    Accounts: "/operator/accounts",
    Platform: "/operator/platform",
    Policy: "/operator/policy",
    "Audit log": "/operator/audit",
  },
};

/** Answers with a page. Its head is left open, for `Layout` to add the title. */
export async function render(c: Context, page: Child, status: ContentfulStatusCode = 200): Promise<Response> {
  const body = (
    <FormToken.Provider value={c.get("formToken")}>
      <PageCurrency.Provider value={await currencyOf(c)}>
        <VisitContext.Provider value={c.get("visit")}>{page}</VisitContext.Provider>
      </PageCurrency.Provider>
    </FormToken.Provider>
  );
  return c.html(
    html`<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="robots" content="noindex">
<link rel="icon" href="${ICON}"><style nonce="${c.get("secureHeadersNonce")}">${STYLE}</style>${body}</html>`,
    status,
  );
}

interface LayoutProps {
  title: string;
  signedIn?: Role;
  tab?: keyof typeof TABS.customer | keyof typeof TABS.operator;
  narrow?: boolean;
}

export const Layout: FC<PropsWithChildren<LayoutProps>> = ({ title, signedIn, tab, narrow, children }) => (
  <>
    {html`<title>${title} · Esclusa</title></head>`}
    <body>
      <a class="skip" href="#main">
        Skip to content
      </a>
      <header class="top">
        <div>
          <a class="brand" href={link(signedIn === "operator" ? "/operator" : "")}>
            {raw(MARK)}Esclusa
          </a>
          {signedIn && (
            <nav aria-label="Console">
              {Object.entries(TABS[signedIn]).map(([name, path]) => (
                <a href={link(path)} aria-current={name === tab ? "page" : undefined}>
                  {name}
                </a>
              ))}
            </nav>
          )}
          {signedIn && (
            <Form action={link(signedIn === "operator" ? "/operator/sign-out" : "/sign-out")}>
              <OperatorName />
              <button type="submit" class="button">
                Sign out
              </button>
            </Form>
          )}
        </div>
      </header>
      <main id="main" class={narrow ? "narrow" : undefined}>
        <Warnings />
        {children}
      </main>
    </body>
  </>
);

interface HeadingProps {
  above?: Child;
  title: string;
  facts?: Record<string, Child>;
}

/** Its children are the page's actions. */
export const Heading: FC<PropsWithChildren<HeadingProps>> = ({ above, title, facts, children }) => (
  <div class="heading">
    <div>
      {above && <p class="above">{above}</p>}
      <h1>{title}</h1>
      {facts && (
        <dl class="facts">
          {Object.entries(facts).map(([name, value]) => (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
        </dl>
      )}
    </div>
    {children}
  </div>
);

export const Section: FC<PropsWithChildren<{ title: string; id?: string }>> = ({ title, id, children }) => (
  <section id={id} aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
);

const OperatorName: FC = () => {
  const operator = useContext(VisitContext)?.backend.operator;
  return operator ? <span class="who">{`${operator.name} · ${operator.role}`}</span> : null;
};

/** The top of each operator's page: the notice of the last change, and warnings about the policy and events. */
const Warnings: FC = () => {
  const visit = useContext(VisitContext);
  if (!visit) return null;
  const orphaned = new Set(visit.policy.orphaned?.map(({ kind, name }) => `the ${kind} ${name}`));
  return (
    <div class="notices">
      <DoneNotice />
      {orphaned.size > 0 && (
        <Notice tone="danger">
          <strong>A deploy has orphaned {[...orphaned].join(", ")}.</strong> What accounts have stored there no longer
          counts. <a href={`${link("/operator/policy")}#orphaned`}>See what was lost</a>
        </Notice>
      )}
      {visit.policy.file_problems && (
        <Notice tone="danger">
          <strong>The deployed file is invalid, so it is not in force.</strong>{" "}
          {visit.policy.file_problems.map(problemText).join("; ")}
        </Notice>
      )}
      {visit.eventsArePaused && (
        <Notice tone="warning">
          <strong>Events are paused,</strong> after a restore or because the receiver answered 410. They are kept until
          you run <code>esclusa events resend</code>.
        </Notice>
      )}
      {visit.backend.policy.shadow && (
        <Notice tone="warning">The policy is in shadow: usage is counted, and no limit refuses anything.</Notice>
      )}
    </div>
  );
};
