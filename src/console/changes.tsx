import { type Context, type Env, Hono } from "hono";
import type { Backend } from "../admin/backend.ts";
import { AdminError } from "../admin/error.ts";
import { getKey, revokeKey } from "../admin/keys.ts";
import { amountOf, formOf, instantOf } from "./form.ts";
import { RevokePage } from "./pages/key.tsx";
import { LimitPage } from "./pages/limit.tsx";
import { render } from "./parts/layout.tsx";
import type { Done } from "./parts/notice.tsx";
import { getFigures, type Subject, setOverrides, subjectLink, subjectOf } from "./subject.ts";

const finish = (c: Context, subject: Subject, done: Done): Response => c.redirect(subjectLink(subject, { done }), 303);

/** The operator's forms. Each ends in a redirect, so that reloading repeats nothing. */
export function changeRoutes<E extends Env>(backendOf: (c: Context<E>) => Promise<Backend>): Hono<E> {
  return new Hono<E>()
    .get("/limit", async (c) => {
      const { name = "", ...query } = c.req.query();
      const subject = subjectOf(query);
      const figures = await getFigures(await backendOf(c), subject);
      if (!Object.hasOwn(figures.limits, name))
        throw new AdminError(404, `There is no limit named ${JSON.stringify(name)} here`);
      return render(c, <LimitPage {...{ subject, figures, name }} />);
    })
    .post("/limit", async (c) => {
      const [form, backend] = await Promise.all([formOf(c), backendOf(c)]);
      const { name = "", limit, window, burst, overage, until } = form;
      const subject = subjectOf(form);
      try {
        const override = {
          limit: amountOf(limit),
          window,
          burst: amountOf(burst),
          overage: amountOf(overage),
          until: instantOf(until),
        };
        await setOverrides(backend, subject, { [name]: override });
        return finish(c, subject, "saved");
      } catch (error) {
        if (!(error instanceof AdminError && error.status === 400)) throw error;
        const figures = await getFigures(backend, subject);
        if (!Object.hasOwn(figures.limits, name)) throw error;
        return render(c, <LimitPage {...{ subject, figures, name }} sent={form} problems={error.problems} />, 400);
      }
    })
    .post("/remove-override", async (c) => {
      const { name = "", ...form } = await formOf(c);
      const subject = subjectOf(form);
      await setOverrides(await backendOf(c), subject, { [name]: null });
      return finish(c, subject, "removed");
    })
    .get("/revoke", async (c) => {
      const { account = "", key = "" } = c.req.query();
      return render(c, <RevokePage account={account} shown={await getKey(await backendOf(c), account, key)} />);
    })
    .post("/revoke", async (c) => {
      const { account = "", key = "" } = await formOf(c);
      await revokeKey(await backendOf(c), account, key);
      return finish(c, { account }, "revoked");
    });
}
