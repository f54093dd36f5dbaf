/** Wrangler imports it as text, by the rule in wrangler.toml. */
declare module "*.toml" {
  const text: string;
  export default text;
}
