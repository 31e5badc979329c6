// A pool's settings and its task types', each with its origin, and the form that changes them.

const isFromConsole = (setting) => setting.origin.startsWith("console at ");

/** Every setting of a pool and of its task types, each with the `path` that a change names it by. */
function settingsIn({ keys, tasks }) {
  const ofTask = ({ name, keys }) => keys.map((it) => ({ ...it, task: name, path: `tasks.${name}.${it.key}` }));
  return [...keys.map((it) => ({ ...it, path: it.key })), ...tasks.flatMap(ofTask)];
}

/** One setting's row. A field that has been edited keeps its text until it is applied or undone. */
function settingField({ key, task, path }) {
  const words = (task ? app.keys[key].for_tasks : app.keys[key]);
  const id = `set-${path}`;
  let inForce = "";
  const input = el("input", { id, name: path, autocomplete: "off", autocapitalize: "off", spellcheck: false,
    "aria-describedby": `${id}-error ${id}-doc` });
  const [origin, error] = [el("div.origin"), el("p.error", { id: `${id}-error`, role: "alert" })];
  const buttons = el("div.buttons", el("button.primary", "Apply"), el("button", { type: "button", onclick: undo }, "Undo"));
  const doc = el("div.doc", { id: `${id}-doc` }, ...withCode(words.doc), el("div.values", "Write ", ...withCode(words.values), "."));
  const element = el("div.setting", el("label", { for: id }, key), el("div", input, error, buttons), origin, doc);

  const isEdited = () => element.classList.contains("edited");
  function refuse(problems) {
    error.replaceChildren(...withCode(problems.join("\n")));
    input.setAttribute("aria-invalid", problems.length > 0);
  }
  function settle() {
    element.classList.remove("edited");
    refuse([]);
  }
  function undo() {
    input.value = inForce;
    settle();
    input.focus();
  }
  input.addEventListener("input", () => (input.value === inForce ? settle() : element.classList.add("edited")));
  input.addEventListener("keydown", (event) => event.key === "Escape" && undo());

  function update(setting) {
    inForce = setting.value;
    if (!isEdited() && input.value !== inForce) input.value = inForce;
    input.readOnly = !app.canChange || setting.fixed !== null;
    element.classList.toggle("overridden", isFromConsole(setting));
    element.classList.toggle("default", setting.origin === "default");
    const source = [setting.origin, setting.note, setting.fixed && "fixed"].filter(Boolean).join(", ");
    setText(origin, [source, ...setting.overrode.map((it) => `overrides ${it.value} (${it.origin})`)].join("\n"));
  }
  return { key, path, element, input, isEdited, refuse, settle, update };
}

/** The loader's messages mark names and values with backticks. */
function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));
}

function settingsPanel(pool) {
  const fields = new Map();
  const [groups, toml] = [el("div"), el("pre")];
  const showGroups = keyedList(groups, (task) => task, (task) => {
    const own = [...fields.values()].filter((field) => field.task === task);
    const summary = el("summary", ...(task ? ["Task type ", el("span.name", task)] : ["The pool"]));
    return [el("details", task ? {} : { open: "" }, summary, ...own.map((field) => field.element))];
  });

  /** All edited fields go in one request, since `core` and `max` may be valid only together. */
  async function apply(event) {
    event.preventDefault();
    const edited = [...fields.values()].filter((field) => field.isEdited());
    if (!edited.length) return;
    const sent = Object.fromEntries(edited.map((field) => [field.path, field.input.value]));
    try {
      toast(describeChanges(await request("PATCH", poolPath(pool), sent)));
      edited.filter((field) => field.input.value === sent[field.path]).forEach((field) => field.settle());
      app.refresh();
    } catch (error) {
      const mentions = (problem, text) => problem.includes(`\`${text}\``);
      const score = (problem, field) => 2 * mentions(problem, field.key) + mentions(problem, sent[field.path]);
      const fieldOf = (problem) => edited.toSorted((a, b) => score(problem, b) - score(problem, a))[0];
      const problems = problemsOf(error);
      edited.forEach((field) => field.refuse(problems.filter((problem) => fieldOf(problem) === field)));
      edit(fieldOf(problems[0]).path);
    }
  }

  async function copy() {
    getSelection().selectAllChildren(toml);
    try {
      await navigator.clipboard.writeText(`${toml.textContent}\n`);
      toast("Copied");
    } catch {
      // Browsers give the clipboard only to HTTPS and to loopback.
      toast("The text is selected, for you to copy");
    }
  }

  function edit(path) {
    const { input, isEdited } = fields.get(path);
    input.closest("details").open = true;
    input.focus();
    if (!isEdited()) input.select();
    input.scrollIntoView({ block: "center" });
  }

  const reset = el("button.change", { onclick: () => act("DELETE", `${poolPath(pool)}/overrides`) }, "Reset");
  const changes = el("section.panel.changes",
    el("div.row", el("h2", "Changed here"), el("div.buttons", el("button", { onclick: copy }, "Copy as TOML"), reset)),
    toml, el("p.quiet", "These outrank every file until a reset or a restart. To keep them, put them in pools.toml. Reset also undoes what the program has set with reconfigure."));

  function update({ origins }) {
    const settings = settingsIn(origins);
    for (const setting of settings) {
      if (!fields.has(setting.path)) fields.set(setting.path, { ...settingField(setting), task: setting.task });
      fields.get(setting.path).update(setting);
    }
    showGroups([...new Set(settings.map((setting) => setting.task))]);
    setText(toml, asToml(pool, settings.filter(isFromConsole)));
    changes.hidden = !toml.textContent;
  }
  return { element: panel("Settings", el("form", { onsubmit: apply }, groups)), changes, update, edit };
}
