"use strict";
// The conversation browser. What it shows follows from `view` alone, which the address keeps.
// Text reaches the page only as text nodes, never as markup.

const PAGE = 50;
const SEEN = "seen"; // the state of a place in the history that this page has shown
const OUTCOMES = {
  "right": ["The score is 100.", (c) => c.score === 100],
  "partly right": ["The score is between 0 and 100.", (c) => c.score > 0 && c.score < 100],
  "wrong": ["The score is 0: every answer was wrong, or none was given.", (c) => c.score === 0],
  "worse than in Full": ["The score is lower than that of the same repeat in Full.",
    (c) => c.score !== null && c.score < c.full?.score],
  "explained": ["`sharder explain` has looked for the turn to blame.", (c) => c.why],
  "no attempt": ["The model never gave an answer.",
    (c) => c.score !== null && !own(c).some((t) => t.kind === "answer_attempt")],
  "ended early": ["The server or the token limit ended it, so it has no score.",
    (c) => c.score === null && !c.failed],
  "with an error": ["A request or the scorer failed. For wrong answers, choose “wrong”.",
    (c) => c.failed],
};
const FILTERS = ["outcome", "model", "task", "setting", "text"];
const UNFILTERED = Object.fromEntries(FILTERS.map((name) => [name, ""]));
const CONTROLS = [...FILTERS, "charts-of"].filter((id) => document.getElementById(id));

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
let elsewhere = 0;
let terms = [];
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

/** In its texts, or in what the page says of them. */
function mentions(c, term) {
  const has = (content) => content && term.test(content);
  return has(c.id) || has(c.cause) || has(c.why?.words) || c.turns.some((turn) =>
    has(turn.user) || has(turn.reply) || has(turn.reasoning) || remarks(turn).some(has)
    || turn.steps?.some((step) => step.calls.some(({ call, result }) => has(call) || has(result))));
}

const remarks = (turn) => [turn.unsure && "answer unclear", turn.failure?.replace("_", " "),
  turn.cutOff && "cut off at the token limit"].filter(Boolean);
const onlyInTwin = (c) => terms.some((term) => !mentions(c, term));

/** What a view's filters let through, in any setting. */
function passing({ model, task, outcome, text: query }) {
  const [, holds] = OUTCOMES[outcome] ?? ["", () => true];
  const wanted = searchTerms(query);
  return [...conversations.values()].filter((c) =>
    [c.model, ""].includes(model) && [c.task, ""].includes(task) && holds(c)
    && wanted.every((term) => mentions(c, term) || (c.full && mentions(c.full, term))));
}

function filter() {
  if (FILTERS.every((name) => filtered[name] === view[name])) return;
  filtered = view;
  terms = searchTerms(view.text);
  const all = passing(view);
  matches = all.filter((c) => [c.setting, ""].includes(view.setting));
  elsewhere = view.outcome || view.text ? all.length - matches.length : 0;
}

/** An outcome that this setting lacks is shown in the others. */
function chooseOutcome(outcome) {
  const found = passing({ ...view, outcome });
  const widen = found.length && !found.some((c) => c.setting === view.setting);
  update({ outcome, ...(widen && { setting: "" }), ...opening() });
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
  const linked = conversations.get(view.open);
  filter();
  if (linked && !matches.includes(linked)) view = { ...view, ...UNFILTERED, setting: linked.setting };
  render();
}

/** Go to the section or the conversation that the address names, and take the focus along. */
function reveal() {
  const target = section === "conversations" && view.open ? $("detail") : $(section);
  if (!target) return;
  const folded = target.closest("details");
  if (folded) folded.open = true;
  target.scrollIntoView();
  const focus = target === folded ? target.firstElementChild : Object.assign(target, { tabIndex: -1 });
  focus.focus({ preventScroll: true });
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
  if (address() !== location.hash) history[small ? "replaceState" : "pushState"](SEEN, "", address());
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

/** A text in pieces, with what is being searched for marked. */
function found(content) {
  if (!terms.length) return [content];
  const any = new RegExp(`(${terms.map((term) => term.source).join("|")})`, "i");
  return content.split(any).map((piece, at) => (at % 2 ? element("mark", "found", piece) : piece));
}

const chip = (label, style = "") => element("span", `chip ${style}`, ...found(label));
const text = (content, style = "") => content && element("div", `text ${style}`, ...found(content));
const row = (...children) => element("div", "row", ...children);
const fold = (label, ...children) =>
  element("details", "", element("summary", "", label), ...children);
const tone = (score) => (score === null ? "" : { 0: "wrong", 100: "right" }[score] ?? "partly");
const scoreLabel = (score) => (score === null ? "no score" : number(score));

function reasoningView({ reasoning, reasoningTokens: tokens }) {
  if (!reasoning) return tokens && text(`${number(tokens)} tokens of hidden reasoning`, "aside");
  const label = `Reasoning (${tokens ? `${number(tokens)} tokens, ` : ""}not graded)`;
  const open = terms.some((term) => term.test(reasoning));
  return Object.assign(fold(label, text(reasoning)), { className: "reasoning", open });
}

/** A text, with a passage of it marked. */
function quoting(content, quote, style) {
  const at = quote ? content.indexOf(quote) : -1;
  if (at < 0) return text(content, style);
  return element("div", `text ${style}`,
    ...found(content.slice(0, at)), element("mark", "", ...found(quote)),
    ...found(content.slice(at + quote.length)));
}

function stepView(step, quote) {
  return element("div", "step", reasoningView(step), text(step.reply, "reply"),
    ...step.calls.flatMap(({ call, result, changed }) => [
      quoting(call, quote?.includes(call) && call, "call"),
      changed && chip("changed the state", "warning"),
      text(result, "result")]));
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
      ...remarks(turn).map((remark) => chip(remark, "warning")),
      turn.score !== null && chip(`score ${number(turn.score)}`, tone(turn.score))),
    ...(turn.steps ?? []).map((step) => stepView(step, why?.quote)),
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
  if (!chosen) {
    const lacking = `This report has no conversation “${view.open?.replaceAll("|", " · ")}”.`;
    return $("detail").replaceChildren(element("p", "", view.open ? lacking : "No conversation matches."));
  }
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
      element("small", "", `${c.setting} · repeat ${c.repeat} · ${c.model}`),
      onlyInTwin(c) && element("small", "twin", `found only in its ${REFERENCE} twin`)),
    { tabIndex: c === (chosen ?? shown[0]) ? 0 : -1 })));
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
  filter();
  $("meaning").replaceChildren(element("span", "", OUTCOMES[view.outcome]?.[0], " ", elsewhere
    && button("", false, () => update({ setting: "" }), `Show ${number(elsewhere)} more in other settings`)));
  chosen = view.open ? matches.find((c) => c.key === view.open) : matches[0];
  const current = showList();
  showDetail();
  // The list and the panes were just rebuilt, so the focus goes to its element's successor.
  const successor = inList || focused.disabled ? current : $(focused.id);
  (successor ?? (focused.isConnected ? null : current))?.focus({ preventScroll: true });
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
  stored((storage) => storage.setItem("sharder-theme", dataset.theme));
}

/** A browser may deny a page its storage. The choice then lasts until a reload. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** Back and Forward restore the scroll position by themselves. A link that is followed does not. */
function arrive() {
  readAddress();
  if (history.state === SEEN) return $(section)?.closest("details")?.setAttribute("open", "");
  history.replaceState(SEEN, "");
  reveal();
}

function start() {
  const theme = stored((storage) => storage.getItem("sharder-theme"));
  if (theme) document.documentElement.dataset.theme = theme;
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
  $("outcome").onchange = () => chooseOutcome($("outcome").value);
  $("charts-of")?.addEventListener("change", ({ target }) =>
    update({ "charts-of": target.value }, { at: "analyses" }));
  $("previous").onclick = () => choose(matches[pageStart() - PAGE]);
  $("next").onclick = () => choose(matches[pageStart() + PAGE]);
  $("list").onkeydown = moveInList;
  $("theme").onclick = switchTheme;
  for (const link of document.querySelectorAll("nav a")) {
    link.onclick = (event) => {
      event.preventDefault(); // a plain jump would drop the view from the address
      update({}, { at: link.hash.slice(1) });
      reveal();
    };
  }
  addEventListener("popstate", arrive);
  arrive();
}

start();
