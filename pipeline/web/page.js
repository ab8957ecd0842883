// Whatever comes from a document is set as text, never as markup.
import { WORDS } from "./words.js";

const SHOWN = 3, NAMED = 3, LEAST_OTHER_GUESS = 0.05, PATIENCE_MS = 30_000;
const language = navigator.languages.map((tag) => tag.split("-")[0]).find((tag) => tag in WORDS);
const say = WORDS[language ?? "en"];
const [question, documents, status, answers, relatedTitle, related, template] =
  ["question", "documents", "status", "answers", "related-title", "related", "card"]
    .map((id) => document.getElementById(id));
const longest = Number(question.dataset.longest);
let latest = 0;

// The server's offsets count code points, which a string's indices do not.
const characters = (text) => Array.from(text);
const element = (name, textContent) => Object.assign(document.createElement(name), { textContent });

// The reply, if it has the field `expected`. Anything else throws an error for the user to read.
async function request(path, expected, body) {
  const stop = new AbortController(), timer = setTimeout(() => stop.abort(), PATIENCE_MS);
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response, reply;
  try {
    response = await fetch(path, { ...post, signal: stop.signal });
    reply = await response.json();
  } catch {
    if (stop.signal.aborted) throw new Error(say.stalled);
    if (!response) throw new Error(say.unreachable);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok && reply?.[expected] != null) return reply;
  throw new Error(`${say.failed(response.status)} ${typeof reply?.error === "string" ? reply.error : ""}`);
}

function place({ document: name, cited_by: unit, page, line, heading }, text) {
  if (unit !== "heading") return name + say.place[unit](page ?? line);
  return name + (heading ? say.section(heading.split(" > ").at(-1)) : say.opening(characters(text).slice(0, 12).join("")));
}

// `source` is an answer or a passage, and `source.start` is at `offset` of the `text` that is shown.
function card(source, text, offset, marked, label) {
  const item = template.content.firstElementChild.cloneNode(true), all = characters(text);
  const part = (selector) => item.querySelector(selector);
  if (marked) {
    const [start, end] = [marked.start, marked.end].map((at) => at - source.start + offset);
    part(".context").append(all.slice(0, start).join(""), element("mark", marked.text), all.slice(end).join(""));
    part(".score").textContent = label;
  } else {
    part(".context").textContent = text;
  }
  part(".heading").textContent = source.heading;
  part(".place").textContent = place(source, text);
  part("summary").textContent = say.around;
  part("details").addEventListener("toggle", ({ target }) => {
    if (target.open) showAround(part(".around"), source, all.slice(offset, offset + source.end - source.start).join(""));
  });
  return item;
}

async function showAround(box, { document: name, passage, start, end }, expected) {
  box.textContent = say.reading;
  try {
    const reply = await request(`around?${new URLSearchParams({ passage, start, end })}`, "text");
    if (reply.document !== name || reply.text !== expected) throw new Error(say.changed);
    const middle = element("strong", reply.text);
    box.replaceChildren(reply.before, middle, reply.after);
    box.scrollTop = middle.offsetTop - box.clientHeight / 3;
  } catch (error) {
    box.replaceChildren(Object.assign(element("span", error.message), { className: "error" }));
  }
}

function answerCard(answer) {
  const item = card(answer, answer.context, answer.context_offset, answer, say.score(answer.score.toFixed(2)));
  item.querySelector("h2").textContent = answer.text;
  return item;
}

function show(reply) {
  const holds = (passage, a) => passage.passage === a.passage && passage.start <= a.start && a.end <= passage.end;
  const sure = reply.answers.filter((answer) => answer.confident);
  const guesses = reply.answers.filter((answer, n) => !answer.confident && (!n || answer.score >= LEAST_OTHER_GUESS));
  const label = (guess) => (guess === reply.answers[0] ? say.guess : say.otherGuess);
  const passages = reply.related.filter((passage) => !sure.some((answer) => holds(passage, answer)));
  const cards = passages.map((passage) => {
    const guess = guesses.find((answer) => holds(passage, answer));
    return card(passage, passage.text, passage.offset, guess, label(guess));
  });
  const [best] = guesses;
  if (!sure.length && best && passages.length && !passages.some((passage) => holds(passage, best))) {
    cards.push(card(best, best.context, best.context_offset, best, say.guess));
  }
  answers.replaceChildren(...sure.map(answerCard));
  related.replaceChildren(...cards);
  Object.assign(relatedTitle, { hidden: !cards.length, textContent: sure.length ? say.others : say.nearest });
  status.textContent = sure.length ? say.found(sure.length) : cards.length ? say.unsure : say.nothing;
}

function clear(message, isError = false) {
  status.textContent = message;
  status.classList.toggle("error", isError);
  answers.replaceChildren();
  related.replaceChildren();
  relatedTitle.hidden = true;
}

async function ask(text) {
  const number = ++latest, length = characters(text).length;
  document.title = text.trim() && length <= longest ? `${text} - ${say.title}` : say.title;
  if (length > longest) return clear(say.tooLong(length, longest), true);
  if (!text.trim()) return clear("");
  clear(say.reading);
  try {
    const reply = await request("answer", "related", { question: text, top_k: SHOWN });
    if (number === latest) show(reply);
    listDocuments();
  } catch (error) {
    if (number === latest) clear(error.message, true);
  }
}

async function listDocuments() {
  const reply = await request("documents", "documents").catch(() => null);
  if (!reply) return;
  const { documents: paths, skipped } = reply;
  const first = paths.slice(0, NAMED).map((path) => path.split(/[\\/]/).at(-1)).join(", ");
  documents.querySelector("summary").textContent =
    say.documents(paths.length, first + (paths.length > NAMED ? ", …" : "")) + (skipped.length ? say.skipped(skipped.length) : "");
  const list = document.createElement("ul");
  for (const note of skipped) list.append(Object.assign(element("li", note), { className: "error" }));
  for (const path of paths) list.append(element("li", path));
  if (!list.isEqualNode(documents.querySelector("ul"))) documents.querySelector("ul").replaceWith(list);
  documents.hidden = false;
}

const inAddress = () => new URLSearchParams(location.search).get("q") ?? "";
const askFromAddress = () => ask((question.value = inAddress()));

document.documentElement.lang = say.tag;
for (const each of document.querySelectorAll("[data-say]")) each.textContent = say[each.dataset.say];
document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = question.value;
  if (text !== inAddress() && characters(text).length <= longest) {
    history.pushState(null, "", `?${new URLSearchParams({ q: text })}`);
  }
  ask(text);
});
addEventListener("popstate", askFromAddress);
listDocuments();
askFromAddress();
