export const ID_RULE = "text of 1 to 200 characters, with no control characters and no space at either end";

/** Whether text can name an account, a key, a team, a deposit or a hold. */
export function isId(text: unknown): text is string {
  // A lone surrogate would be stored as another id's bytes; a dot segment could not stand in a URL.
  return typeof text === "string" && /^(?!\s|\.\.?$)[^\p{Cc}\p{Cs}]{1,200}(?<!\s)$/u.test(text);
}

/** A JWT's subject, behind this, stands for the id of a key. */
export const SUBJECT_PREFIX = "jwt:";
