import type { Child, FC } from "hono/jsx";
import type { Obstacle, RefusalView } from "../../api/views.ts";
import { Notice } from "../parts/notice.tsx";
import { agoText, amountText, endText, quantityText, secondText, waitText } from "../wording.ts";
import { Wait } from "./wait.tsx";

type Refusal = NonNullable<RefusalView["refusal"]>;
type Until = Obstacle["until"];

const OWNERS = {
  account: "the account's",
  key: "the key's",
  team: "the team's",
  platform: "the platform's",
  ip: "the IP address's",
};

/** How a route's label starts if the route takes every method. */
const ANY_METHOD = /^\* /;

const UNTIL_CHANGED = "The same call does not pass until the limit changes";

/** What has to happen, for the obstacles that have no known end. The hardest to overcome is first. */
const ANSWERS: [Until, (obstacle: Obstacle) => string][] = [
  ["new_key", () => "This key no longer works"],
  ["resumed", () => "No call passes while the account is suspended"],
  ["scope", ({ scope }) => `The same call passes only with a key that has the scope ${scope}`],
  [
    "smaller",
    ({ changes_at }) => (changes_at ? UNTIL_CHANGED : "The same call never passes: it is larger than the limit"),
  ],
  ["raised", ({ changes_at }) => (changes_at ? UNTIL_CHANGED : "The same call passes only if the limit is raised")],
  ["deposit", (obstacle) => `The same call passes after a deposit of ${shortfallOf(obstacle)}`],
  ["holds_end", () => "The same call passes when pending work is finished"],
  ["work_ends", () => "The same call passes when a running request ends"],
  ["unknown", () => "It is not known just now when this call passes"],
];

function shortfallOf({ figures }: Obstacle): string {
  const { cost, left, unit } = figures as NonNullable<Obstacle["figures"]>;
  return quantityText(cost - left, unit);
}

const Answer: FC<{ refusal: Refusal }> = ({ refusal: { obstacles, passes_at } }) => {
  if (obstacles.length === 0) return <>The same call would pass now</>;
  if (passes_at) {
    const mayBeSooner = obstacles.some(({ until, ends_at }) => until === "holds_end" && ends_at === passes_at);
    return (
      <>
        The same call passes {mayBeSooner && "when pending work is finished, or "}
        {waitText(passes_at)} <time datetime={passes_at}>at {endText(passes_at)}</time>
      </>
    );
  }
  const [hardest] = ANSWERS.flatMap(([until, answer]) =>
    obstacles.filter((each) => each.until === until && !each.ends_at).map(answer),
  );
  return (
    <>
      {hardest}
      {obstacles.length > 1 && ". More than one limit is in its way"}
    </>
  );
};

/** How the call compares with what the limit has. */
function shortageOf({ until, figures }: Obstacle): string {
  if (until === "unknown") return "could not be checked just now";
  if (until === "block_ends") return "is blocking calls, after too many refusals";
  if (!figures) return until === "smaller" ? "is smaller than this call" : "has no room for this call";
  const { unit, cost, left, held, most } = figures;
  if (until === "raised" && most === 0) return "is switched off";
  const other = until === "smaller" ? most : Math.max(0, left);
  // Sizes are rounded, and two that read the same would explain nothing.
  const isClose = unit === "bytes" && amountText(cost, unit) === amountText(other, unit);
  const text = (amount: number): string => (isClose ? `${amountText(amount)} bytes` : quantityText(amount, unit));
  if (until === "smaller") return `allows ${text(most)} at most, and the call needs ${text(cost)}`;
  const has = left < 0 ? `is overdrawn by ${text(-left)}` : `has ${text(left)} left`;
  return `${has}${held > 0 ? ` with ${text(held)} held` : ""}, and the call needs ${text(cost)}`;
}

/** What would remove an obstacle. If it is the only one, the notice's headline has said most of that already. */
function remedyOf(obstacle: Obstacle, isAlone: boolean): Child {
  const { until, ends_at, figures } = obstacle;
  if (isAlone && until !== "period_ends" && until !== "deposit") return null;
  const wait = ends_at && <Wait until={ends_at} />;
  if (until === "holds_end") return wait ? <>Enough holds expire {wait}.</> : "It frees as pending work is finished.";
  if (until === "work_ends") return "It frees when a running request ends.";
  const mayBeReleased = figures && figures.held > 0 && figures.cost <= figures.left + figures.held;
  const sooner = mayBeReleased && " Held work that ends up costing less frees some too.";
  if (until === "deposit") return [!isAlone && `It needs a deposit of ${shortfallOf(obstacle)}.`, sooner];
  if (until === "period_ends")
    return (
      <>
        It resets {wait}.{sooner}
      </>
    );
  return wait && <>The call fits {wait}.</>;
}

const LimitName: FC<{ limit: NonNullable<Refusal["limit"]> }> = ({ limit: { name, per } }) => (
  <>
    {per ? OWNERS[per] : "the former"} limit <strong>{name}</strong>
  </>
);

/**
 * Why the last refused call was refused, and when the same call passes. `last` is absent if it could not be read, and
 * `withKey` names the key that made the call.
 */
export const RefusalNotice: FC<{ last?: RefusalView; withKey?: boolean }> = ({ last, withKey }) => {
  if (!last) return <Notice tone="warning">The last refusal could not be read. Reload this page in a moment.</Notice>;
  const { refusal } = last;
  if (!refusal) return null;
  const { at, key, route, limit, scope, obstacles } = refusal;
  const limits = obstacles.flatMap((each) => (each.limit ? [{ ...each, limit: each.limit }] : []));
  return (
    <section class={`panel refusal ${obstacles.length > 0 ? "danger" : "good"}`} aria-label="Last refusal">
      <h2>Last refusal, {agoText(at)}</h2>
      <p class="answer">
        <Answer refusal={refusal} />
      </p>
      <p>
        A call{" "}
        {route && (
          <>
            to <code>{route.replace(ANY_METHOD, "")}</code>{" "}
          </>
        )}
        {withKey && key && (
          <>
            with the key <code>{key}</code>{" "}
          </>
        )}
        was refused{" "}
        {limit && (
          <>
            by <LimitName limit={limit} />{" "}
          </>
        )}
        {scope && (
          <>
            for lack of the scope <strong>{scope}</strong>{" "}
          </>
        )}
        on <time datetime={at}>{secondText(at)}.</time>
      </p>
      {limits.length > 0 && (
        <ul>
          {limits.map((each) => (
            <li>
              Now <LimitName limit={each.limit} /> {shortageOf(each)}. {remedyOf(each, limits.length === 1)}
              {each.changes_at && (
                <>
                  {" "}
                  Its present terms end <Wait until={each.changes_at} />.
                </>
              )}
            </li>
          ))}
        </ul>
      )}
    </section>
  );
};
