import { expect, test } from "vitest";
import { rewriteOriginUrls } from "../../src/gateway/origin-urls.ts";

test.each([
  ["a=1; Path=/api", "a=1; Path=/"],
  ["a=1; Path=/api/v1/jobs", "a=1; Path=/jobs"],
  ["a=1; Path=/ap", "a=1; Path=/ap"],
  ["a=1; Domain=.corp.test; Secure", "a=1; Secure"],
  ["a=1; Domain=test", "a=1; Domain=test"],
])("the origin's cookie %s reaches the client as %s", (sent, received) => {
  const headers = new Headers({ "set-cookie": sent });
  rewriteOriginUrls(headers, new URL("https://app.corp.test/api/v1"), new URL("https://gateway.test"));
  expect(headers.get("set-cookie")).toBe(received);
});
