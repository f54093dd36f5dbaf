import type { FC, PropsWithChildren } from "hono/jsx";

type Tone = "good" | "warning" | "danger";

const DONE = {
  saved: ["good", "The override is saved, and holds within a second."],
  removed: ["good", "The override is removed."],
  revoked: ["good", "The key is revoked."],
} as const;

export type Done = keyof typeof DONE;

export const Notice: FC<PropsWithChildren<{ tone: Tone }>> = ({ tone, children }) => (
  <p class={`notice ${tone}`} role={tone === "danger" ? "alert" : "status"}>
    {children}
  </p>
);

/**
 * Confirms a change. The URL gives only the name of a fixed message, so a crafted link cannot put its own text on a
 * page.
 */
export const DoneNotice: FC<{ done: string | undefined }> = ({ done = "" }) => {
  if (!Object.hasOwn(DONE, done)) return null;
  const [tone, text] = DONE[done as Done];
  return <Notice tone={tone}>{text}</Notice>;
};

export const Badge: FC<PropsWithChildren<{ tone?: Tone | "plain" }>> = ({ tone = "plain", children }) => (
  <span class={`badge ${tone}`}>{children}</span>
);
