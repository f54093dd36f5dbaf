import { expect, test } from "vitest";
import { addressGroup, isFromProxy, networkOf, parseRange } from "../../src/identity/address.ts";

// A group names a stored object, so its spelling must never change.
test.each([
  ["192.0.2.1", "192.0.2.1"],
  ["::FFFF:192.0.2.1", "192.0.2.1"],
  ["0:0:0:0:0:ffff:c000:201", "192.0.2.1"],
  ["::192.0.2.1", "192.0.2.1"],
  ["2001:0DB8:0:1:2:3:4:5", "2001:db8:0:1::/64"],
  ["2001:0:0:1::5", "2001:0:0:1::/64"],
  ["fe80::1%eth0", "fe80::/64"],
  ["::1", "::/64"],
])("%s is counted as %s", (address, group) => {
  expect(addressGroup(address)).toBe(group);
});

test.each(["", "1.2.3", "1.2.3.4.", "1.2.3.256", "01.2.3.4", "1::2::3", "1:2:3:4:5:6:7", "::1]/a", "[::1]"])(
  "%j is no address",
  (text) => expect(addressGroup(text)).toBeUndefined(),
);

test.each([
  ["198.51.100.0/23", "198.51.101.255", true],
  ["198.51.100.0/23", "198.51.102.0", false],
  ["2001:db8::/33", "2001:db8:7fff::1", true],
  ["2001:db8::/33", "2001:db8:8000::", false],
  ["0.0.0.0/0", "203.0.113.9", true],
  ["0.0.0.0/0", "2001:db8::1", false],
])("whether %s holds %s is %s", (range, peer, holds) => {
  const request = new Request("http://localhost/", { headers: { "cf-connecting-ip": peer } });
  expect(isFromProxy(request, [parseRange(range)])).toBe(holds);
});

test("the groups of one /48 share a network", () => {
  expect(new Set(["2001:db8:1::/64", "2001:db8:1:ff::/64", "2001:db8:2::/64"].map(networkOf)).size).toBe(2);
});
