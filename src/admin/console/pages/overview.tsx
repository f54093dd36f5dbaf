import type { Child, FC } from "hono/jsx";
import type { Me, RefusalView } from "../../api/views.ts";
import { scopesText } from "../form-values.ts";
import { ROOT } from "../links.ts";
import { MeterSection, Meters } from "../meters/meter.tsx";
import { readingsOf } from "../meters/reading.ts";
import { RefusalNotice } from "../meters/refusal.tsx";
import { Heading, Layout } from "../parts/layout.tsx";
import { dateText, nowIso, secondText } from "../wording.ts";

function factsOf({ plan, plan_until, next_plan, key, key_name, scopes, expires_at }: Me): Record<string, Child> {
  const planEnd = plan_until ? ` until ${dateText(plan_until)}, then ${next_plan ?? "none"}` : "";
  return {
    ...((plan ?? plan_until) && { Plan: `${plan ?? "None"}${planEnd}` }),
    Key: (
      <>
        {key_name} <code>{key}</code>
      </>
    ),
    ...(scopes && { Scopes: scopesText(scopes) }),
    ...(expires_at && { "Key expires": dateText(expires_at) }),
    "As of": secondText(nowIso()),
  };
}

export const OverviewPage: FC<{ me: Me; last?: RefusalView }> = ({ me, last }) => {
  const readings = readingsOf(me, last);
  return (
    <Layout title="Your limits" signedIn="customer" tab="Limits">
      <RefusalNotice last={last} />
      <Heading above="Your limits" title={me.id} facts={factsOf(me)}>
        <a class="button" href={ROOT}>
          Refresh
        </a>
      </Heading>
      <Meters readings={readings.filter(({ per }) => per !== "key")} empty="This account has no limits of its own." />
      <MeterSection title="This key only" readings={readings.filter(({ per }) => per === "key")} />
    </Layout>
  );
};
