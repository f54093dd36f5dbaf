import { drawAnswer } from "./origin.ts";
import { LimitedRequest, LimiterClient, tryAdmission, valueObject, waitForRoom } from "./product.ts";

const TIMEOUT_MS = 2000;
const BUDGET_SHARE = 0.75;
/** The longest that the origin may take for its headers, or for its body. */
const PAUSES_MS = [0, 40, 40, 600, 3000, 11_000];

const subjectOf = (command) => command.admission?.id ?? command.id;

/** The production client, which tells of each call that it makes and how that went. */
class WatchedClient extends LimiterClient {
  watch;
  /** By request, what hears of each object's own decision. */
  listeners = new Map();

  admit(object, command, ...rest) {
    const decided = this.listeners.get(command.id)?.(object);
    const decision = super.admit(object, command, ...rest);
    if (decided) void Promise.resolve(decision).then(decided);
    return decision;
  }

  ask(object, command, ...rest) {
    const answered = this.watch(object, command);
    const answer = super.ask(object, command, ...rest);
    void answer.then(answered);
    return answer;
  }
}

/** A Worker's isolate. It takes each request through the production code, in the middleware's order. */
export class Isolate {
  /** Of the policy that it has. */
  version;
  #world;
  #id;
  #connection;
  #dead = false;
  /** By object and id, the admissions and leases that it has asked for, as the history has them. */
  #subjects = new Map();

  constructor(world, id, version) {
    this.#world = world;
    this.#id = id;
    this.version = version;
    const { skewMs } = world.scenario;
    const aheadMs = world.random.between(-skewMs, skewMs);
    // Its timers ring late, so that a lease's end cannot rest on them alone.
    const clock = {
      now: () => world.scheduler.now + aheadMs,
      after: (ms, work) => {
        const timer = setTimeout(
          work,
          ms + (world.strikes("lateAlarm") ? world.random.between(0, 400) : world.latency()),
        );
        return () => clearTimeout(timer);
      },
    };
    const transport = {
      send: (object, commands, timeoutMs) =>
        this.#dead ? new Promise(() => {}) : world.network.call(object, commands, timeoutMs * BUDGET_SHARE),
      waitUntil: () => {},
      onLost: (object, command) => this.#note(this.#subjects.get(`${object} ${subjectOf(command)}`), "lostAt"),
    };
    const client = new WatchedClient(transport, clock);
    client.watch = (object, command) => this.#watch(object, command);
    this.#connection = { client, clock };
  }

  /** Its requests run on, to clear their timers, but nobody hears of them again. */
  kill() {
    this.#world.record({ type: "death", isolate: this.#id });
    this.#dead = true;
  }

  /** One try, as an admin call makes. */
  async ask(object, command) {
    const result = await this.#connection.client.ask(object, command, TIMEOUT_MS);
    return this.#dead ? { outcome: "unavailable" } : result;
  }

  /**
   * A request from start to end. `onDecision` hears of its last decision, and `nameWork` gives the id under which
   * the origin holds its work. Resolves to the admission by its account or the platform, if it got that far.
   */
  async serve({ route: index, address, caller, value, cost }, { onDecision, nameWork }) {
    const { random, scheduler, policies, scenario } = this.#world;
    const { version } = this;
    const [policy, document] = [policies[version - 1], scenario.documents[version - 1]];
    const route = policy.routes[index];
    const request = Object.assign(new LimitedRequest(this.#connection, policy), {
      route,
      requestId: this.#world.newRequestId(),
      log: () => {},
    });
    const { addressLimits, mainLimits, valueLimits } = route;
    const values =
      value && Object.fromEntries(route.limits.flatMap(({ definition, by }) => (by ? [[definition.name, value]] : [])));
    const others = valueLimits.map((limits) => {
      const [{ name, storedAs = [name] }] = limits.definitions;
      return { object: valueObject(storedAs[0], value), limits, cost };
    });
    const main = route.public ? { object: "platform" } : { object: `account:${caller.account}`, caller };
    const questions = [
      { object: `ip:${address}`, limits: addressLimits, cost, values },
      { ...main, limits: mainLimits, cost, values, others: others.length > 0 ? others : undefined },
    ].filter((question) => question.caller || question.others || question.limits.definitions.length > 0);

    const admissions = [];
    for (const question of questions) {
      if (this.#dead || admissions.some(({ decision }) => decision.outcome !== "admitted")) break;
      const about = { version, route: index, label: route.label, value };
      if (route.waitMs && !policy.shadow) admissions.push(...(await this.#wait(request, question, about)));
      else if (question.others) admissions.push(...(await this.#admitAtAll(request, question, about)));
      else admissions.push(await this.#admit(request, question, about));
    }
    const last = admissions.at(-1);
    const isAdmitted = !this.#dead && last.decision.outcome === "admitted";
    onDecision?.(last, isAdmitted);
    // A refusal is a 4xx, which leaves the request counted at its address.
    const answer = isAdmitted
      ? drawAnswer(random, document, document.routes[index], route.hold && nameWork(last))
      : [{ uncounted: [], ended: true }];
    for (const news of answer) {
      if (isAdmitted) await scheduler.sleep(random.between(0, random.pick(PAUSES_MS)));
      const report = { news, from: this.#world.moment() };
      for (const { reports } of this.#dead ? [] : admissions) reports.push(report);
      await request.report(news);
      this.#note(report, "to");
    }
    return isAdmitted && !this.#dead ? last : undefined;
  }

  async #admit(request, question, about, admit = () => request.admit(question)) {
    const { object, caller, cost } = question;
    const id = request.requestId;
    const admission = this.#open({ type: "admission", id, object, caller, cost, ...about, reports: [] });
    const decision = await admit();
    if (this.#dead) return admission;
    if (decision.outcome === "admitted" && !admission.askedAt) this.#world.count("admitOnLease");
    return Object.assign(admission, { decision, to: this.#world.moment() });
  }

  /** Gives an admission for each object that was asked, the first one last. One that was given back is `undone`. */
  async #admitAtAll(request, question, about, admit = () => request.admit(question)) {
    const { listeners } = this.#connection.client;
    const id = request.requestId;
    const answers = new Map();
    listeners.set(id, (object) => {
      const { caller, cost } = [question, ...question.others].find((each) => each.object === object);
      if (this.#dead) return undefined;
      const admission = this.#open({ type: "admission", id, object, caller, cost, ...about, reports: [] });
      answers.set(admission, {});
      return (decision) => this.#dead || answers.set(admission, { decision, to: this.#world.moment() });
    });
    const { outcome } = await admit();
    listeners.delete(id);
    for (const [admission, answer] of answers) {
      const isUndone = outcome !== "admitted" && answer.decision?.outcome === "admitted";
      if (!isUndone) Object.assign(admission, answer);
      else if (!this.#dead)
        Object.assign(admission, { decision: { outcome: "undone", as: outcome }, to: this.#world.moment() });
    }
    return [...answers.keys()].toReversed();
  }

  /** Each try is an admission of its own. Gives those of the try that was admitted, or else only the decision. */
  async #wait(request, question, about) {
    const { object } = question;
    const { waitMs } = request.route;
    const wait = this.#world.record({ type: "wait", object, waitMs, version: about.version });
    let admissions;
    const attempt = async () => {
      if (this.#dead) return { outcome: "unavailable" };
      request.requestId = this.#world.newRequestId();
      let decision;
      const args = [request, question, { ...about, isTry: true }, () => (decision = tryAdmission(request, question))];
      const isRetry = admissions !== undefined;
      admissions = question.others ? await this.#admitAtAll(...args) : [await this.#admit(...args)];
      if (isRetry && (await decision).outcome === "admitted") this.#world.count("admitAfterWait");
      return decision;
    };
    const decision = await waitForRoom(request, question, { waitMs }, attempt);
    if (!this.#dead) Object.assign(wait, { outcome: decision.outcome, to: this.#world.moment() });
    return decision.outcome === "admitted" ? admissions : [{ decision, reports: [] }];
  }

  #watch(object, command) {
    const { op, id, want, limits } = command;
    if (op === "lease" && !this.#dead) this.#open({ type: "lease", id, object, label: limits.route, amounts: want });
    const subject = this.#subjects.get(`${object} ${subjectOf(command)}`);
    if (op === "admit") this.#note(subject, "askedAt");
    if (op === "return") this.#note(subject, "givenBackAt");
    return ({ outcome, amounts = {} }) => {
      if (outcome === "unavailable") this.#note(subject, "troubledAt");
      else if (op === "cancel") this.#note(subject, "cancelledAt");
      else if (op === "return") this.#note(subject, "to");
      else if (op === "lease" && !this.#dead) {
        subject.amounts = amounts;
        if (outcome === "done") this.#world.count("grantLease");
        else this.#note(subject, "to");
      }
    };
  }

  #open(event) {
    this.#subjects.set(`${event.object} ${event.id}`, event);
    return this.#world.record(Object.assign(event, { isolate: this.#id }));
  }

  /** Notes when something first happened. */
  #note(subject, field) {
    if (subject && !this.#dead) subject[field] ??= this.#world.moment();
  }
}
