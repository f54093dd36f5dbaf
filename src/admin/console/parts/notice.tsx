import type { FC, PropsWithChildren } from "hono/jsx";
import { useVisit } from "../visit.ts";

type Tone = "good" | "warning" | "danger";

/** Each tells of what was done, and not of a state that another change could end before the page is read. */
const DONE = {
  unchanged: ["warning", "Nothing was changed, since the form asked for what was there already."],
  stale: ["danger", "Nothing was done, since this was changed elsewhere after you opened the page. Check it again."],
  saved: ["good", "The override was saved."],
  savedSameBurst: ["warning", "The override was saved. The burst stays, so no more passes at one time than before."],
  savedUnderTimed: ["warning", "The standing override was saved. The timed one lies over it until that ends."],
  ended: ["good", "The timed override was ended."],
  removed: ["good", "The override was removed."],
  reset: ["good", "The usage was reset."],
  planSaved: ["good", "The plan was changed."],
  periodClosed: ["good", "The plan was saved, and a new period began."],
  planScheduled: ["good", "The change of plan was scheduled."],
  planOverruled: ["warning", "The plan was saved, but the account's JWTs name another, which wins."],
  suspended: ["good", "The suspension was saved."],
  resumed: ["good", "The suspension was ended."],
  deposited: ["good", "The deposit was made."],
  depositRepeated: ["good", "The deposit was made once. It was sent again, which added nothing."],
  reversed: ["good", "What was left of the grant was taken back."],
  keySaved: ["good", "The key was saved."],
  revoked: ["good", "The key is revoked."],
  secretReplaced: [
    "danger",
    "The secret that you looked for no longer works. This key was rotated, and has a newer one.",
  ],
  secretInGrace: ["warning", "The secret that you looked for was rotated away, and works only until its grace ends."],
  dismissed: ["good", "The warning was dismissed."],
} as const;

export type Done = keyof typeof DONE;

export const Notice: FC<PropsWithChildren<{ tone: Tone }>> = ({ tone, children }) => (
  <div class={`notice ${tone}`} role={tone === "danger" ? "alert" : "status"}>
    {children}
  </div>
);

/** Confirms a change where the browser lands: in this `section`, or with none at the top of the page. */
export const DoneNotice: FC<{ section?: string }> = ({ section }) => {
  const { flash } = useVisit();
  if (!flash || flash.section !== section || !Object.hasOwn(DONE, flash.done)) return null;
  const [tone, text] = DONE[flash.done as Done];
  return <Notice tone={tone}>{text}</Notice>;
};

export const Badge: FC<PropsWithChildren<{ tone?: Tone | "plain" }>> = ({ tone = "plain", children }) => (
  <span class={`badge ${tone}`}>{children}</span>
);
