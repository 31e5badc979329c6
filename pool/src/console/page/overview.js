// All the pools, with the troubled ones first and why.

const MOST_CARDS = 4;
const ROWS_AT_A_TIME = 100;
const SEVERITIES = ["critical", "warning", "notice", undefined];
const HOLDER_COLOURS = ["violet", "blue", "teal"];

const rankOf = (pool) => SEVERITIES.indexOf(pool.findings[0]?.severity);
const isTroubled = (pool) => rankOf(pool) < SEVERITIES.indexOf("notice");

/** Why a pool is in trouble, and which tasks hold its threads. Returns `[element, update(diagnosis)]`. */
function troubleSummary() {
  const [findings, bar, legend, caption] = [el("ul.findings"), el("div.shares"), el("div.legend"), el("h3")];
  const showFindings = keyedList(findings, (it) => it.text, (it) => [el(`li.${it.severity}`, it.text)]);
  const update = ({ findings, holders, running, size }) => {
    showFindings(findings);
    const total = Math.max(size, holders.reduce((sum, holder) => sum + holder.running, 0));
    setText(caption, running ? `${count(running)} of ${plural(size, "thread")} held by` : "No task is running");
    bar.replaceChildren(...holders.map((holder, index) => {
      const share = el(`span.${HOLDER_COLOURS[index]}`);
      share.style.width = `${(100 * holder.running) / total}%`;
      return share;
    }));
    legend.replaceChildren(...holders.map(({ label, running }, index) =>
      el(`span.${HOLDER_COLOURS[index]}`, { title: label }, el("i.area"), shortLabel(label), el("b", count(running)))));
  };
  return [el("div.summary", findings, el("div", caption, bar, legend)), update];
}

function troubleCard({ name }) {
  const [status, [summary, showSummary]] = [el("span"), troubleSummary()];
  const heading = el("div.row", el("h2.name", name), status, el("span.open", "Open →"));
  const card = el("a", { href: poolLink(name) }, heading, summary);
  const update = (pool) => {
    card.className = `panel trouble ${pool.findings[0].severity}`;
    showStatus(status, pool.findings);
    showSummary(pool);
  };
  return [card, update];
}

function poolRow({ name }) {
  const [status, ended, lost] = [el("span"), el("td.number.wide"), el("td.number.wide")];
  const [[threads, showThreads], [queue, showQueue], [trend, showTrend]] = [meter(), meter(), sparkline()];
  const link = el("th.name", { scope: "row" }, el("a", { href: poolLink(name) }, name));
  const row = el("tr", link, el("td", status), el("td", threads), el("td", queue), ended, lost, el("td.wider", trend));
  const update = (pool) => {
    showStatus(status, pool.findings);
    status.title = pool.findings.map((finding) => finding.text).join("\n");
    showThreads(pool.running, pool.size);
    showQueue(pool.queued, pool.queue_bound);
    setText(ended, count(pool.ended_per_second));
    setText(lost, count(pool.lost_per_second));
    lost.classList.toggle("loss", pool.lost_per_second > 0);
    showTrend(pool.trend, pool.size);
  };
  return [row, update];
}

function overviewView() {
  let pools = [];
  let limit = ROWS_AT_A_TIME;
  const [headline, cards, rows, tally] = [el("h1", { tabindex: -1 }), el("div.cards"), el("tbody"), el("span.quiet")];
  const showCards = keyedList(cards, (pool) => pool.name, troubleCard);
  const showRows = keyedList(rows, (pool) => pool.name, poolRow);
  const filter = el("input", { type: "search", placeholder: "Find a pool", "aria-label": "Find a pool", oninput: showTable });
  const more = el("button", { onclick: showMore }, "Show more");
  const reload = el("button.change", { onclick: () => act("POST", "reload") }, "Reload configuration");

  function showMore() {
    limit += ROWS_AT_A_TIME;
    showTable();
  }

  function showTable() {
    const matches = pools.filter((pool) => pool.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    const shown = matches.slice(0, limit);
    showRows(shown);
    more.hidden = shown.length === matches.length;
    setText(tally, shown.length < pools.length ? `Showing ${count(shown.length)} of ${plural(pools.length, "pool")}` : "");
  }

  function update(overview) {
    pools = overview.pools.toSorted((a, b) => rankOf(a) - rankOf(b));
    const troubled = pools.filter(isTroubled);
    const all = plural(pools.length, "pool");
    const verb = troubled.length === 1 ? "needs" : "need";
    setText(headline, troubled.length ? `${count(troubled.length)} of ${all} ${verb} attention` : `No trouble in ${all}`);
    document.title = `${troubled.length ? `(${troubled.length}) ` : ""}pooltask`;
    showCards(troubled.slice(0, MOST_CARDS));
    showTable();
  }

  const headings = ["Pool", "State", "Running", "Queued", "Ended/s.number.wide", "Lost/s.number.wide", "Load, last minute.wider"];
  const listing = el("section.panel.pools", el("div.row", el("h2", "Pools and instances"), filter),
    table(headings, rows), el("div.row.foot", tally, more));
  return { path: "overview", update, element: el("div.view", headline, cards, listing, el("div", reload)) };
}
