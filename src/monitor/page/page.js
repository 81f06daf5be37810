// The status page: asks the daemon every two seconds, and shows what it says.
import { plot } from "./plot.js";
import { count, duration, make, size, timeOfDay } from "./text.js";

const REFRESH_MS = 2000, SOON_MS = 250, TIMEOUT_MS = 8000;
const TONES = {
  healthy: "good", running: "good", acked: "good", clean: "good", mended: "good",
  paused: "warn", pending: "warn", held: "warn", incomplete: "warn", doubt: "warn",
  failed: "bad", findings: "bad", unreachable: "bad", "in trouble": "bad",
  full: "bad", blocked: "bad", source: "bad", dead_letters: "warn",
};
const COUNTS = ["read", "acked", "superseded", "dropped", "held", "pending"];
const COLUMNS = [...COUNTS, "oldest", "lag"];
const MOST_TROUBLES = 8, MOST_FINDINGS = 5;

const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
const badge = (state) => make(`span.badge.${TONES[state] ?? "plain"}`, state);
let timer, history = [], watched; // the last is the query of the ID that is shown

class Refused extends Error {}
class Answered extends Error {}

async function ask(path) {
  const token = sessionStorage.getItem("token");
  if (!/^[!-~]+$/.test(token ?? "")) throw new Refused();
  const answer = await fetch(path, {
    headers: { Authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (answer.status === 401) throw new Refused();
  if (!answer.ok) throw new Answered(await answer.text());
  const value = await answer.json();
  // The page may have been locked meanwhile.
  if (!sessionStorage.getItem("token")) throw new Refused();
  return value;
}

// Keeps each child that has not changed, and with it what the user has selected there.
function fill(parent, children) {
  children.forEach((child, i) => {
    if (!parent.children[i]) parent.append(child);
    else if (!parent.children[i].isEqualNode(child)) parent.children[i].replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

function showTotals(status) {
  $("health").replaceChildren(badge(status.healthy ? "healthy" : "in trouble"));
  $("about").textContent = `${status.version} · up ${duration(Date.now() / 1000 - status.started)}`
    + ` · ledger: ${count(status.ledger.ids)} IDs, ${size(status.ledger.bytes)}`;
  fill($("totals"), COUNTS.map((name) =>
    make(name === "held" && status.held ? "div.warn-text" : "div",
      make("dt", name), make("dd", count(status[name])))));
}

function showPlots() {
  const later = history.slice(1), times = later.map((sample) => sample.time);
  const level = (name, colour) => ({ name, colour, values: later.map((sample) => sample[name]) });
  const rate = (name, colour, member = name) => ({
    name, colour, values: later.map((sample, i) =>
      Math.max(0, sample[member] - history[i][member]) * 1000 / (sample.time - history[i].time)),
  });
  plot($("throughput"), "Changes", "/s", times, [rate("acked", "blue"), rate("read", "grey")]);
  plot($("lag"), "Behind", " changes", times, [level("lag", "violet"), level("pending", "grey")]);
  plot($("failures"), "Failures", "/s", times, [rate("failed", "red", "failures")]);
  plot($("held"), "Held", " changes", times, [level("held", "amber")]);
}

function verifyCell(verify) {
  if (!verify) return make("td.quiet", "not verified");
  const found = ["missing", "extra", "differs"].filter((kind) => verify[kind])
    .map((kind) => `${count(verify[kind])} ${kind}`);
  const checked = verify.checked === undefined ? [] : [`${count(verify.checked)} checked`];
  const age = `${duration(Math.round(Date.now() / 1000 - verify.finished_at))} ago`;
  const cell = make("td", badge(verify.state), " ",
    make("span.quiet", [...found, ...checked, age].join(", ")));
  cell.title = verify.summary ?? "";
  return cell;
}

function findings({ name, verify }) {
  const first = (verify.first_findings ?? []).slice(0, MOST_FINDINGS);
  const more = verify.missing + verify.extra + verify.differs - first.length;
  const against = verify.against === "ledger" ? "" : ` --against ${verify.against}`;
  return make("p", "The last verify found ",
    ...first.flatMap((finding, i) => [i && ", ", sampleLink(finding), ` ${finding.kind}`]),
    more > 0 && ` and ${count(more)} more`, ". To mend them, run ",
    make("code", `escrow verify ${name}${against} --repair`), ".");
}

// Each is a kind, and what to say of it.
function troublesOf(flow) {
  return [
    ...flow.troubles.map(({ kind, text }) => [kind, make("p", text)]),
    flow.verify?.state === "findings" && ["findings", findings(flow)],
    flow.verify?.error && [flow.verify.state, make("p", `Verify: ${flow.verify.error}`)],
  ].filter(Boolean);
}

function byUrgency(a, b) {
  const urgency = (flow) =>
    4 * (flow.state === "paused" || flow.state === "failed") + 2 * (troublesOf(flow).length > 0)
      + (flow.held > 0);
  return urgency(b) - urgency(a);
}

function showTroubles(flows) {
  const all = flows.flatMap((flow) => troublesOf(flow).map(([kind, text]) =>
    make("article", make("h3", badge(kind), flow.name), text)));
  const rest = all.length - MOST_TROUBLES;
  $("attention").hidden = !all.length;
  fill($("troubles"), rest > 0
    ? [...all.slice(0, MOST_TROUBLES), make("p.quiet", `${rest} more; see "escrow status".`)] : all);
}

function flowRows(flow) {
  const failures = Object.entries(flow.failures ?? {}).map(([name, n]) => `${count(n)} ${name}`);
  const notes = [
    flow.lost && make("p.bad-text", `Retention removed ${count(flow.lost)} offsets unread.`),
    flow.replica_failures &&
      make("p.warn-text", `${count(flow.replica_failures)} acks did not reach every replica.`),
    flow.partitions_elsewhere &&
      make("p.quiet", `Other hosts own ${count(flow.partitions_elsewhere)} of its partitions.`),
    failures.length && make("p.quiet", `Failures since the start: ${failures.join(", ")}`),
  ].filter(Boolean);
  const oldest = flow.oldest_pending == null ? "–" : duration(flow.oldest_pending);
  const numbers = COLUMNS.map((name) => {
    const cell = make("td.number", name === "oldest" ? oldest : count(flow[name]));
    cell.dataset.name = name;
    return cell;
  });
  const row = make("tr", make("th", flow.name),
    make("td", badge(flow.troubles[0]?.kind ?? flow.state)), ...numbers, verifyCell(flow.verify));
  const more = make("td", ...notes);
  more.colSpan = row.cells.length;
  return notes.length ? [row, make("tr.notes", more)] : [row];
}

function copyButton(code) {
  const button = make("button", "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    // Browsers give the clipboard to HTTPS and loopback only; elsewhere it is left selected.
    navigator.clipboard?.writeText(code.textContent);
  };
  return button;
}

function sampleLink({ index, id }) {
  if (!index || !id) return make("span.quiet", "no ID");
  const link = make("button.link", `${index}/${id}`);
  link.onclick = () => {
    $("index").value = index;
    $("id").value = id;
    $("lookup").requestSubmit();
  };
  return link;
}

// Two elements, since the count changes more often than the rest.
function causeParts(cause) {
  const command = make("code.command", cause.command);
  return [
    make("div.amount", make("b", count(cause.count)),
      cause.retrying && make("span.quiet", `${count(cause.retrying)} retrying`)),
    make("article",
      make("h3", cause.class && make("span.badge.warn", cause.class), cause.type,
        cause.field && make("code.field", cause.field),
        cause.flow && make("span.quiet", `in ${cause.flow}`)),
      make("p.reason", cause.reason),
      make("div.labelled", make("span.quiet", "Sample"), make("div.box", sampleLink(cause),
        cause.sample && make("code.sample", cause.sample, cause.sample_cut && " …"))),
      make("div.labelled", make("span.quiet", "Replay"), make("div.box", command),
        copyButton(command))),
  ];
}

function showCauses(held) {
  const note = !held ? "Counting…"
    : held.others ? `${count(held.others)} more have other causes; see "escrow held".`
      : !held.causes.length && "Nothing is held.";
  fill($("causes"),
    [...(held?.causes ?? []).flatMap(causeParts), ...(note ? [make("p.quiet", note)] : [])]);
}

function showId(shown) {
  const where = ({ topic, partition, offset }) => `${topic}[${partition}] at ${offset}`;
  const { error, last_ack: ack } = shown;
  const facts = {
    ID: `${shown.index}/${shown.id}`,
    State: make("span", badge(shown.state),
      shown.state === "unknown" && " This host's ledger has no record of it."),
    Change: shown.op && `${shown.op}, in flow ${shown.flow}`,
    Position: shown.position?.topic && where(shown.position),
    Version: shown.version,
    Time: shown.time,
    Attempts: shown.attempts && count(shown.attempts),
    Error: error && `${error.class}: ${error.type}: ${shown.cause ?? error.reason}`,
    Field: error?.field,
    Why: shown.why,
    "Next try": shown.retry,
    "Last ack": ack && `${ack.op} at ${ack.time}${ack.version ? `, version ${ack.version}` : ""}`,
  };
  fill($("shown"), Object.entries(facts).filter(([, value]) => value)
    .flatMap(([name, value]) => [make("dt", name), make("dd", value)]));
}

async function lookUp() {
  const query = watched, shown = await ask(`api/show?${query}`);
  if (query === watched) showId(shown);
}

// A browser's own words for it are "Failed to fetch", "Load failed" or "signal timed out".
const inPlainWords = (error) =>
  error instanceof Answered ? error.message : "escrow does not answer; it may have stopped";

function setLocked(locked) {
  main.hidden = $("lock").hidden = locked;
  $("unlock").hidden = !locked;
}

function lock(why) {
  clearTimeout(timer);
  sessionStorage.removeItem("token");
  watched = undefined;
  for (const id of ["health", "about", "troubles", "flows", "causes", "shown"]) {
    $(id).replaceChildren();
  }
  $("silence").hidden = true;
  $("lookup").reset();
  $("refusal").textContent = why;
  setLocked(true);
  $("token").focus();
}

async function refresh() {
  let pause = REFRESH_MS;
  try {
    const { status, held, indices } = await ask("api/overview");
    history = await ask("api/history");
    setLocked(false);
    main.classList.remove("stale");
    $("silence").hidden = true;
    const flows = status.flows.toSorted(byUrgency);
    showTroubles(flows);
    showTotals(status);
    showPlots();
    fill($("flows"), flows.flatMap(flowRows));
    showCauses(held);
    fill($("indices"), [...new Set(indices)].map((name) => make("option", name)));
    if (indices.length) $("index").defaultValue = indices[0];
    if (!held) pause = SOON_MS;
    if (watched) await lookUp();
  } catch (error) {
    if (error instanceof Refused) {
      lock(sessionStorage.getItem("token") === null ? "" : "That is not the token.");
      return;
    }
    if ($("silence").hidden) {
      $("silence").textContent = `Since ${timeOfDay(Date.now())}: ${inPlainWords(error)}. `
        + "What is below is from before then, and this page keeps asking.";
    }
    $("silence").hidden = false;
    $("health").replaceChildren(badge("unreachable"));
    main.classList.add("stale");
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, pause);
}

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("token").value.trim());
  $("unlock").reset();
  refresh();
};
$("lookup").onsubmit = (event) => {
  event.preventDefault();
  watched = new URLSearchParams({ index: $("index").value.trim(), id: $("id").value });
  lookUp().catch((error) => {
    watched = undefined;
    fill($("shown"), [make("dt", "Failed"), make("dd.bad-text", inPlainWords(error))]);
  }).then(() => $("lookup").parentElement.scrollIntoView({ block: "end" }));
};
$("lock").onclick = () => lock("");
$("columns").append(make("th", "flow"), make("th", "state"),
  ...COLUMNS.map((name) => make("th.number", name)), make("th", "last verify"));
addEventListener("resize", () => main.hidden || showPlots());
refresh();
