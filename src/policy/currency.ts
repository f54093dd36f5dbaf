/** What the unit `money` means: one of it is 10 to the minus `decimals` of the currency. */
export interface Currency {
  code: string;
  decimals: number;
}

/** An amount of `money` as people read it, such as "1,250.50 USD". It is never rounded. */
export function moneyText(amount: number, { code, decimals }: Currency): string {
  const digits = String(Math.abs(amount)).padStart(decimals + 1, "0");
  const whole = Number(digits.slice(0, digits.length - decimals)).toLocaleString("en-US");
  const fraction = digits.slice(digits.length - decimals).replace(/(?<=..)0+$/, "");
  return `${amount < 0 ? "-" : ""}${whole}${fraction && `.${fraction}`} ${code}`;
}
