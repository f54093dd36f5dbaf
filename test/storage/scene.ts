// What the stored fixtures were made with. A fixture is never made again: a new format gets a new one.

export const DEPLOYED = 'routes = [{ paths = ["/*"], limits = [] }]';

export const PUSHED = `
  dialect = "coded"
  plans.pro = { window = { limit = 300 } }
  routes = [
    { paths = ["/api"], limits = ["window", "bucket", "credits"] },
    { paths = ["/stream"], limits = ["slots"] },
    { paths = ["/task"], limits = ["balance", "key-daily", "team", "platform"], cost = { money = 100 }, hold = { kind = "task", id = { json = "/id" }, ttl = "1h" } },
    { paths = ["/login"], limits = ["address"], public = true },
  ]
  [limits]
  window = { type = "sliding-window", limit = 5, window = "1h", count_rejected = true }
  bucket = { type = "token-bucket", limit = 1000, window = "1d" }
  credits = { type = "quota", limit = 1000, period = "month", time_zone = "Europe/Madrid" }
  slots = { type = "concurrency", limit = 1, ttl = "1m" }
  balance = { type = "balance" }
  key-daily = { type = "spend", per = "key", period = "day", limit = "unlimited" }
  team = { type = "spend", per = "team", period = "month", limit = "unlimited" }
  platform = { type = "spend", per = "platform", period = "total", limit = "unlimited" }
  address = { type = "sliding-window", per = "ip", limit = 1, window = "1m", penalty = { after = 2, within = "1m", block = "1h" } }
`;

const VIEWS = [
  "/policy",
  "/accounts",
  "/accounts/acme",
  "/accounts/acme/holds",
  "/accounts/acme/usage?by=route",
  "/accounts/acme/requests",
  "/accounts/acme/deposits",
  "/accounts/closed",
  "/policy/history",
  "/audit?limit=5",
  "/tokens",
  "/teams/red",
  "/addresses/192.0.2.1",
];
export const OBJECTS = [
  "directory",
  "account:acme",
  "account:busy",
  "account:wide",
  "account:restored",
  "team:red",
  "platform",
  "ip:192.0.2.1",
];

export async function viewsOf(gateway) {
  return Object.fromEntries(await Promise.all(VIEWS.map(async (path) => [path, await gateway.must("GET", path)])));
}
