/** The error for a Worker that is not set up to run one of Esclusa's objects. It shows the whole set-up. */
export function setUpError(cause: string, binding: string, className: string): Error {
  // The gateway's entry exports its classes already.
  const inApp = `\n\nand to your Worker's main module:\n\nexport { Limiter } from "esclusa";`;
  return new Error(`${cause.replace(/\.$/, "")}. Add to wrangler.toml:

[[durable_objects.bindings]]
name = "${binding}"
class_name = "${className}"

[exports.${className}] # or, with migrations: new_sqlite_classes = ["${className}"]
type = "durable-object"
storage = "sqlite"${className === "Limiter" ? inApp : ""}`);
}
