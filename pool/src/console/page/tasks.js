// The panels about a pool's tasks. Each function returns `[element, update(entry)]`.

const MOST_ACTIVE_ROWS = 50;
/** A task type's rates are taken over this many refreshes. */
const RATE_WINDOW = 5;

/** Each task type that can have limits, with those and with its figures if they are kept. */
function taskTypesIn({ origins, task_stats, active }) {
  return origins.tasks.map(({ name, keys }) => {
    const stats = Object.hasOwn(task_stats, name) ? task_stats[name] : null;
    const value = Object.fromEntries(keys.map((it) => [it.key, it.value]));
    const own = keys.filter((it) => it.origin !== "default" && !["none", "false"].includes(it.value));
    // A type's figures leave out the tasks that started before those were kept.
    const running = Math.max(stats?.running ?? 0, active.filter((task) => isOfType(task.label, name)).length);
    return { name, stats, running, own, max: Number(value.max), isPaused: value.paused === "true" };
  });
}

function taskTypeRow(pool, editSetting, { name }) {
  const [running, showRunning] = meter();
  const cells = [el("td.number.wide"), el("td.number.wide"), el("td.number.wide"), el("td.number.wider"), el("td.quiet.wide")];
  const recent = [];
  let isPaused = false;
  const pause = el("button.small.change", { onclick: () => act("PATCH", poolPath(pool), { [`tasks.${name}.paused`]: !isPaused }) });
  const limit = el("button.small.change", { "aria-label": `Limit ${name}`, onclick: () => editSetting(`tasks.${name}.max`) }, "Limit…");

  function update({ stats, own, time, ...type }) {
    isPaused = type.isPaused;
    setText(pause, isPaused ? "Resume" : "Pause");
    pause.setAttribute("aria-label", `${pause.textContent} ${name}`);
    showRunning(type.running, type.max);

    if (stats && recent.push({ stats, time }) > RATE_WINDOW) recent.shift();
    const rate = (total) => {
      if (!stats || recent.length < 2) return "–";
      return count((1000 * (total(stats) - total(recent[0].stats))) / Math.max(1, time - recent[0].time));
    };
    const texts = [
      stats && own.some((it) => it.key !== "run_timeout") ? count(stats.queued) : "–",
      rate((it) => it.completed + it.panicked),
      rate((it) => it.rejected + it.discarded + it.expired),
      duration(stats?.timing?.run.sum_seconds / stats?.timing?.run.count),
      own.map((it) => (it.key === "paused" ? "paused" : `${it.key} ${it.value}`)).join(", ") || "none",
    ];
    texts.forEach((text, index) => setText(cells[index], text));
    cells[2].classList.toggle("loss", !["0", "–"].includes(texts[2]));
  }
  const actions = el("td.actions", limit, pause);
  return [el("tr", el("th.name", { scope: "row" }, name), el("td", running), ...cells, actions), update];
}

function taskTypesPanel(pool, editSetting) {
  const [rows, hint] = [el("tbody"), el("p.quiet.foot", "A type has figures while timing is on, or while it has a limit of its own.")];
  const showRows = keyedList(rows, (type) => type.name, (type) => taskTypeRow(pool, editSetting, type));
  const headings = ["Type", "Running", "Queued.number.wide", "Ended/s.number.wide", "Lost/s.number.wide", "Mean run.number.wider", "Limits.wide", ""];
  const element = panel("Task types", table(headings, rows), hint);
  const update = (entry) => {
    const types = taskTypesIn(entry);
    element.hidden = !types.length;
    hint.hidden = types.every((type) => type.stats);
    showRows(types.map((type) => ({ ...type, time: entry.time })));
  };
  return [element, update];
}

function activeRow(pool, { id, label, thread }) {
  const onclick = () => act("POST", `${poolPath(pool)}/active/${id}/cancel`, undefined, () => `${label} was asked to stop`);
  const [age, cancel] = [el("td.number"), el("button.small.change", { "aria-label": `Cancel ${label} on ${thread}`, onclick }, "Cancel")];
  const row = el("tr", el("th.name", { scope: "row", title: label }, shortLabel(label)), el("td.quiet.wide", thread), age, el("td.actions", cancel));
  const update = (task) => {
    // Without `timing`, an age is right only to within a second.
    setText(age, task.hasEnded ? "ended" : task.age_seconds < 1 ? "< 1 s" : duration(Math.floor(task.age_seconds)));
    row.classList.toggle("ended", task.hasEnded === true);
  };
  return [row, update];
}

function activePanel(pool) {
  let [shown, showsAll] = [[], false];
  const [rows, note] = [el("tbody"), el("span.quiet")];
  const showRows = keyedList(rows, (task) => task.id, (task) => activeRow(pool, task));
  const showAll = () => {
    showsAll = true;
    app.refresh();
  };
  const more = el("button.small", { onclick: showAll }, "Show all");
  const listing = table(["Task", "Thread.wide", "Running for.number", ""], rows);

  function update({ active }) {
    // Rows must not move under somebody who is about to cancel one.
    const isHeld = (matchMedia("(hover: hover)").matches && rows.matches(":hover")) || rows.matches(":has(:focus-visible)");
    const latest = (task) => active.find((it) => it.id === task.id) ?? { ...task, hasEnded: true };
    shown = isHeld ? shown.map(latest) : active.slice(0, showsAll ? undefined : MOST_ACTIVE_ROWS);
    showRows(shown);
    listing.hidden = !shown.length;
    more.hidden = isHeld || shown.length >= active.length;
    const tally = more.hidden ? "" : `The oldest ${shown.length} of ${count(active.length)}`;
    setText(note, isHeld ? "Held still while you choose" : shown.length ? tally : "None");
  }
  const element = el("section.panel.active", el("div.row", el("h2", "Running tasks"), note), el("div.scroller", listing, more));
  return [element, update];
}

function periodicPanel() {
  const rows = el("tbody");
  const element = panel("Periodic tasks", table(["Task", "Every.number", "Next.number", "Last run"], rows));
  const row = ({ label, period_seconds, next_run_seconds: next, last_outcome: last }) => el("tr",
    el("th.name", { scope: "row", title: label }, shortLabel(label)),
    el("td.number", duration(period_seconds)),
    el("td.number", next === null ? "never" : next === 0 ? "due" : `in ${duration(next)}`),
    el(last && last !== "completed" ? "td.loss" : "td.quiet", last ?? "none yet"));
  const update = ({ periodic }) => {
    element.hidden = !periodic.length;
    rows.replaceChildren(...periodic.map(row));
  };
  return [element, update];
}

function eventsPanel(pool) {
  const [list, empty] = [el("ol.events", { tabindex: 0, "aria-label": "Alerts and changes" }), el("p.quiet.foot", "None")];
  // The page shows the pool's name and the time already.
  const shortened = (text) => text.replace(`pool \`${pool}\` has `, "Has ").replace(`${pool}: `, "").replace(/\(console at \S+Z/, "(console");
  const showEvents = keyedList(list, (event) => `${event.time} ${event.text}`, ({ time, kind, text }) =>
    [el("li", el("time", clockTime(time)), el(`span.kind.${kind}`, kind), el("span", shortened(text)))]);
  const update = ({ events }) => {
    showEvents(events.toReversed());
    [list.hidden, empty.hidden] = [!events.length, events.length > 0];
  };
  return [panel("Alerts and changes", list, empty), update];
}
