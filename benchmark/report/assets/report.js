"use strict";
// The conversation browser. What it shows follows from `view` alone, which the address keeps.
// Text reaches the page only as text nodes, never as markup.

const PAGE = 50;
const OUTCOMES = {
  "right": ["The score is 100.", (c) => c.score === 100],
  "partly right": ["The score is between 0 and 100.", (c) => c.score > 0 && c.score < 100],
  "wrong": ["The score is 0: every answer was wrong, or none was given.", (c) => c.score === 0],
  "worse than in Full": ["The score is lower than that of the same repeat in Full.",
    (c) => c.score !== null && c.score < c.full?.score],
  "explained": ["`sharder explain` has looked for the turn to blame.", (c) => c.why],
  "no attempt": ["The model never gave an answer.",
    (c) => c.score !== null && !own(c).some((t) => t.kind === "answer_attempt")],
  "cut off": ["A reply reached the token limit, or went on without end.",
    (c) => own(c).some((t) => t.cutOff || t.failure === "endless")],
  "error": ["There is no score, and the conversation says why. For wrong answers, choose “wrong”.",
    (c) => c.score === null],
};
const FILTERS = ["outcome", "model", "task", "setting", "text"];
const CONTROLS = [...FILTERS, "charts-of"];

const $ = (id) => document.getElementById(id);
const own = (c) => c.turns.slice(c.inherited);
const distinct = (items, field) => [...new Set(items.map((item) => item[field]))];
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

const REFERENCE = $("conversations").dataset.reference;
const conversations = new Map();
/**
 * A value for each of CONTROLS, and:
 *   open                          the key of the conversation that is chosen in the list
 *   main, other                   the key of what a pane was switched to, until the next choice
 *   other-setting, other-model    what the other pane keeps showing from choice to choice
 */
let view = {};
let defaults = {};
let section = "";
let filtered = {};
let matches = [];
let chosen;

// The data

function load() {
  const instructions = new Map();
  const all = [];
  for (const line of $("data").textContent.trim().split("\n").filter(Boolean)) {
    const entry = JSON.parse(line);
    if (entry.instruction) instructions.set(entry.instruction, { ...entry, conversations: [] });
    else all.push(Object.assign(entry, { about: instructions.get(`${entry.id} ${entry.content}`) }));
  }
  $("data").remove();
  const { compare } = new Intl.Collator("en", { numeric: true });
  const settings = JSON.parse($("conversations").dataset.settings);
  all.sort((a, b) => compare(a.id, b.id) || compare(a.model, b.model)
    || settings.indexOf(a.setting) - settings.indexOf(b.setting) || a.repeat - b.repeat);
  for (const c of all) {
    c.key = [c.id, c.model, c.setting, c.repeat].join("|");
    while (conversations.has(c.key)) c.key += "+"; // pooled runs each have a first repeat
    conversations.set(c.key, c);
    c.about.conversations.push(c);
  }
  for (const c of all) c.full = twin(c, REFERENCE);
}

/** The same instruction in a setting, by the same model and in the same repeat if there is one. */
function twin(c, setting, model = c.model) {
  const all = c.about.conversations.filter((o) => o.model === model && o.setting === setting);
  return all.find((o) => o.repeat === c.repeat) ?? all[0];
}

/** A pattern for each word or quoted phrase. Straight and curly apostrophes are the same. */
function searchTerms(query) {
  return (query.replace(/[“”]/g, '"').match(/"[^"]+"|[^\s"]+/g) ?? []).map((term) => new RegExp(
    term.replaceAll('"', "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
      .replace(/['‘’ʼ]/g, "['‘’ʼ]").replace(/\s+/g, "\\s+"), "i"));
}

function mentions(c, term) {
  const has = (content) => content && term.test(content);
  return has(c.id) || has(c.cause)
    || c.turns.some((turn) => has(turn.user) || has(turn.reply) || has(turn.reasoning));
}

function filter() {
  if (FILTERS.every((name) => filtered[name] === view[name])) return;
  filtered = view;
  const fields = ["model", "task", "setting"].filter((field) => view[field]);
  const [, outcome] = OUTCOMES[view.outcome] ?? ["", () => true];
  const terms = searchTerms(view.text);
  matches = [...conversations.values()].filter((c) =>
    fields.every((field) => c[field] === view[field]) && outcome(c)
    && terms.every((term) => mentions(c, term) || (c.full && mentions(c.full, term))));
}

// The address: #SECTION?NAME=VALUE&…

function readAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  section = name;
  view = { ...defaults, ...Object.fromEntries(new URLSearchParams(query)) };
  for (const id of CONTROLS) {
    // A link may come from another version of the report, with a model that this one lacks.
    const { options } = $(id);
    if (options && ![...options].some((option) => option.value === view[id])) view[id] = "";
  }
  render();
}

function address() {
  const changed = Object.entries(view).filter(([name, value]) => value !== (defaults[name] ?? ""));
  return `#${section}${changed.length ? `?${new URLSearchParams(changed)}` : ""}`;
}

/** Back undoes a change, but not each of the small steps of typing or of the arrow keys. */
function update(changes, { small = false, at = "conversations" } = {}) {
  view = { ...view, ...changes };
  section = at;
  render();
  if (address() !== location.hash) history[small ? "replaceState" : "pushState"](null, "", address());
}

const opening = (c) => ({ open: c?.key ?? "", main: "", other: "" });

function choose(c, small = false) {
  update(opening(c), { small });
  $("list").querySelector('[aria-current="true"]').scrollIntoView({ block: "nearest" });
  const { top } = $("detail").getBoundingClientRect();
  const besideList = $("detail").offsetLeft > $("list").parentNode.offsetLeft;
  if (besideList ? top < $("list").parentNode.getBoundingClientRect().top - 1 : !small) {
    $("detail").scrollIntoView();
  }
}

// Elements

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, current, onclick, ...children) {
  const node = element("button", className, ...children);
  return Object.assign(node, { type: "button", ariaCurrent: String(current), onclick });
}

function select(id, label, values, value, onchange) {
  const node = element("select", "");
  node.append(...values.map((one) => new Option(one, one, false, one === value)));
  node.setAttribute("autocomplete", "off");
  return Object.assign(node, { id, ariaLabel: label, onchange: () => onchange(node.value) });
}

const chip = (label, style = "") => element("span", `chip ${style}`, label);
const text = (content, style = "") => content && element("div", `text ${style}`, content);
const row = (...children) => element("div", "row", ...children);
const fold = (label, ...children) =>
  element("details", "", element("summary", "", label), ...children);
const tone = (score) => (score === null ? "" : { 0: "wrong", 100: "right" }[score] ?? "partly");
const scoreLabel = (score) => (score === null ? "error" : number(score));

function reasoningView({ reasoning, reasoningTokens: tokens }) {
  if (!reasoning) return tokens && text(`${number(tokens)} tokens of hidden reasoning`, "aside");
  const label = `Reasoning (${tokens ? `${number(tokens)} tokens, ` : ""}not graded)`;
  return Object.assign(fold(label, text(reasoning)), { className: "reasoning" });
}

/** A text, with a passage of it marked. */
function quoting(content, quote, style) {
  const at = quote ? content.indexOf(quote) : -1;
  if (at < 0) return text(content, style);
  return element("div", `text ${style}`,
    content.slice(0, at), element("mark", "", quote), content.slice(at + quote.length));
}

function turnView(turn, c) {
  const why = c.why && c.turns[c.why.turn - 1] === turn && c.why;
  const shards = turn.shards ?? [];
  // Merged settings number their own shards, which are not the instruction's.
  const listed = shards.length === 1 && !/^sharded-/.test(c.setting);
  const original = listed && c.about.shards[shards[0] - 1];
  const rephrased = original && !turn.user?.includes(original.slice(0, 500));
  return element("div", why ? "turn fatal" : "turn",
    row(element("b", "", "User"),
      shards.length > 0 && chip(shards.length > 9 ? `${shards.length} shards`
        : `shard${shards.length > 1 ? "s" : ""} ${shards.join(", ")}`, "shard"),
      turn.wrong && chip(`says ${turn.wrong} by mistake`, "warning"),
      turn.corrects && chip("correction", "shard"),
      turn.fallback && chip("sent word for word", "warning")),
    text(turn.recital, "aside"),
    quoting(turn.user, why && !why.inReply && why.quote, "user"),
    rephrased && text(`The shard: ${original}`, "aside"),
    turn.mitigated && fold("What the mitigation sent instead", text(turn.mitigated)),
    row(element("b", "", "Assistant"),
      chip(turn.kind.replace("_", " ")),
      turn.toolCalls && chip(`${turn.toolCalls} native tool call${turn.toolCalls > 1 ? "s" : ""}`),
      turn.unscored && chip("not scored before the correction"),
      turn.unsure && chip("answer unclear", "warning"),
      turn.failure && chip(turn.failure.replace("_", " "), "warning"),
      turn.cutOff && chip("cut off at the token limit", "warning"),
      turn.score !== null && chip(`score ${number(turn.score)}`, tone(turn.score))),
    reasoningView(turn),
    turn.reply ? quoting(turn.reply, why?.inReply && why.quote, "reply") : text("(empty)", "aside"),
    text(turn.answer, `answer ${tone(turn.score)}`),
    text(turn.why, "aside"),
    why && text(why.words, "verdict"));
}

function forkView({ change, reply, branches }, c) {
  const scores = branches.map((b) => chip(scoreLabel(b.score), tone(b.score)));
  const node = element("details", "fork", element("summary", "", `${change} `, ...scores),
    text(reply, "reply"));
  branches.forEach((branch, index) => node.append(element("h4", "", `Branch ${index + 1}`),
    ...branch.turns.map((turn) => turnView(turn, c))));
  return node;
}

/** One conversation, with controls that `swap` it for any other of the same instruction. */
function pane(c, name, swap) {
  const all = c.about.conversations;
  const ofModel = (model) => all.filter((o) => o.model === model);
  const repeats = ofModel(c.model).filter((o) => o.setting === c.setting);
  const earlier = c.turns.slice(0, c.inherited).map((turn) => turnView(turn, c));
  return element("div", "card pane",
    row(
      select(`${name}-setting`, "Setting", distinct(ofModel(c.model), "setting"), c.setting,
        (setting) => swap(twin(c, setting))),
      select(`${name}-model`, "Model", distinct(all, "model"), c.model,
        (model) => swap(twin(c, c.setting, model) ?? ofModel(model)[0]))),
    element("div", "row repeats", element("small", "", `Repeat ${c.repeat}. All scores:`),
      ...repeats.map((o, index) => Object.assign(
        button(`chip ${tone(o.score)}`, o === c, () => swap(o), scoreLabel(o.score)),
        { id: `${name}-repeat-${index}`, title: `Show repeat ${o.repeat}` }))),
    c.inherited > 0 && fold(`After ${c.inherited} turns of the conversation that it continues`, ...earlier),
    ...own(c).map((turn) => turnView(turn, c)),
    c.cause && text(`No score: ${c.cause}`),
    c.why && !c.why.turn && text(`No turn is to blame. ${c.why.words}`, "verdict"),
    c.log && text(`Imported from ${c.log.id}, where its score is ${c.log.score ?? "not given"}.`, "aside"),
    c.forks && element("div", "turn", element("b", "", "Branches"), ...c.forks.map((f) => forkView(f, c))));
}

/** What goes beside `c`: what the reader last put there, else Full, else any other setting. */
function companion(c) {
  const usual = c.setting === REFERENCE ? "sharded" : REFERENCE;
  const model = view["other-model"] || c.model;
  const kept = twin(c, view["other-setting"] || usual, model);
  return [kept, twin(c, usual)].find((o) => o && o !== c)
    ?? c.about.conversations.find((o) => o.setting !== c.setting || o.model !== c.model);
}

function showDetail() {
  if (!chosen) return $("detail").replaceChildren(element("p", "", "No conversation matches."));
  const { shards, gold, conversations: all } = chosen.about;
  const { system } = chosen.log ?? chosen.about;
  const switched = (name) => all.find((o) => o.key === view[name]);
  const other = switched("other") ?? companion(chosen);
  const panes = [
    other && pane(other, "other", (o) => update({
      "other": o.key,
      "other-setting": o.setting,
      "other-model": o.model === chosen.model ? "" : o.model,
    })),
    pane(switched("main") ?? chosen, "main", (o) => update({ main: o.key })),
  ].filter(Boolean);
  $("detail").replaceChildren(
    element("div", "card about", element("h3", "", chosen.id),
      system && fold("System prompt", text(system)),
      fold(`${shards.length} shards`, ...shards.map((shard, i) => text(`${i + 1}. ${shard}`))),
      fold("Gold answer", text(gold))),
    element("div", "panes", ...(chosen.setting === REFERENCE ? panes.reverse() : panes)));
}

const pageStart = () => PAGE * Math.floor(Math.max(0, matches.indexOf(chosen)) / PAGE);

function showList() {
  const first = pageStart();
  const shown = matches.slice(first, first + PAGE);
  const range = `${number(first + 1)}–${number(first + shown.length)}`;
  $("count").textContent = shown.length ? `${range} of ${number(matches.length)}` : "None";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE >= matches.length;
  // Tab stops only at the chosen one. The arrow keys reach the others.
  $("list").replaceChildren(...shown.map((c) => Object.assign(
    button("", c === chosen, () => choose(c),
      element("b", "", c.id), chip(scoreLabel(c.score), tone(c.score)),
      element("small", "", `${c.setting} · repeat ${c.repeat} · ${c.model}`)),
    { tabIndex: c === chosen ? 0 : -1 })));
  const current = $("list").children[shown.indexOf(chosen)];
  const hidden = current && (current.offsetTop < $("list").scrollTop
    || current.offsetTop > $("list").scrollTop + $("list").clientHeight);
  if (hidden) $("list").scrollTop = current.offsetTop;
  return current;
}

function render() {
  const focused = document.activeElement;
  const inList = $("list").contains(focused);
  for (const id of CONTROLS) if ($(id).value !== view[id]) $(id).value = view[id];
  for (const figure of document.querySelectorAll("figure[data-model]")) {
    figure.hidden = ![figure.dataset.model, ""].includes(view["charts-of"]);
  }
  $("meaning").textContent = OUTCOMES[view.outcome]?.[0] ?? "";
  filter();
  chosen = matches.find((c) => c.key === view.open) ?? matches[0];
  const current = showList();
  showDetail();
  // The list and the panes were just rebuilt, so the focus goes to its element's successor.
  (inList ? current : $(focused.id))?.focus({ preventScroll: true });
}

// Events

function moveInList(event) {
  const at = matches.indexOf(chosen);
  const to = {
    ArrowDown: at + 1, ArrowUp: at - 1, PageDown: at + 10, PageUp: at - 10, Home: 0, End: Infinity,
  }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  choose(matches[Math.max(0, Math.min(to, matches.length - 1))], true);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function start() {
  load();
  const all = [...conversations.values()];
  for (const id of FILTERS.filter((id) => id !== "text")) {
    const values = id === "outcome" ? Object.keys(OUTCOMES) : distinct(all, id);
    $(id).append(...values.map((value) => new Option(value, value)));
    $(id).onchange = () => update({ [id]: $(id).value, ...opening() });
  }
  defaults = Object.fromEntries(CONTROLS.map((id) => [id, ""]));
  if (all.some((c) => c.setting === "sharded")) defaults.setting = "sharded";
  $("text").oninput = () => update({ text: $("text").value, ...opening() }, { small: !!view.text });
  $("charts-of").onchange = () => update({ "charts-of": $("charts-of").value }, { at: section });
  $("previous").onclick = () => choose(matches[pageStart() - PAGE]);
  $("next").onclick = () => choose(matches[pageStart() + PAGE]);
  $("list").onkeydown = moveInList;
  $("theme").onclick = switchTheme;
  for (const link of document.querySelectorAll("nav a")) {
    link.onclick = (event) => {
      event.preventDefault(); // a plain jump would drop the view from the address
      update({}, { at: link.hash.slice(1) });
      $(section).scrollIntoView();
    };
  }
  addEventListener("popstate", readAddress);
  readAddress();
  // After a reload or Back, the browser restores the scroll position itself.
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") $(section)?.scrollIntoView();
}

start();
