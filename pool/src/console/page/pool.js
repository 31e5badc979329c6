// One pool: what is wrong, what to do about it, and the figures behind that.

const RANGES_IN_MINUTES = [1, 5, 15];

function poolCharts() {
  const perSecond = (total) => (now, before) => (1000 * (now[total] - before[total])) / (now.time - before.time);
  const mean = (sum) => (now, before) => (now.timed > before.timed ? (now[sum] - before[sum]) / (now.timed - before.timed) : NaN);
  const outcome = (name, colour) => ({ name, colour, style: "line", read: perSecond(name), isOptional: true });
  return [
    chart("Threads", [
      { name: "running", colour: "blue", style: "area", read: (it) => it.running },
      { name: "threads", colour: "teal", style: "line", read: (it) => it.threads },
      { name: "size", colour: "grey", style: "dashed", read: (it) => it.size },
    ]),
    chart("Queue", [
      { name: "queued", colour: "blue", style: "area", read: (it) => it.queued },
      { name: "waiting for room", colour: "amber", style: "line", read: (it) => it.waiting, isOptional: true },
    ]),
    chart("Tasks a second", [
      { name: "succeeded", colour: "green", style: "area", read: perSecond("succeeded") },
      outcome("failed", "violet"), outcome("rejected", "red"), outcome("discarded", "grey"), outcome("expired", "amber"),
    ]),
    chart("Mean time", [
      { name: "waiting", colour: "amber", style: "line", read: mean("wait_seconds") },
      { name: "running", colour: "blue", style: "line", read: mean("run_seconds") },
    ], { format: duration, least: 1e-5 }),
  ];
}

/** If one task type of several holds half of the threads or more, the limit that would leave room for the others. */
function remedyFor(entry) {
  const types = taskTypesIn(entry);
  const [{ name, running, max } = {}] = types.toSorted((a, b) => b.running - a.running);
  // Under `queue_first`, tasks queue while the pool has fewer threads than its size.
  const threads = entry.stats.queued ? Math.min(entry.stats.size, entry.stats.threads) : entry.stats.size;
  const limit = Math.ceil(threads / 4);
  return types.length > 1 && 2 * running >= threads && limit < Math.min(max, running) ? { name, limit } : null;
}

function troublePanel(pool) {
  let remedy = null;
  const [summary, showSummary] = troubleSummary();
  const button = el("button.primary", { onclick: () => act("PATCH", poolPath(pool), { [`tasks.${remedy.name}.max`]: remedy.limit }) });
  const done = el("b");
  const advice = el("div.remedy.change", button, done, el("span.quiet", "Running tasks finish first. Reset undoes it."));
  const element = el("section", summary, advice);
  const update = (entry) => {
    const { diagnosis } = entry;
    element.hidden = !isTroubled(diagnosis);
    element.className = `panel trouble ${diagnosis.findings[0]?.severity}`;
    showSummary(diagnosis);
    // After a limit, the tasks that were starved take the threads. A second offer would be to limit those.
    const limited = settingsIn(entry.origins).find((it) => it.task && it.key === "max" && isFromConsole(it));
    remedy = limited ? null : remedyFor(entry);
    [advice.hidden, button.hidden, done.hidden] = [!remedy && !limited, !remedy, !limited];
    if (limited) setText(done, `${limited.task} is limited to ${plural(Number(limited.value), "thread")}.`);
    if (remedy) setText(button, `Limit ${remedy.name} to ${plural(remedy.limit, "thread")}`);
  };
  return [element, update];
}

function poolView(name) {
  let [entry, minutes] = [null, null];
  const [status, sizing] = [el("span"), el("p.quiet.sizing")];
  const pause = el("button.change", { onclick: () => act("PATCH", poolPath(name), { paused: !entry.settings.paused }) });
  const ranges = RANGES_IN_MINUTES.map((range) => {
    const onclick = () => {
      minutes = range;
      showCharts();
    };
    return el("button.small", { onclick }, `${range} min`);
  });
  const [charts, settings] = [poolCharts(), settingsPanel(name)];
  const panels = [troublePanel(name), taskTypesPanel(name, settings.edit), activePanel(name), eventsPanel(name), periodicPanel()];
  const [trouble, types, active, events, periodic] = panels.map(([element]) => element);

  function showCharts() {
    const { history: samples, time: to } = entry;
    // Until somebody chooses, the shortest range that is less than half empty, so a young program fills its charts.
    const age = (to - (samples[0]?.time ?? to)) / 60_000;
    const range = minutes ?? RANGES_IN_MINUTES.findLast((it) => age > it / 2) ?? RANGES_IN_MINUTES[0];
    ranges.forEach((button, index) => button.setAttribute("aria-pressed", RANGES_IN_MINUTES[index] === range));
    const changes = entry.events.filter((event) => event.kind === "change");
    const marks = [...new Set(changes.map((event) => event.time))];
    const data = { samples, from: to - range * 60_000, to, marks };
    const untimed = entry.settings.timing ? "" : "Set timing to true under Settings to see waits and running times.";
    charts.forEach(([, show], index) => show(index === charts.length - 1 ? { ...data, note: untimed } : data));
  }

  function update(next) {
    entry = next;
    document.title = `${name} · pooltask`;
    showStatus(status, entry.diagnosis.findings);
    setText(pause, entry.settings.paused ? "Resume the pool" : "Pause the pool");
    sizing.replaceChildren(...withCode(`Sized at ${entry.sizing}`));
    panels.forEach(([, show]) => show(entry));
    settings.update(entry);
    showCharts();
  }

  const title = el("div.title", el("a", { href: "#/" }, "Pools"), el("span.quiet", "/"), el("h1.name", { tabindex: -1 }, name), status);
  const element = el("div.view",
    el("div.row", title, pause),
    trouble,
    el("div.row", sizing, el("div.ranges", { role: "group", "aria-label": "Time shown" }, ...ranges)),
    el("div.charts", ...charts.map(([element]) => element)),
    types,
    el("div.columns", active, el("div.view", settings.changes, events, periodic)),
    settings.element);
  return { path: poolPath(name), update, element };
}
