// Charts over time, as SVG.

const CHART_HEIGHT = 132;
const MARGIN = { left: 46, right: 6, top: 8, bottom: 20 };

/** The least of 2, 4, 6, 8, 10, 20… that holds `value`, so that its half is round too. */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 4, 6, 8, 10].find((step) => step * magnitude >= value * 0.9999);
}

/** A path through `[x, y]` pairs, with a gap wherever `y` is not a number. */
function pathThrough(points) {
  const step = ([x, y], index) => {
    if (!Number.isFinite(y)) return "";
    return `${Number.isFinite(points[index - 1]?.[1]) ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}h0`;
  };
  return points.map(step).join("");
}

/** The area between `points` and the level `bottom`. */
function pathUnder(points, bottom) {
  return points.length ? `${pathThrough(points)}V${bottom}H${points[0][0]}Z` : "";
}

/**
 * Each of `series` is `{name, colour, read(sample, previous), style, isOptional}`. The `style` is "area", "line" or
 * "dashed", and an optional series is left out while it is all zero.
 * Returns `[element, update({samples, from, to, marks, note})]`. A `note` is shown in place of the plot.
 */
function chart(title, series, { format = count, least = 2 } = {}) {
  const svg = el("svg.plot", { height: CHART_HEIGHT, role: "img", "aria-label": `Chart: ${title}` });
  const [legend, moment, note] = [el("div.legend"), el("span.quiet"), el("p.note")];
  const showLegend = keyedList(legend, (line) => line.name, ({ name, colour, style }) => {
    const value = el("b");
    return [el(`span.${colour}`, el(`i.${style}`), name, value), (line) => setText(value, line.text)];
  });
  let data = null;
  let pointerX = null;

  function draw() {
    if (!data) return;
    const { samples, from, to, marks } = data;
    const right = svg.clientWidth - MARGIN.right;
    const bottom = CHART_HEIGHT - MARGIN.bottom;
    const x = (time) => MARGIN.left + (Math.max(0, time - from) / (to - from)) * (right - MARGIN.left);

    // The last sample before `from` is drawn at the left edge.
    const start = Math.max(0, samples.findLastIndex((sample) => sample.time <= from));
    const shown = samples.slice(start);
    const valuesOf = ({ read }) => shown.map((it, index) => read(it, samples[start + index - 1] ?? it));
    const lines = series
      .map((line) => ({ ...line, values: valuesOf(line) }))
      .filter((line) => !line.isOptional || line.values.some((value) => value > 0));
    const top = roundUp(Math.max(least, ...lines.flatMap((line) => line.values).filter(Number.isFinite)));
    const y = (value) => bottom - (value / top) * (bottom - MARGIN.top);

    const upright = (kind, time) => el(`line.${kind}`, { x1: x(time), x2: x(time), y1: MARGIN.top, y2: bottom });
    const parts = [0, top / 2, top].flatMap((value) => [
      el("line.grid", { x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
      el("text.end", { x: MARGIN.left - 6, y: y(value) + 4 }, format(value)),
    ]);
    parts.push(el("text", { x: MARGIN.left, y: CHART_HEIGHT - 4 }, `${duration((to - from) / 1000)} ago`));
    parts.push(el("text.end", { x: right, y: CHART_HEIGHT - 4 }, "now"));
    for (const { values, colour, style } of lines) {
      const points = values.map((value, index) => [x(shown[index].time), y(value)]);
      const known = points.filter(([, y]) => Number.isFinite(y));
      if (style === "area") parts.push(el(`path.shade.${colour}`, { d: pathUnder(known, bottom) }));
      parts.push(el(`path.stroke.${style}.${colour}`, { d: pathThrough(points) }));
    }
    parts.push(...marks.filter((time) => time > from).map((time) => upright("mark", time)));

    const pointed = pointerX === null ? -1 : shown.findIndex((sample) => x(sample.time) >= pointerX);
    if (pointed >= 0) parts.push(upright("cursor", shown[pointed].time));
    const text = (value) => (Number.isFinite(value) ? format(value) : "–");
    showLegend(lines.map((line) => ({ ...line, text: text(line.values.at(pointed)) })));
    setText(moment, pointed >= 0 ? clockTime(shown[pointed].time) : "");
    setText(note, data.note ?? "");
    svg.replaceChildren(...parts);
  }

  const point = (x) => {
    pointerX = x;
    draw();
  };
  svg.addEventListener("pointermove", (event) => point(event.clientX - svg.getBoundingClientRect().left));
  svg.addEventListener("pointerleave", () => point(null));
  const update = (next) => {
    data = next;
    draw();
  };
  return [el("section.panel.chart", el("div.row", el("h2", title), moment), legend, svg, note), update];
}

/** A chart without axes, for a row of a table. Returns `[element, update(values, least)]`. */
function sparkline() {
  const [shade, stroke] = [el("path.shade"), el("path.stroke")];
  const update = (values, least) => {
    const top = Math.max(least, ...values);
    const point = (value, index) => [(120 * index) / (values.length - 1), 23 - (22 * value) / top];
    const points = values.map(point).filter((_, index) => values[index] !== null);
    stroke.setAttribute("d", pathThrough(points));
    shade.setAttribute("d", pathUnder(points, 23));
  };
  return [el("svg.spark.blue", { viewBox: "0 0 120 24", "aria-hidden": true }, shade, stroke), update];
}
