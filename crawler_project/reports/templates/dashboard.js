// Crawled text reaches the page through textContent alone, never as HTML.

const POLL_MS = 1000;
const TIMEOUT_MS = 10000;
// The chart's line breaks where the crawl could not be read for this many seconds.
const GAP_SECONDS = 15;

const query = new URLSearchParams(location.search);
const token = query.get("token");
const { home, only } = document.body.dataset;
// The crawl that this page shows. Without one, it shows the list.
const crawl = query.get("crawl") || (query.has("show") ? "" : home);
const headers = { "X-Crawler-Dashboard": "1" };
if (token) headers.Authorization = `Bearer ${token}`;

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const compact = (value) =>
  value < 1e6 ? number(value) : value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 2 });
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");

function duration(seconds) {
  if (seconds <= 0) return "";
  return seconds < 120 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

function size(bytes) {
  if (bytes === null) return "";
  return bytes < 1e6 ? `${number(bytes / 1e3)} kB` : `${number(bytes / 1e6)} MB`;
}

function address(parameters) {
  return `?${new URLSearchParams({ ...parameters, ...(token && { token }) })}`;
}

function element(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

function svgElement(tag, attributes, text = "") {
  const node = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Writing the same text again would clear the user's selection.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function showError(id, message) {
  setText(byId(id), message ?? "");
  byId(id).hidden = !message;
}

// Adds or removes children until there are `count`. The others stay, and so does a selection in them.
function resize(parent, count, create) {
  while (parent.children.length > count) parent.lastElementChild.remove();
  while (parent.children.length < count) parent.append(create());
}

function emptyWarning() {
  const heading = element("h3", "");
  heading.append(element("code", "", "warn"), element("span", "", "muted"));
  const box = element("div", "", "warning");
  box.append(heading, element("p", ""), element("ul", ""));
  return box;
}

function showWarnings(warnings, advice) {
  const list = byId("warnings").querySelector("div");
  resize(list, warnings.length, emptyWarning);
  warnings.forEach(({ code, count, examples }, index) => {
    const part = (selector) => list.children[index].querySelector(selector);
    setText(part("code"), code);
    setText(part("span"), `count: ${number(count)}`);
    setText(part("p"), advice[index]);
    resize(part("ul"), examples.length, () => element("li", ""));
    examples.forEach((example, row) => setText(part("ul").children[row], example));
  });
  byId("warnings").hidden = warnings.length === 0;
}

// These return a function that fills a cell, and keeps the child that it has made before.
const child = (cell, tag) => cell.firstElementChild ?? cell.appendChild(element(tag, ""));

const styled = (text, className) => (cell) => {
  setText(child(cell, "span"), text);
  cell.firstElementChild.className = className;
};

const link = (text, href) => (cell) => {
  setText(child(cell, "a"), text);
  Object.assign(cell.firstElementChild, { href, title: text });
};

const badge = (state) => (cell) => {
  styled(state, "state")(cell);
  cell.firstElementChild.dataset.state = state;
};

const bar = (share, className) => (cell) => {
  const track = child(cell, "div");
  track.className = `bar ${className}`;
  child(track, "div").style.width = share > 0 ? `max(2px, ${100 * share}%)` : 0;
};

// A row has a text or a function for each column.
function fillTable(id, rows) {
  const table = byId(id).querySelector("table");
  const body = table.tBodies[0];
  resize(body, rows.length, () => {
    const row = element("tr", "");
    for (const column of table.tHead.rows[0].cells) {
      Object.assign(row.appendChild(element("td", "", column.className)).dataset, column.dataset);
    }
    return row;
  });
  rows.forEach((row, r) =>
    row.forEach((value, c) => {
      const cell = body.rows[r].cells[c];
      if (typeof value === "function") value(cell);
      else setText(cell, value);
    }),
  );
  table.hidden = rows.length === 0;
  table.nextElementSibling.hidden = rows.length > 0;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function splitAtGaps(history) {
  const runs = [];
  history.forEach((sample, index) => {
    if (index === 0 || sample[0] - history[index - 1][0] > GAP_SECONDS) runs.push([]);
    runs.at(-1).push(sample);
  });
  return runs;
}

function drawChart(history) {
  if (history.length === 0) return;
  const { width, height } = byId("chart").getBoundingClientRect();
  const [left, top, bottom] = [44, 8, height - 22];
  const end = history.at(-1)[0];
  const start = Math.min(history[0][0], end - 60);
  const peak = Math.max(1, ...history.map(([, rate]) => rate));
  const step = roundStep(peak / 4);
  const steps = Math.ceil(peak / step);
  const x = (time) => left + ((time - start) / (end - start)) * (width - left - 1);
  const y = (rate) => bottom - (rate / (steps * step)) * (bottom - top);

  const shapes = [];
  for (let line = 0; line <= steps; line++) {
    const at = y(line * step);
    shapes.push(svgElement("line", { x1: left, x2: width, y1: at, y2: at }));
    shapes.push(svgElement("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, number(line * step)));
  }
  for (const [anchor, time] of Object.entries({ start, middle: (start + end) / 2, end })) {
    shapes.push(svgElement("text", { x: x(time), y: height - 4, "text-anchor": anchor }, clock(time)));
  }
  for (const run of splitAtGaps(history)) {
    const points = run.map(([time, rate]) => `${x(time)},${y(rate)}`).join(" ");
    const floor = `${x(run.at(-1)[0])},${bottom} ${x(run[0][0])},${bottom}`;
    shapes.push(svgElement("polygon", { class: "area", points: `${points} ${floor}` }));
    shapes.push(svgElement("polyline", { class: "line", points }));
  }
  byId("chart").replaceChildren(...shapes);
}

function showTile(id, value, className) {
  setText(byId(id), compact(value));
  if (className) byId(id).className = value ? className : "muted";
}

const colour = (code) => ({ 2: "good", 3: "info", 4: "warn" })[String(code)[0]] ?? "bad";

function showCounts(status) {
  for (const name of ["rate", "discovered", "fetched", "queued", "leased", "delayed", "skipped"]) {
    showTile(name, status[name]);
  }
  showTile("failed", status.failed, "bad");
  const statuses = Object.entries(status.by_status);
  const answers = statuses.reduce((sum, [, count]) => sum + count, 0);
  fillTable("statuses", statuses.map(([code, count]) => [code, bar(count / answers, colour(code)), number(count)]));
  const reasons = { "Failed": status.failed_by, "Skipped": status.skipped_by, "Links cut": status.cut };
  fillTable(
    "reasons",
    Object.entries(reasons).flatMap(([what, counts]) => Object.entries(counts).map(([why, n]) => [what, why, number(n)])),
  );
  const changes = Object.entries(status.changes).map(([name, count]) => [name, number(count)]);
  const revisits = Object.entries(status.revisits).map(([name, count]) => `${number(count)} ${name}`);
  fillTable("changes", changes);
  setText(byId("revisits"), revisits.join(", "));
  byId("changes").hidden = changes.length + revisits.length === 0;
}

function showActivity({ pages, hosts, host_count }) {
  fillTable("hosts", hosts.map((h) => [h.host, h.why, duration(h.seconds), number(h.queued)]));
  setText(byId("host-count"), host_count > hosts.length ? `${hosts.length} of ${number(host_count)}` : "");
  fillTable(
    "pages",
    pages.map((page) => [
      page.status ? styled(String(page.status), page.error ? "bad" : colour(page.status)) : styled("none", "muted"),
      page.url,
      (page.change ? `${page.change}: ` : "") + (page.error ?? page.title ?? ""),
      size(page.size),
      clock(page.position[0] / 1000),
    ]),
  );
}

function showCrawl({ status, activity, advice }) {
  if (!status) return;
  const isReadable = status.state !== "unreadable";
  byId("one").hidden = byId("buttons").hidden = !isReadable;
  document.title = `${status.name}: ${status.state}`;
  setText(byId("state"), status.state);
  byId("state").dataset.state = status.state;
  byId("state").hidden = false;
  byId("pause").disabled = ["paused", "finished"].includes(status.state);
  byId("resume").disabled = status.state !== "paused";
  byId("retry").disabled = !(status.failed || status.revisits.failing);
  showWarnings(status.warnings, advice);
  resize(byId("notes"), status.notes.length, () => element("p", "", "note"));
  status.notes.forEach((note, index) => setText(byId("notes").children[index], note));
  showCounts(status);
  showActivity(activity);
  fillTable("workers", status.workers.map((w) => [w.name, ...[w.leased, w.pages, w.rate].map(number)]));
  fillTable(
    "proxies",
    status.proxies.map((p) => [p.name, p.state, p.why, duration(p.seconds), number(p.answers), number(p.failures)]),
  );
  byId("proxies").hidden = status.proxies.length === 0;
  fillTable("errors", [
    ...status.latest_errors.map((error) => [error.subject, error.reason]),
    ...status.refused_seeds.map((seed) => [seed.subject, `seed refused: ${seed.reason}`]),
  ]);
}

// What the list shows. It is kept in the page's address, so that Back and a reload restore it.
const choice = {
  show: query.get("show") || "all",
  search: query.get("search") ?? "",
  page: Math.max(0, parseInt(query.get("page")) || 0),
};

function crawlRow(each) {
  const left = each.queued + each.delayed + each.leased;
  const counts = [each.fetched, left, each.failed].map((count) => (each.problem ? "" : compact(count)));
  return [
    link(each.label, address({ crawl: each.name })),
    badge(each.state),
    bar(1 - left / each.discovered, each.state === "running" ? "good" : "muted"),
    ...counts,
    each.state === "running" ? compact(each.rate) : "",
    each.problem ?? each.warnings.map(({ code, count }) => `${code}\u00a0(${compact(count)})`).join(", "),
  ];
}

function showList({ crawls, counts, sums, page, first, found, note }) {
  byId("all").hidden = false;
  showError("missing", note);
  showTile("all-running", counts.running ?? 0);
  showTile("all-warnings", counts.warnings ?? 0, "warn");
  for (const name of ["rate", "fetched", "left"]) showTile(`all-${name}`, sums[name]);
  showTile("all-failed", sums.failed, "bad");
  for (const button of byId("filters").children) {
    const count = counts[button.value] ?? 0;
    button.dataset.label ??= button.textContent;
    setText(button, `${button.dataset.label} ${number(count)}`);
    button.ariaPressed = button.value === choice.show;
    button.hidden = !count && ![choice.show, "all"].includes(button.value);
  }
  fillTable("crawls", crawls.map(crawlRow));
  choice.page = page;
  setText(byId("range"), `${number(first + 1)} to ${number(first + crawls.length)} of ${number(found)}`);
  byId("pager").hidden = found === crawls.length;
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + crawls.length === found;
}

async function request(path, parameters, method = "GET") {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const url = `${path}?${new URLSearchParams(parameters)}`;
  const response = await fetch(url, { method, headers, signal }).catch(() => {
    throw new Error("The dashboard does not answer. Is its command still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showProblem(problem) {
  showError("problem", problem);
  document.body.classList.toggle("stale", Boolean(problem));
}

// Counts the requests, so that a slow answer does not replace a later one.
let latest = 0;

async function refresh() {
  const own = ++latest;
  try {
    const answer = await (crawl ? request("status.json", { crawl }) : request("crawls.json", choice));
    if (own !== latest) return;
    (crawl ? showCrawl : showList)(answer);
    drawChart(answer.history);
    showProblem(answer.problem);
  } catch (error) {
    if (own === latest) showProblem(error.message);
  }
}

async function poll() {
  if (!document.hidden || latest === 0) await refresh();
  setTimeout(poll, POLL_MS);
}

function choose(change) {
  Object.assign(choice, { page: 0 }, change);
  history.replaceState(null, "", address(choice));
  refresh();
}

function setUpList() {
  byId("crawls").before(byId("speed"));
  byId("search").value = choice.search;
  byId("search").addEventListener("input", ({ target }) => choose({ search: target.value }));
  for (const button of byId("filters").children) {
    button.addEventListener("click", () => choose({ show: button.value }));
  }
  byId("previous").addEventListener("click", () => choose({ page: Math.max(0, choice.page - 1) }));
  byId("next").addEventListener("click", () => choose({ page: choice.page + 1 }));
}

function setUpCrawl() {
  setText(byId("name"), crawl);
  Object.assign(byId("back"), { href: address({ show: "all" }), hidden: Boolean(only) });
  for (const { id: action } of byId("buttons").children) {
    byId(action).addEventListener("click", async () => {
      try {
        await request(action, { crawl }, "POST");
        showError("refusal", null);
      } catch (error) {
        showError("refusal", `Could not ${action}: ${error.message}`);
      }
      refresh();
    });
  }
}

(crawl ? setUpCrawl : setUpList)();
poll();
