import type { FC } from "hono/jsx";
import type { Metered, Team } from "../../admin/views.ts";
import { Heading, Layout } from "../parts/layout.tsx";
import { Meters } from "../parts/meters.tsx";
import { DoneNotice } from "../parts/notice.tsx";
import { Overrides } from "../parts/overrides.tsx";
import { readingsOf } from "../reading.ts";

export const TeamPage: FC<{ team: Team; done: string | undefined }> = ({ team, done }) => (
  <Layout title={team.id} signedIn="operator" tab="Accounts">
    <Heading above="Team" title={team.id} />
    <DoneNotice done={done} />
    <Overrides subject={{ team: team.id }} figures={team} />
    <Meters readings={readingsOf(team)} subject={{ team: team.id }} empty="The policy has no limits per team." />
  </Layout>
);

export const PlatformPage: FC<{ platform: Metered }> = ({ platform }) => (
  <Layout title="Platform" signedIn="operator" tab="Platform">
    <Heading title="Platform" facts={{ "Shared by": "Every account", "Set by": "The policy" }} />
    <Meters readings={readingsOf(platform)} empty="The policy has no limits for the whole platform." />
  </Layout>
);
