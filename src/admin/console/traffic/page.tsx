import type { Child, FC } from "hono/jsx";
import type { Traffic } from "../../api/views.ts";
import { type Headline, headlinesOf, isQuiet, shareStateOf } from "../../reports/traffic.ts";
import { ACCOUNTS, link } from "../links.ts";
import { ActionLink } from "../parts/actions.tsx";
import { Choices } from "../parts/choices.tsx";
import { Layout } from "../parts/layout.tsx";
import { Notice } from "../parts/notice.tsx";
import { nowIso, secondText } from "../wording.ts";
import { TrafficCharts } from "./charts.tsx";
import { CallerName, TrafficTables } from "./tables.tsx";

export const RANGES: Record<string, string> = { "1m": "minute", "5m": "5 minutes", "1h": "hour" };
export const REFRESH_S = 5;

interface TrafficProps {
  /** Undefined if its object did not answer. */
  traffic: Traffic | undefined;
  last: string;
  isPaused: boolean;
}

export const TrafficPage: FC<TrafficProps> = ({ traffic, last, isPaused }) => {
  const here = (range: string, paused: boolean): string =>
    link("/operator", { last: range, paused: paused ? "1" : undefined });
  const ranges = Object.keys(RANGES).map((name) => ({ name, href: here(name, isPaused), chosen: name === last }));
  return (
    <Layout title="Traffic" signedIn="operator" tab="Traffic">
      <div class="live">
        <div class="heading">
          <h1>Traffic</h1>
          <Choices label="Last" options={ranges} />
        </div>
        {!traffic ? (
          <Notice tone="warning">
            <strong>The traffic figures are not available just now.</strong> Their object did not answer. Requests do
            not wait for it, and the other pages do not need it.
          </Notice>
        ) : isQuiet(traffic) ? (
          <p class="panel empty">
            <strong>No requests in the last {RANGES[last]}.</strong> A call through the gateway shows here within a few
            seconds, with nothing to set up.
          </p>
        ) : (
          <Headlines traffic={traffic} />
        )}
        {traffic && <Shares shares={traffic.shares} />}
        <p class="detail">
          {secondText(traffic?.to ?? nowIso())}. {isPaused ? "Paused." : `Refreshes every ${REFRESH_S} s.`}{" "}
          <a class="link" href={here(last, !isPaused)}>
            {isPaused ? "Resume" : "Pause"}
          </a>
        </p>
        <nav class="actions" aria-label="Accounts">
          {/* A refresh would empty a field, so this leads to one on a page that stays still. */}
          <a class="button look-up" href={ACCOUNTS}>
            Find an account or key
          </a>
          <ActionLink class="button" needs="key.create" path="/new-account">
            New account
          </ActionLink>
        </nav>
      </div>
      {traffic && !isQuiet(traffic) && (
        <>
          <TrafficCharts traffic={traffic} range={RANGES[last] as string} />
          <TrafficTables traffic={traffic} />
        </>
      )}
    </Layout>
  );
};

const Headlines: FC<{ traffic: Traffic }> = ({ traffic }) => {
  const { heaviest, refused, origin, limiter } = headlinesOf(traffic);
  const tile = ({ label, figure, detail }: Headline, shown: Child = figure, kind = ""): Child => (
    <div class={`panel ${kind}`}>
      <dt>{label}</dt>
      <dd>{shown}</dd>
      <dd class="detail">{detail}</dd>
    </div>
  );
  return (
    <dl class="totals headlines">
      {heaviest && tile(heaviest, <CallerName caller={heaviest.caller} />, "culprit")}
      {[refused, origin, limiter].map((headline) => tile(headline))}
    </dl>
  );
};

const Shares: FC<Pick<Traffic, "shares">> = ({ shares }) => (
  <div class="notices">
    {shares.map((share) => {
      const { tone, state, text } = shareStateOf(share);
      return (
        <p class={`notice ${tone}`}>
          <strong>{`Fair share ${share.name}: ${state}.`}</strong> {text}
        </p>
      );
    })}
  </div>
);
