// Figures and names as people read them.

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function count(value) {
  if (value >= 10_000) return COMPACT.format(value);
  return WHOLE.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));
}

function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

function duration(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  if (seconds === 0) return "0";
  const units = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]];
  const [length, unit] = units.find(([length]) => seconds >= length) ?? [1e-6, "µs"];
  return `${count(seconds / length)} ${unit}`;
}

function clockTime(millis) {
  return new Date(millis).toLocaleTimeString("en-GB");
}

/** `app::jobs::Report` as `Report`, and `app::sync::{{closure}}` as `closure in sync`. Any other label stays whole. */
function shortLabel(label) {
  const [, name, closure] = label.match(/^(?:\w+::)+(\w+)(?:<.*>)?(::\{\{closure\}\})*$/) ?? [];
  return closure ? `closure in ${name}` : (name ?? label);
}

/** Whether tasks with this label are of the type that configuration calls `name`. */
function isOfType(label, name) {
  const fold = (text) => shortLabel(text).replaceAll("_", "").toLowerCase();
  return fold(label) === fold(name);
}

function poolLink(name) {
  return `#/${encodeURIComponent(name)}`;
}

/** `changes` is `[{task, key, value}]`, where `task` is undefined for the pool's own keys. */
function asToml(pool, changes) {
  const name = (text) => (/^[\w-]+$/.test(text) ? text : JSON.stringify(text));
  const value = (text) => (/^(true|false|0|-?[1-9]\d*)$/.test(text) ? text : JSON.stringify(text));
  const tables = [...new Set(changes.map((change) => change.task))].map((task) => {
    const rows = changes.filter((change) => change.task === task);
    const heading = `[pools.${name(pool)}${task ? `.tasks.${name(task)}` : ""}]`;
    return [heading, ...rows.map((row) => `${row.key} = ${value(row.value)}`)].join("\n");
  });
  return tables.join("\n\n");
}
