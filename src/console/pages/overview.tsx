import type { FC } from "hono/jsx";
import type { Me } from "../../admin/views.ts";
import { ROOT } from "../links.ts";
import { Heading, Layout } from "../parts/layout.tsx";
import { MeterSection, Meters } from "../parts/meters.tsx";
import { readingsOf } from "../reading.ts";
import { dateText, nowIso } from "../wording.ts";

export const OverviewPage: FC<{ me: Me }> = ({ me }) => {
  const readings = readingsOf(me);
  return (
    <Layout title="Your limits" signedIn="customer" tab="Limits">
      <Heading
        above="Your limits"
        title={me.id}
        facts={{
          ...(me.plan && { Plan: me.plan }),
          Key: <code>{me.key}</code>,
          "As of": dateText(nowIso()),
        }}
      >
        <a class="button" href={ROOT}>
          Refresh
        </a>
      </Heading>
      <Meters readings={readings.filter(({ per }) => per !== "key")} empty="This account has no limits of its own." />
      <MeterSection title="This key only" readings={readings.filter(({ per }) => per === "key")} />
    </Layout>
  );
};
