import { existsSync, readFileSync } from "node:fs";

const bug = (name, file, right, wrong) => ({ name, file, right, wrong });

/** Mistakes that someone could make, each as one edit of a file under `src`. */
export const BUGS = [
  bug(
    "a window admits one too many",
    "core/limits/sliding-window.ts",
    "this.#total <= mayStay)",
    "this.#total <= mayStay + 1)",
  ),
  bug(
    "an entry leaves a window 1 ms late",
    "core/limits/sliding-window.ts",
    "start) <= this.#now)",
    "start) < this.#now)",
  ),
  bug(
    "a window's wait is 1 ms short",
    "core/limits/sliding-window.ts",
    "(index) - this.#now;",
    "(index) - this.#now - 1 || 1;",
  ),
  bug(
    "held money leaves room",
    "core/limits/quota.ts",
    "ceiling - this.#state.used - this.#state.held",
    "ceiling - this.#state.used",
  ),
  bug(
    "a refund lands in the next period",
    "core/counters/counters.ts",
    "if (counter.isPast?.(posting.takenAt))",
    "if (false)",
  ),
  bug("a bucket refunds what has refilled", "core/limits/token-bucket.ts", "later[0]?.[1] ?? amount", "amount"),
  bug("a bucket's takes are not stored", "core/limits/token-bucket.ts", "this.#level <= this.#storedLevel", "true"),
  bug("a key's usage is not stored", "core/counters/value-sets.ts", "rows.put(ROWS + value,", "void (ROWS + value,"),
  bug("a crash forgets a bucket's lead", "core/limits/token-bucket.ts", "lead: saved &&", "lead: undefined &&"),
  bug("a restart forgets when slots run out", "core/ledger/agenda.ts", "slots: [...this.#slots]", "slots: []"),
  bug("an old policy brings old numbers back", "core/settings/definitions.ts", "knownVersion <= version", "true"),
  bug(
    "new numbers wipe usage",
    "core/counters/counters.ts",
    "counter.retune(rule);",
    "counter.retune(rule); counter.reset(0);",
  ),
  bug("the clock runs backwards", "core/ledger/state.ts", "Math.max(this.now, now)", "now"),
  bug("ids are forgotten after 1 s", "core/requests/record.ts", "RECENT_MS = 60_000", "RECENT_MS = 1000"),
  bug("a deposit counts again", "core/ledger/funds.ts", "if (known) {", "if (false) {"),
  bug("an older update beats a newer", "core/requests/settlement.ts", "step <= (known.step ?? 0)", "false"),
  bug(
    "a second settlement counts",
    "core/requests/settlement.ts",
    'if (record.state.phase === "settled" && (release || !record.estimated))',
    "if (false)",
  ),
  bug(
    "an early cancel blocks nothing",
    "core/requests/settlement.ts",
    'this.#requests.note(id, { phase: "cancelled" })',
    "",
  ),
  bug(
    "own limits are not checked after an owner's answer",
    "core/ledger/admission.ts",
    "const admits = fits &&",
    "const admits = (fits || this.#borrower.hasLoans) &&",
  ),
  bug(
    "memory outlives a failed write",
    "objects/limiter/ledger-runner.ts",
    "this.#ledger = undefined;\n      throw error;",
    "throw error;",
  ),
  bug("a Worker that gives up does not cancel", "edge/client.ts", 'if (decision.outcome !== "admitted")', "if (false)"),
  bug("a Worker tries for 3 s only", "edge/client.ts", "KEEP_TRYING_MS = 25_000", "KEEP_TRYING_MS = 3000"),
  bug("a sent command passes for unsent", "edge/batcher.ts", "...(batch.sent ?", "...(false ?"),
  bug("a slot is not renewed in time", "edge/open-request.ts", "/ RENEWALS_PER_TTL", "* RENEWALS_PER_TTL"),
  bug(
    "a refusal is repeated past its wait",
    "edge/certain-refusals.ts",
    "Math.min(LONGEST_MS, refusal.certainMs)",
    "LONGEST_MS",
  ),

  // Team and platform limits.
  bug("no alarm sends a report again", "core/ledger/chores.ts", "parts.borrower.unsettled.length > 0", "false"),
  bug(
    "a refused request keeps its grant",
    "core/shared/borrower.ts",
    "?.asks ?? []) this.#giveBack(ask);",
    "?.asks ?? []) ask.granted.size > 0 && this.#waiting.set(id + 0, { checks: [], asks: [ask] });",
  ),
  bug("a crash forgets that a report is due", "core/shared/loans.ts", "saved.unreported ? NOW : NONE", "NONE"),
  bug(
    "an answer drops news that came after its report",
    "core/shared/loans.ts",
    "loan.others = {",
    "loan.used = Math.min(loan.used, sent.used); loan.others = {",
  ),
  bug(
    "a late report beats a newer",
    "core/shared/lender.ts",
    "const account = known ??",
    "if (known && report.number < known.number) known.number = 0; const account = known ??",
  ),
  bug(
    "a repeated report counts twice",
    "core/shared/lender.ts",
    "const account = known ??",
    "const account = (known?.number === report.number && known.answered ? undefined : known) ??",
  ),
  bug(
    "a report's totals count as new usage",
    "core/shared/reported.ts",
    "[totals.used - (before?.used ?? 0),",
    "[totals.used,",
  ),
  bug("an owner does not count what is lent as taken", "core/shared/lender.ts", "sum + loan.slack", "sum"),
  bug(
    "an owner lends again the slice of a silent borrower",
    "core/shared/lender.ts",
    "if (this.#isLent(report.incarnation, checks)) return LENT_AWAY;",
    "",
  ),
  bug("an owner refuses without recalling", "core/shared/lender.ts", "isTight || isBehind(holder)", "isBehind(holder)"),
  bug(
    "an owner forgets its borrowers in a crash",
    "core/shared/lender.ts",
    'rows.put("borrowers",',
    'void ("borrowers",',
  ),
  bug("a public request takes room that is lent", "core/ledger/admission.ts", "if (inTheWay) return inTheWay;", ""),
  bug("a slice is never used up", "core/shared/loans.ts", "loan.slack -= more", "loan.slack -= 0"),
  bug(
    "a recalled borrower keeps its slice",
    "core/shared/loans.ts",
    "Object.values(this.saved.loans)) this.close(loan);",
    "Object.values(this.saved.loans)) void loan;",
  ),
  bug(
    "a slice outlives its period",
    "core/shared/loans.ts",
    "if (now < loan.until) return loan;",
    "if (now < loan.until || loan.slack > 0) return loan;",
  ),
  bug(
    "a slice outlives a lowered cap",
    "core/shared/loans.ts",
    "!sameRule(old.rule, limit.rule) || old.definition",
    "old.definition",
  ),
  bug("a shared refund lands in the next period", "core/shared/borrower.ts", "takenAt < loan.at &&", "false &&"),
  bug(
    "a slice's requests are dated too early",
    "core/shared/reported.ts",
    "[now - ageMs, taken]",
    "[now - 2 * ageMs, taken]",
  ),

  // Leases.
  bug(
    "a bucket refills into room that is on lease",
    "core/leases/lease.ts",
    "apart: isRate(type) ?",
    'apart: type === "sliding-window" ?',
  ),
  bug("an isolate spends past its lease's end", "edge/edge-leases.ts", " || now >= askedAt + terms.ttlMs", ""),
  bug(
    "a lease is timed from its answer",
    "edge/edge-leases.ts",
    "terms: answer, askedAt,",
    "terms: answer, askedAt: now,",
  ),
  bug(
    "an isolate spends past its lease's amount",
    "edge/edge-leases.ts",
    "(cost[unit] ?? 0) > left(unit)",
    "left(unit) <= 0",
  ),
  bug(
    "a lease's unused quota is not given back",
    "core/leases/leases.ts",
    "held: lease.isOverdue ? 0 : back",
    "held: 0",
  ),
  bug(
    "a lapsed lease is not counted",
    "core/leases/leases.ts",
    "this.#countRates(lease, amounts, Math.min(now, dueAt(lease)));",
    "",
  ),
  bug(
    "a lease that never comes back is billed",
    "core/leases/leases.ts",
    "held: -amount, isUnbilled: true",
    "held: -amount",
  ),
  bug("a lease that never comes back stays held", "core/ledger/chores.ts", "leases.expire(now)", "leases"),
  bug("a change does not wait for leases", "core/ledger/ledger.ts", "if (draining) return draining;", ""),

  // Clocks that disagree.
  bug(
    "an owner counts a report from a period that it has not reached",
    "core/shared/lender.ts",
    "totals.at >= (counter.periodEnd ?? Infinity)",
    "false",
  ),
  bug(
    "a borrower that is behind spends in a period that is over",
    "core/shared/lender.ts",
    "checked.counter.isPast?.(loan.at)",
    "false",
  ),

  // Erasure.
  bug(
    "an erasure leaves the rows",
    "objects/limiter/ledger-runner.ts",
    "isErased ? this.#clear()",
    "false ? this.#clear()",
  ),
  bug("an erasure does not report", "core/ledger/erasure.ts", "if (owner !== undefined)", "if (false)"),
  bug(
    "an erasure leaves slots and holds at their owners",
    "core/ledger/erasure.ts",
    "if (borrower.hasLoans || events.isOn)",
    "if (false)",
  ),
  bug(
    "a request of an erased account is charged to the new one",
    "core/requests/settlement.ts",
    "mark.incarnation !== this.#state.head.incarnation",
    "false",
  ),
  bug(
    "a new account is taken for its erased namesake",
    "core/ledger/state.ts",
    "incarnation: this.#nonce",
    'incarnation: this.key("a1")?.id ?? this.#nonce',
  ),
  bug("an erasure bills nothing", "core/ledger/erasure.ts", "counters.endPeriods(key)", "void key"),

  // Resets.
  bug(
    "a refund from before a reset comes out of later requests",
    "core/requests/postings.ts",
    "const { wiped = 0 } = charge;",
    "const wiped = 0;",
  ),
  bug(
    "a reset wipes requests that came after it",
    "core/requests/requests.ts",
    "record.resets = head.resets",
    "record.resets = 0",
  ),
  bug("a reset frees what is held", "core/limits/quota.ts", "state.used = used;", "state.used = used; state.held = 0;"),
  bug("a reset leaves a block", "core/counters/counters.ts", "set.resetPenalty(address);", ""),

  // Addresses.
  bug("an address forgets its usage early", "core/ledger/ledger.ts", "state.counters.clearsAt()", "0"),
  bug("an address forgets its block early", "core/counters/counter-set.ts", "...this.#penalties.values(), ", ""),
  bug("an address forgets its requests early", "core/ledger/ledger.ts", "requests.keptUntil", "0"),
  bug(
    "an idle address stays",
    "objects/limiter/ledger-runner.ts",
    "Math.min(ledger.wakeAt(), ledger.forgettableAt())",
    "ledger.wakeAt()",
  ),

  // Penalties.
  bug(
    "a refusal during a block counts",
    "core/ledger/checks.ts",
    "penalty?.waitMs(now) === 0",
    "penalty !== undefined",
  ),
  bug("a block does not double", "core/limits/penalty.ts", "this.#blockMs * 2", "this.#blockMs"),
  bug("a block passes its longest", "core/limits/penalty.ts", "terms.maxBlockMs", "Infinity"),
  bug(
    "a refusal counts before the requests in flight do",
    "core/limits/penalty.ts",
    "this.#undecided.length === 0 &&",
    "",
  ),
  bug("a block is left out of the wait", "core/ledger/checks.ts", "Math.max(blockMs, placeMs,", "Math.max(placeMs,"),

  // Shadow limits.
  bug("a refusal names a shadow limit", "core/ledger/checks.ts", "by = enforced", "by = limits"),
  bug("a shadow limit refuses", "core/ledger/checks.ts", "over && !limit.definition.shadow", "over"),
  bug(
    "a shadow rate counts what it would have refused",
    "core/ledger/checks.ts",
    "definition.shadow === true",
    "false",
  ),
  bug("a shadow limit lengthens a wait", "core/ledger/checks.ts", "rateWaits = enforced", "rateWaits = limits"),
  bug("a shared shadow limit is asked first", "core/settings/rules.ts", "!definition.shadow &&", ""),

  // Retries of a hold.
  bug("a lapsed retry is charged its estimate", "core/requests/settlement.ts", "...actual }", "}"),
  bug("a retry's declared cost is refunded", "core/requests/settlement.ts", "declared.includes(unit)", "false"),
  bug("a retry is charged in full", "core/requests/settlement.ts", "declared.includes(unit)", "true"),
  bug("a Worker forgets what was declared", "edge/progress.ts", "declared] : before.declared", "declared] : undefined"),

  // The history.
  bug(
    "a late cost lands on the day of its settlement",
    "core/history/history.ts",
    "days.charge(record, cost);",
    "days.charge(before ? { ...record, at: Date.now() } : record, cost);",
  ),
  bug(
    "a lease's unused cost stays in the history",
    "core/leases/leases.ts",
    "[unit, used[unit] as number]",
    "[unit, released[unit] as number]",
  ),
  bug(
    "counts wait for another write",
    "objects/limiter/ledger-runner.ts",
    "!hasUnsavedCounts || this.#countsTimerIsSet",
    "true",
  ),
  bug("a lowered limit turns usage into overage", "core/limits/quota.ts", "rule.limit < this.rule.limit", "false"),
  bug(
    "a withdrawal turns usage into overage",
    "core/limits/quota.ts",
    "if (deposited < state.deposited) this.#keepIncluded",
    "if (false) this.#keepIncluded",
  ),

  // Events.
  bug(
    "a correction sends no event",
    "core/history/periods.ts",
    "row.revision + 1 }, true)",
    "row.revision + 1 }, false)",
  ),
  bug("a quiet key's period never closes", "core/counters/value-sets.ts", "closesAt !== planned", "false"),
  bug(
    "a restart forgets which alerts were sent",
    "core/counters/counter-set.ts",
    ".alerts = alerts;",
    ".alerts = undefined;",
  ),
  bug(
    "an event is given up after one try",
    "core/history/outbox.ts",
    "now >= (stored.resentAt ?? stored.at) + KEPT_MS",
    "true",
  ),
  bug(
    "a period closes under the limit of its last use",
    "core/counters/counters.ts",
    "Math.max(rule.calendarSince ?? 0, closedAt) <= lastInstant",
    "false",
  ),
  bug("a period in shadow sends an event", "core/history/periods.ts", "!period.shadow", "true"),

  // Changes that no request brings, and the bill for a limit in shadow.
  bug("an admin call teaches nothing", "core/ledger/ledger.ts", 'has(command, "storesDefinitions")', "false"),
  bug("an announced policy is not learnt", "core/ledger/changes.ts", "if (state.isMade)", "if (false)"),
  bug("a change does not reach an idle key", "core/ledger/changes.ts", 'retuneKeys(state, "");', ""),
  bug(
    "use in shadow is billed once shadow ends",
    "core/limits/quota.ts",
    "used - inShadow - included",
    "used - included",
  ),
  bug(
    "a balance runs up debt in shadow",
    "core/limits/balance.ts",
    "(this.rule.shadow && this.#state.inShadow)",
    "this.#state.inShadow",
  ),
  bug("shadow forgives earlier overage", "core/limits/quota.ts", "if (!isUnbilled) state.isEnforced = true;", ""),

  // Renames, and what comes to an end.
  bug("a renamed limit starts from nothing", "core/limits/definition.ts", "storedAs?.[0] ?? name", "name"),
  bug(
    "a key's change does not wait for leases",
    "core/protocol/traits.ts",
    "changeKey: {\n    makesLasting: true,\n    endsRefusals: true,\n    endsLeases: true,",
    "changeKey: {\n    makesLasting: true,\n    endsRefusals: true,",
  ),
  bug(
    "a timed override erases the standing one",
    "core/settings/overrides.ts",
    "override = timed ? { ...timed, standing }",
    "override = timed ? timed",
  ),
  bug("a timed plan never ends", "core/settings/profile.ts", "timedPlan.until > now", "true"),
  bug("lower numbers put a bucket in debt", "core/limits/token-bucket.ts", "* to + debt", "* to + level"),
  bug("a rotated secret outlives its grace", "core/settings/keys.ts", "former.until", "NEVER"),
  bug("a lease outlives its key", "core/leases/leases.ts", "keyTerms?.expiresAt", "undefined"),

  // Counts by value, and waiting for room.
  bug(
    "a sweep deletes a value that still counts",
    "core/counters/value-sets.ts",
    "goneAt(set) > now",
    "goneAt(set) > now + 5000",
  ),
  bug("an empty value is never swept", "core/counters/value-sets.ts", "this.#plan(goneAt(set));\n        rows", "rows"),
  bug("keys share a value's count", "core/counters/address.ts", '(ofKey ?? "") + BEFORE_HASH', "BEFORE_HASH"),
  bug("a value's refusal gives nothing back", "edge/limited-request.ts", "taken.map((each)", "[].map((each)"),
  bug("each try of a waiting request is a refusal", "edge/waiting.ts", "definitions, waiting: true", "definitions"),

  // Grants, and periods that close ahead of their time.
  bug("a pack ends with the month", "core/limits/quota.ts", "if (grants.length > 0) this.#state.grants = grants;", ""),
  bug(
    "a pack is full again each month",
    "core/limits/grants.ts",
    "endsAt, left, paid: 0 }",
    "endsAt, left: left + paidBy(grants), paid: 0 }",
  ),
  bug(
    "a grant outlives its date",
    "core/ledger/funds.ts",
    "at: now, endsAt,",
    "at: now, endsAt: endsAt && 2 ** 53 - 1,",
  ),
  bug(
    "grants are spent in the order of their sale",
    "core/limits/grants.ts",
    "(a, b) => endOf(a, periodEnd) - endOf(b, periodEnd))",
    "() => 0)",
  ),
  bug("a refund to a grant is lost", "core/limits/grants.ts", "if (!grant.isOver) grant.left += part;", ""),
  bug("a refund revives a grant that is over", "core/limits/grants.ts", "if (!grant.isOver) grant.left", "grant.left"),
  bug("a new grant leaves overage unpaid", "core/limits/quota.ts", "grant);\n    this.#apportion();", "grant);"),
  bug(
    "a late cost is paid by a pack for free",
    "core/limits/quota.ts",
    "grant.left = (grants.get(grant.id) as Grant).left;",
    "grant.left = Math.max(grant.left, (grants.get(grant.id) as Grant).left);",
  ),
  bug(
    "a reversal takes every grant",
    "core/limits/quota.ts",
    "return grant ? endGrant(grant) : 0;",
    "const left = grant?.left ?? 0; this.grants.forEach(endGrant); return left;",
  ),
  bug("a reversal counts again", "core/ledger/funds.ts", "if (known) return answer(state, limit, known, true);", ""),
  bug(
    "a closing leaves the keys' periods",
    "core/counters/counters.ts",
    "closedAt > 0 &&",
    "closedAt > 0 && set.value === undefined &&",
  ),
  bug(
    "a closing bills the new plan",
    "core/counters/counters.ts",
    "calendarSince ?? 0, closedAt)",
    "calendarSince ?? 0, 0)",
  ),
  bug("a trial's end closes nothing", "core/settings/rules.ts", "rule.closesAt = until;", "void until;"),
  bug(
    "a restore loses the ended periods",
    "core/store/restoration.ts",
    'case "member":',
    'case "member": case "period":',
  ),
];

/** Whether the code has changed so that the edit has no one place. */
export function isStale({ file, right }) {
  const path = new URL(`../../src/${file}`, import.meta.url);
  return !existsSync(path) || readFileSync(path, "utf8").split(right).length !== 2;
}
