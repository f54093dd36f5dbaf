const [WIDTH, LEFT, RIGHT, PANEL] = [760, 48, 16, 110];
const COLOURS = { bucket: "#c2410c", share: "#1d4ed8" };
const PHASES = { burst: "Two accounts burst", slow: "The origin slows down", down: "It is down", back: "It is back" };

/** Both guards' runs of the story, second by second, as an SVG. `at` has the seconds at which its phases begin. */
export function chartOf(bucket, share, at) {
  const x = (s) => (LEFT + (s / at.end) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const text = (left, top, words, more = "") => `<text x="${left}" y="${top}" ${more}>${words}</text>`;
  const panel = (top, title, field, ticks, label) => {
    const y = (value) => (top + PANEL * (1 - Math.min(1, value / ticks.at(-1)))).toFixed(1);
    const line = (run, colour, more = "") => {
      const points = run[field].map((value, s) => `${x(s + 0.5)},${y(value)}`).join(" ");
      return `<polyline points="${points}" fill="none" stroke="${colour}" stroke-width="2" ${more}/>`;
    };
    return [
      text(LEFT, top - 10, title, 'font-weight="600"'),
      ...ticks.map((tick) => `<path d="M${LEFT} ${y(tick)}H${x(at.end)}" stroke="#e5e7eb"/>`),
      ...ticks.map((tick) => text(LEFT - 6, Number(y(tick)) + 4, label(tick), 'text-anchor="end"')),
      ...Object.keys(PHASES).map((phase) => `<path d="M${x(at[phase])} ${top}v${PANEL}" stroke="#9ca3af"/>`),
      line(bucket, COLOURS.bucket, 'stroke-dasharray="5 3"'),
      line(share, COLOURS.share),
    ];
  };
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} 340" font-family="sans-serif" font-size="13" fill="#111827">`,
    "<title>A fair share and a platform bucket, in front of an overloaded origin</title>",
    `<rect width="${WIDTH}" height="340" fill="#fff"/>`,
    text(500, 20, "— Fair share", `fill="${COLOURS.share}"`),
    text(610, 20, "- - Platform bucket", `fill="${COLOURS.bucket}"`),
    ...panel(
      30,
      "Polite accounts' calls that succeed within a second",
      "succeeded",
      [0, 0.5, 1],
      (part) => `${part * 100}%`,
    ),
    ...panel(180, "Calls a second that reach the origin", "sent", [0, 200, 400, 600], String),
    ...Object.entries(PHASES).flatMap(([phase, words]) => [
      text(x(at[phase]), 308, `${at[phase]} s`),
      text(x(at[phase]), 326, words),
    ]),
    "</svg>\n",
  ].join("\n");
}
