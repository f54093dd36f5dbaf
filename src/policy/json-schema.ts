import { type ConversionConfig, type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import type * as v from "valibot";

/** Checks that are functions are left out, since JSON Schema cannot express them. */
export function jsonSchemaOf(schema: v.GenericSchema, config?: ConversionConfig): JsonSchema {
  return toJsonSchema(schema, { typeMode: "input", errorMode: "ignore", ...config });
}
