// Crawled text reaches the page through textContent alone, never as HTML.

const POLL_MS = 1000;
const TIMEOUT_MS = 10000;
// The chart's line breaks where the crawl could not be read for this many seconds.
const GAP_SECONDS = 5;

const token = new URLSearchParams(location.search).get("token");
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

function showWarnings(warnings) {
  const list = byId("warnings").querySelector("div");
  resize(list, warnings.length, emptyWarning);
  warnings.forEach(({ code, message, count, examples }, index) => {
    const part = (selector) => list.children[index].querySelector(selector);
    setText(part("code"), code);
    setText(part("span"), `count: ${number(count)}`);
    setText(part("p"), message);
    resize(part("ul"), examples.length, () => element("li", ""));
    examples.forEach((example, row) => setText(part("ul").children[row], example));
  });
  byId("warnings").hidden = warnings.length === 0;
}

function fillTable(id, rows) {
  const table = byId(id).querySelector("table");
  const columns = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  while (body.rows.length < rows.length) {
    body.insertRow().append(...columns.map((column) => element("td", "", column.className)));
  }
  rows.forEach((row, r) => row.forEach((text, c) => setText(body.rows[r].cells[c], text)));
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

function showStatus(status) {
  document.title = `${status.name}: ${status.state}`;
  setText(byId("name"), status.name);
  setText(byId("state"), status.state);
  byId("state").dataset.state = status.state;
  byId("pause").disabled = ["paused", "finished"].includes(status.state);
  byId("resume").disabled = status.state !== "paused";
  for (const name of ["rate", "fetched", "queued", "leased", "delayed", "failed", "skipped"]) {
    setText(byId(name), compact(status[name]));
  }
  byId("failed").className = status.failed ? "bad" : "muted";
  const changes = Object.entries(status.changes).map(([name, count]) => `${number(count)} ${name}`);
  setText(byId("changes"), `Changes: ${changes.join(", ")}`);
  byId("changes").hidden = changes.length === 0;
  showWarnings(status.warnings);
  byId("notes").replaceChildren(...status.notes.map((note) => element("p", note, "note")));
  fillTable("workers", status.workers.map((w) => [w.name, ...[w.leased, w.pages, w.rate].map(number)]));
  fillTable("hosts", status.hosts.map((h) => [h.host, h.why, duration(h.seconds), number(h.queued)]));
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

async function request(path, method) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { method, headers, signal }).catch(() => {
    throw new Error("The dashboard does not answer. Is `crawler dashboard` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function show({ status, history = [], problem }) {
  if (status) showStatus(status);
  drawChart(history);
  showError("problem", problem);
  document.body.classList.toggle("stale", Boolean(problem));
}

async function poll() {
  show(await request("status.json", "GET").catch((error) => ({ problem: error.message })));
  setTimeout(poll, POLL_MS);
}

for (const action of ["pause", "resume"]) {
  byId(action).addEventListener("click", async () => {
    try {
      show(await request(action, "POST"));
      showError("refusal", null);
    } catch (error) {
      showError("refusal", `Could not ${action}: ${error.message}`);
    }
  });
}
poll();
