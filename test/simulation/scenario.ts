import { drawPolicies, FIRST_SEED_WITH_GRANTS } from "./policies.ts";

/** The chance of each fault, at each occasion for it, in a mild history. */
export const FAULTS = {
  loseCall: 0.01,
  loseReply: 0.01,
  loseRecall: 0.1,
  repeat: 0.03,
  delay: 0.02,
  crashBeforeWrite: 0.004,
  crashAfterWrite: 0.004,
  crash: 0.004,
  failWrite: 0.005,
  lateAlarm: 0.1,
  outage: 0.01,
  killWorker: 0.02,
  stepClockBack: 0.03,
};

/** Midnights that end a month: for most accounts, or for one whose billing day is the 31st. */
const MIDNIGHTS = ["2027-01-01", "2027-02-01", "2027-02-28", "2028-02-29", "2028-03-01", "2027-04-30"];

export const ACCOUNTS = [
  { id: "ana", keys: [{ id: "a1", team: "red" }, { id: "a2" }] },
  {
    id: "ben",
    keys: [
      { id: "b1", team: "red" },
      { id: "b2", team: "red" },
    ],
    billingDay: 31,
  },
  { id: "cruz", keys: [{ id: "c1", team: "red" }] },
  { id: "dora", keys: [{ id: "d1", team: "blue" }] },
];

export const TEAMS = ["red", "blue"];

export const ADDRESSES = ["192.0.2.1", "192.0.2.2", "192.0.2.3"];

/** Stand-ins for the hashes of the values that requests are counted by. */
export const VALUES = ["v1", "v2", "v3"];

/** The size of a policy's numbers, and its theme. Tight limits refuse often, and only roomy ones are lent. */
const STYLES = [
  ["tight"],
  ["roomy"],
  ["tight", "overage"],
  ["tight", "penalty"],
  ["roomy", "lease"],
  ["roomy", "lease"],
  ["roomy", "slices"],
  ["roomy", "slices"],
];

/** What an operator may do under traffic. */
const CHANGES = ["deposit", "plan", "override", "teamOverride", "suspend", "reset", "erase", "endSecret", "push"];
const GRANT_CHANGES = ["grant", "grant", "reverse", "close", "plan", "restore"];

/**
 * What a seed stands for. One in three has no fault. The others have about half of the kinds each, since a fault that
 * is always there hides the states that only its absence leads to. The same goes for the operator's changes.
 */
export function scenario(seed, random) {
  const harshness = seed % 3 === 0 ? 0 : random.pick([1, 3, 8]);
  const faults = Object.entries(FAULTS).map(([name, chance]) => [name, random.chance(0.5) ? chance * harshness : 0]);

  const [size, theme] = random.pick(STYLES);
  const midnight = Date.parse(random.pick(MIDNIGHTS));
  const changeChance = random.pick([0.15, 0.5, 0.8]);
  const drawn = {
    faults: Object.fromEntries(faults.filter(([, chance]) => chance > 0)),
    midnight,
    start: midnight - random.between(5000, 45_000),
    size,
    ...drawPolicies(seed, random, size, theme),
    changes: CHANGES.filter(() => random.chance(changeChance)),
    isolates: random.between(1, 4),
    requests: random.between(100, 250) * (size === "roomy" ? 2 : 1),
    skewMs: random.pick([0, 40, 2500]),
    latencyMs: random.pick([0, 3, 25]),
    receiverTrouble: random.pick([0, 0.3, 0.9]),
  };
  if (seed < FIRST_SEED_WITH_GRANTS) return drawn;
  // An erasure takes the books away, so it is rare here.
  const changes = drawn.changes.filter((name) => name !== "erase" || random.chance(0.2));
  return {
    ...drawn,
    changes: [...changes, "grant", ...GRANT_CHANGES.filter(() => random.chance(0.6))],
    grantSizes: random.pick([[1], [1, 3], [1, 3, 8, 40]]),
    // With only grants that never end, the books must balance to the unit.
    grantEnds: random.pick([["never"], ["never", "date"], ["never", "date", "period"]]),
  };
}
