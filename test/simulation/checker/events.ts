import { firstName, isShared } from "./run.ts";

const endOf = ({ end }) => (end === null ? Infinity : Date.parse(end));

function checkIds(run) {
  const [bodies, ids] = [new Map(), new Map()];
  for (const delivery of run.all("delivery")) {
    run.about = delivery;
    const { object, id, body, from } = delivery;
    const text = JSON.stringify(body);
    if (!bodies.has(id)) bodies.set(id, text);
    run.expect(text === bodies.get(id), "events: an id always has the same body", () => ({
      first: bodies.get(id),
      text,
    }));
    // A hold that is held again may be billed by estimate again, a balance may fall again, and an erased account starts anew.
    if (!["period.closed", "limit.reached"].includes(body.type) || run.erasures(object).length > 0) continue;
    const { limit, key, start, end, percent, revision } = body.data;
    const subject = [object, body.type, firstName(limit), key, percent ? start : end, percent, revision].join();
    if (!ids.has(subject)) ids.set(subject, id);
    run.expect(id === ids.get(subject), "events: each alert and each revision has one id", () => subject);
    if (body.type === "period.closed")
      run.expect(
        endOf(body.data) <= run.clock(object, from, from)[1],
        "events: a period closes only once it has ended",
        () => body,
      );
  }
}

function checkAlerts(run, counter) {
  const { limit, owner, key, uses } = counter;
  const alerts = run
    .all("delivery", owner)
    .filter(
      ({ body: { type, data } }) =>
        type === "limit.reached" && firstName(data.limit) === limit.name && data.key === key,
    );
  // An alert names the end that its period was to have.
  const periodOf = ({ body: { data } }) => (!isShared(limit) ? counter.periodAt(Date.parse(data.start)) : endOf(data));
  for (const alert of alerts) {
    run.about = alert;
    const { used, percent } = alert.body.data;
    const end = periodOf(alert);
    const most = counter.most(0, alert.from, { periods: [end, end] });
    const callers = isShared(limit) ? [undefined, ...uses.map(({ admission }) => admission)] : [undefined];
    const lowest = Math.min(...callers.map((caller) => counter.terms(0, alert.from, caller).size.least));
    const isReached = used <= most && used * 100 >= percent * (lowest + counter.deposited(0, alert.from, end).least);
    run.expect(isReached, "events: an alert comes only for what was reached", () => ({ most, lowest, alert }));
  }
  if (isShared(limit) || counter.erasures.length > 0) return;
  for (const end of new Set(uses.map(({ periods }) => periods[0]))) {
    const at = Math.min(run.quietAt, run.whenShown(owner, end)[0] - 1);
    const { size, mayBeUnbilled } = counter.terms(0, at);
    // Alerts leave out open holds, leases that are out, and estimates that await their cost. A hold that runs out is
    // noticed a while later, when its period may be over.
    const isOver = ({ admission: { reports, troubledAt }, lease, steps }) =>
      !troubledAt &&
      reports.at(-1)?.news.ended &&
      reports.at(-1).to < at - 100 &&
      !(lease?.until > at) &&
      (!steps[1].held || steps.some((step) => step.by < at && !step.held && !step.lapses && step !== steps[0]));
    const used = mayBeUnbilled ? 0 : counter.least(at, at, { period: end, only: isOver });
    const highest = size.most + counter.deposited(0, at, end).gains;
    for (const percent of limit.alert_at.filter((each) => used > 0 && used * 100 >= each * highest)) {
      const isSent = alerts.some(
        (alert) => alert.accepted && alert.body.data.percent === percent && periodOf(alert) === end,
      );
      run.expect(isSent, "events: each alert is delivered", () => ({
        counter: counter.name,
        end,
        percent,
        used,
        highest,
      }));
    }
  }
}

/** Judges what the receiver of events was sent. bills.ts judges the figures of ended periods. */
export function checkEvents(run, counters) {
  checkIds(run);
  for (const counter of counters.all) if (counter.limit.alert_at) checkAlerts(run, counter);
}
