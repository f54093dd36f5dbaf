import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compileAccepted, compilePolicy } from "../../src/policy/compile.ts";
import { matchRoute } from "../../src/policy/match.ts";

const documentOf = (routes) => ({ routes: routes.map((route) => ({ limits: [], ...route })) });
const pair = (earlier, later) => [{ paths: [earlier].flat() }, { paths: [later] }];

function reported(routes) {
  try {
    compilePolicy(documentOf(routes));
    return [];
  } catch (error) {
    return error.problems.filter(({ message }) => message.startsWith("is unreachable")).map(({ place }) => place);
  }
}

test.each([
  ["/u/:name{[^0-9]+}", "/u/:id{[0-9]+}", "/u/1"],
  ["/u/:name{\\D+}", "/u/:id{\\d+}", "/u/1"],
  ["/u/:id{\\d+}", "/u/:name{\\D+}", "/u/a"],
  ["/u/:name{[^0-9]+}", "/u/:any", "/u/1"],
  ["/u/:short{.}", "/u/:any", "/u/ab"],
  ["/u/:x{[a-z]}", "/u/:x{[A-z]}", "/u/_"],
  ["/u/:any", "/u/:file{.+\\.png}", "/u/a/b.png"],
  ["/u/:any", "/u/:date{\\d+/\\d+}", "/u/1/2"],
  ["/u/:any", "/u/:date{\\d+\\x2f\\d+}", "/u/1/2"],
  ["/u/:any", "/u/:date{\\d+[+-9]\\d+}", "/u/1/2"],
  ["/u/:x{a(?!/b)}/:y", "/u/a/:y", "/u/a/b"],
  ["/u/:x{(?-i:A)}", "/u/a", "/u/a"],
  ["/u/*", "/u/:x{a)|(b}", "/v/b"],
  ["/k", "/\u212a", "/%E2%84%AA"],
])("after %s, %s is valid, and gets %s", (earlier, later, path) => {
  const { candidates } = matchRoute(compilePolicy(documentOf(pair(earlier, later))), "GET", path);
  expect(candidates.map(({ route }) => route.index)).toEqual([1]);
});

test.each([
  ["/u/:any", "/u/:id{[0-9]+}"],
  ["/u/*", "/u/:id{[0-9]+}"],
  ["/u/*", "/u/:file{.+\\.png}"],
  ["/u/:any/*", "/u/:file{.+\\.png}"],
  ["/u/:rest{.+}", "/u/:id/posts/*"],
  ["/u/:any", "/u/:id{(?!0)\\d{1,9}}"],
  ["/u/:id{[0-9]+}", "/u/7"],
  ["/u/:id{[0-9]+}/:tab", "/u/7/:tab"],
  ["/u/:id{[0-9]+}/*", "/u/:n{[0-9]+}/posts"],
  ["/u/:id{[A-F]+}", "/U/:n{[a-f]+}"],
  ["/:file{.+\\.png}", "/img/logo.png"],
  ["/u*", "/users/:id{\\d+}"],
  [["/u", "/u/:any"], "/u/:id{\\d+}?"],
  [["/u/:any/*", "/u"], "/u/*"],
])("after %s, %s is unreachable", (earlier, later) => {
  expect(reported(pair(earlier, later))).toEqual(["routes[1]"]);
});

test("a `when` on a parameter goes by its position in the path", () => {
  const route = (path, param) => ({ paths: [path], when: { param, in: ["x"] } });
  expect({
    moved: reported([route("/:a/:b", "a"), route("/:b/:a", "a")]),
    renamed: reported([route("/:a/:b", "a"), route("/:c/:d", "c")]),
  }).toEqual({ moved: [], renamed: ["routes[1]"] });
});

test("no route that some request reaches is reported", async () => {
  const constraints = ["[0-9]+", "[^0-9]+", "\\d+", "\\D+", "\\w", "\\W", ".", ".+", ".*", "a|1", "a/1", "a(?!/1)"];
  const segment = fc.oneof(
    fc.constantFrom("a", "A", "1", "ab", "a*", "*", ":p"),
    fc.constantFrom("*", ":p"),
    fc.constantFrom(...constraints.map((constraint) => `:p{${constraint}}`)),
  );
  const pattern = fc
    .tuple(fc.array(segment, { maxLength: 2 }), fc.constantFrom("", "", "/*", "/:q?", "/:q{\\d}?"))
    .map(([segments, ending]) => segments.map((each) => `/${each}`).join("") + ending || "/");
  const route = fc.record(
    {
      paths: fc.array(pattern, { minLength: 1, maxLength: 2 }),
      methods: fc.constantFrom(["GET"], ["GET", "POST"]),
      when: fc.constantFrom({ query: "m", in: ["x"] }, { query: "m", in: ["x", "y"] }),
    },
    { requiredKeys: ["paths"] },
  );
  const longer = (paths) => paths.flatMap((path) => ["a", "1", "ab", "12", "-"].map((next) => `${path}/${next}`));
  const paths = ["/", ...longer([""]), ...longer(longer([""])), ...longer(longer(longer([""])))];

  let reports = 0;
  const property = fc.property(fc.array(route, { minLength: 2, maxLength: 4 }), (routes) => {
    const unreachable = reported(routes);
    if (unreachable.length === 0) return;
    reports += unreachable.length;
    const policy = compileAccepted(documentOf(routes), 1);
    const reached = new Set();
    for (const method of ["GET", "POST", "PUT"]) {
      for (const path of paths) {
        const { candidates = [] } = matchRoute(policy, method, path);
        for (const value of ["x", "y", "z"]) {
          const taker = candidates.find(({ route }) => !route.when || route.when[0].in.includes(value));
          if (taker) reached.add(`routes[${taker.route.index}]`);
        }
      }
    }
    expect(unreachable.filter((place) => reached.has(place))).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
  expect(reports).toBeGreaterThan(200);
});
