import { exactText, type Measure } from "../../../policy/typed-amount.ts";
import type { Numbers } from "../../api/views.ts";
import type { Backend } from "../../backend.ts";
import { AdminError, refuse } from "../../error.ts";
import { resetAccount } from "../../operations/accounts.ts";
import { isResettable } from "../../operations/checks.ts";
import { amountOf, instantOf, minuteOf, weightIn, windowOf } from "../form-values.ts";
import type { Query } from "../links.ts";
import { readingsOf } from "../meters/reading.ts";
import type { Done } from "../parts/notice.tsx";
import {
  type Figures,
  getFigures,
  layerOf,
  overridable,
  overrideState,
  setOverrides,
  showsTimed,
  subjectOf,
  updateOf,
} from "../subject.ts";
import { LimitPage, RESET_FIELD, ResetPage } from "./limit-forms.tsx";
import { type Change, simpleChange } from "./routes.tsx";
import { WeightPage } from "./weight-form.tsx";

function measureOf({ policy }: Backend, name: string): Measure {
  const limit = policy.limits.get(name);
  if (!limit) throw new AdminError(404, `The policy has no limit named ${JSON.stringify(name)}.`);
  return { unit: limit.definition.unit, currency: policy.currency };
}

async function limitState(backend: Backend, { name = "", layer, ...query }: Query): Promise<Query> {
  const figures = await getFigures(backend, subjectOf(query));
  const isTimed = showsTimed(figures, name, layer);
  const { limit, window, burst, overage, weight } = layerOf(figures, name, isTimed) ?? {};
  const text = (amount?: number | "unlimited"): string | undefined =>
    amount === undefined ? undefined : exactText(amount, measureOf(backend, name));
  return {
    is_timed: String(isTimed),
    limit: text(limit),
    window,
    burst: text(burst),
    overage: text(overage),
    weight: weight?.toString(),
    until: isTimed ? minuteOf(figures.overrides[name]?.until) : undefined,
  };
}

const bothOverrides: Change["state"] = async (backend, { name = "", ...query }) =>
  overrideState(await getFigures(backend, subjectOf(query)), name);

/** The numbers in an override's form. An empty field is undefined. */
function typedNumbers(backend: Backend, name: string, form: Query): Numbers {
  if (backend.policy.shares.has(name)) return { weight: weightIn(form) };
  const measure = measureOf(backend, name);
  return {
    limit: amountOf(form, "limit", { ...measure, mayBeUnlimited: true }),
    window: windowOf(form.window),
    burst: amountOf(form, "burst", measure) as number | undefined,
    overage: amountOf(form, "overage", { ...measure, mayBeUnlimited: true }),
  };
}

/** Says so if less has changed than the operator may think. */
function noticeOf(name: string, isTimed: boolean, before: Figures, after: Figures): Done {
  if (!isTimed && after.overrides[name]?.until) return "savedUnderTimed";
  const burst = after.details[name]?.burst;
  const isRaised = rank(after.limits[name]?.limit) > rank(before.limits[name]?.limit);
  return isRaised && burst !== undefined && burst === before.details[name]?.burst ? "savedSameBurst" : "saved";
}

const rank = (limit: number | "unlimited" = 0): number => (limit === "unlimited" ? Infinity : limit);

export const limitChanges: Record<string, Change> = {
  "/limit": {
    action: updateOf,
    async show(backend, { name = "", layer, ...query }) {
      const subject = subjectOf(query);
      const figures = await getFigures(backend, subject);
      if (!overridable(backend.policy, subject, figures).includes(name))
        throw new AdminError(404, `There is no limit named ${JSON.stringify(name)} here.`);
      if (backend.policy.shares.has(name)) return <WeightPage {...{ subject, figures, name, layer }} />;
      return <LimitPage {...{ subject, figures, name, layer }} measure={measureOf(backend, name)} />;
    },
    state: limitState,
    async save(backend, form, { edited }) {
      const { name = "", layer } = form;
      const typed = typedNumbers(backend, name, form);
      const subject = subjectOf(form);
      const before = await getFigures(backend, subject);
      const [wasTimed, isTimed] = [layer === "timed", form.until !== undefined];
      // Emptying a field removes its number, but only from the override that the form showed.
      const shown = wasTimed === isTimed ? layerOf(before, name, isTimed) : undefined;
      const numbers = Object.entries(typed).map(([field, value]) => {
        const isEmptied = field in form && shown?.[field as keyof typeof typed] !== undefined;
        return [field, value ?? (isEmptied ? null : undefined)];
      });
      // Clearing a timed override's end ends it, and the form's numbers go to the standing override.
      const typedEnd = instantOf(form.until) ?? (wasTimed ? null : undefined);
      // The form holds the present end only to the minute.
      const until = isTimed && !edited.has("until") ? before.overrides[name]?.until : typedEnd;
      const after = await setOverrides(backend, subject, { [name]: { ...Object.fromEntries(numbers), until } });
      if (Object.values(typed).every((number) => number === undefined)) return wasTimed ? "ended" : "removed";
      return noticeOf(name, isTimed, before, after);
    },
  },
  "/end-override": {
    action: updateOf,
    state: bothOverrides,
    async save(backend, { name = "", ...form }) {
      await setOverrides(backend, subjectOf(form), { [name]: { until: null } });
      return "ended";
    },
  },
  "/remove-override": {
    action: updateOf,
    state: bothOverrides,
    async save(backend, { name = "", ...form }) {
      await setOverrides(backend, subjectOf(form), { [name]: null });
      return "removed";
    },
  },
  "/reset": {
    action: "account.reset",
    async show(backend, { account = "", key }) {
      const names = backend
        .limits("account", "key")
        .definitions.flatMap((each) => (isResettable(each) ? each.name : []));
      const readings = readingsOf(await getFigures(backend, { account, key }));
      return <ResetPage subject={{ account, key }} readings={readings.filter(({ name }) => names.includes(name))} />;
    },
    async save(backend, { account = "", key, ...form }) {
      const ticked = Object.keys(form).filter((field) => field.startsWith(RESET_FIELD));
      if (ticked.length === 0) refuse([], "Choose at least one limit");
      await resetAccount(backend, account, { key, limits: ticked.map((field) => field.slice(RESET_FIELD.length)) });
      return "reset";
    },
  },
  "/dismiss": simpleChange("dismissOrphan", "dismissed"),
};
