// Choosing the view, and keeping it fresh.

const REFRESH_MS = 1_000;
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
/** Shown in place of a view that could not be loaded, such as that of an instance that has gone. */
const wayBack = el("a", { href: "#/" }, "See all pools");

const app = {
  view: null,
  /** What each key means, by its name. */
  keys: null,
  canChange: false,
  lastAnswer: null,
  timer: null,
  /** Counts the refreshes, so that a slow answer cannot overwrite a later one. */
  latest: 0,

  /** The fragment is `#/` and a pool's name. A link may carry `#token=…`, which a browser sends to no server. */
  navigate() {
    if (location.hash.startsWith("#token=")) {
      sessionStorage.setItem(TOKEN_KEY, decoded(location.hash.slice("#token=".length)));
      history.replaceState(null, "", "#/");
    }
    const name = decoded(location.hash.slice("#/".length));
    this.view = name ? poolView(name) : overviewView();
    this.refresh();
  },

  async refresh() {
    const [view, serial] = [this.view, ++this.latest];
    clearTimeout(this.timer);
    try {
      this.keys ??= await request("GET", "keys");
      const data = await request("GET", view.path);
      if (serial === this.latest) this.show(view, data);
    } catch (error) {
      if (serial === this.latest && error.status === 401) return this.askForToken();
      if (serial === this.latest) this.showOutage(view, error);
    }
    if (serial === this.latest && !document.hidden) this.timer = setTimeout(() => this.refresh(), REFRESH_MS);
  },

  show(view, data) {
    [this.canChange, this.lastAnswer] = [data.can_change, Date.now()];
    document.body.className = this.canChange ? "" : "read-only";
    byId("read-only").hidden = this.canChange;
    byId("sign-in").hidden = byId("outage").hidden = true;
    main.hidden = false;
    this.showConnection("healthy", "Live");
    const isNew = !view.element.isConnected;
    if (isNew) main.replaceChildren(view.element);
    view.update(data);
    if (isNew) {
      view.element.querySelector("h1").focus();
      scrollTo(0, 0);
    }
  },

  /** The last figures stay, dimmed, since they may be all that is left of an incident. */
  showOutage(view, error) {
    const isRefusal = error instanceof Refusal;
    const hasFigures = view.element.isConnected;
    if (!hasFigures && main.firstChild !== wayBack) main.replaceChildren(wayBack);
    const cause = isRefusal ? `The program says: ${error.message}.` : "The program has stopped answering.";
    const figures = hasFigures ? ` These figures are from ${clockTime(this.lastAnswer)}.` : "";
    setText(byId("outage"), `${cause}${figures} This page keeps trying.`);
    byId("outage").hidden = false;
    document.body.classList.add("stale");
    this.showConnection(...(isRefusal ? ["warning", "Not live"] : ["critical", "No answer"]));
    if (!isRefusal) document.title = "No answer · pooltask";
  },

  askForToken() {
    setText(byId("token-error"), sessionStorage.getItem(TOKEN_KEY) ? "The program refused that token." : "");
    sessionStorage.removeItem(TOKEN_KEY);
    main.hidden = byId("outage").hidden = true;
    byId("sign-in").hidden = false;
    byId("token").focus();
    this.showConnection("notice", "Locked");
  },

  showConnection(severity, text) {
    byId("connection").className = `status ${severity}`;
    setText(byId("connection"), text);
  },
};

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

byId("host").textContent = location.host;
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
  byId("token").value = "";
  app.refresh();
});
addEventListener("hashchange", () => app.navigate());
document.addEventListener("visibilitychange", () => !document.hidden && !main.hidden && app.refresh());
app.navigate();
