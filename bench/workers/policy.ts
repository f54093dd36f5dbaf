const route = (name, ...limits) => ({ paths: [`/${name}`], limits });

export const policy = {
  dialect: "coded",
  limits: {
    bucket: { type: "token-bucket", limit: 10_000_000, window: "10s" },
    leased: { type: "token-bucket", limit: 10_000_000, window: "10s", lease: true },
    window: { type: "sliding-window", limit: 10_000_000, window: "60s" },
    credits: { type: "quota", limit: 1_000_000_000, period: "month" },
    small: { type: "token-bucket", limit: 20, window: "1s" },
    trickle: { type: "token-bucket", limit: 60, window: "60s" },
    brief: { type: "sliding-window", limit: 5, window: "5s" },
    slots: { type: "concurrency", limit: 1000 },
    spend: { type: "spend", limit: 1_000_000_000, period: "month" },
    shared: { type: "spend", per: "platform", limit: 1_000_000_000, period: "day" },
  },
  routes: [
    route("bucket", "bucket"),
    route("leased", "leased"),
    route("small", "small"),
    route("credits", "window", "credits"),
    route("brief", "brief"),
    route("flood", "trickle"),
    { ...route("paid", "bucket", "slots", "spend"), cost: { money: 1 } },
    { ...route("shared", "shared"), cost: { money: 1 } },
  ],
};
