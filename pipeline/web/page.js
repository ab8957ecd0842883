// Whatever comes from a document is set as text, never as markup.
const SHOWN = 3, LEAST_RUNNER_UP = 0.01;
const [question, abstain, status, list, template] =
  ["question", "abstain", "status", "answers", "answer"].map((id) => document.getElementById(id));
let latest = 0;

function card(answer) {
  const item = template.content.cloneNode(true);
  const part = (selector) => item.querySelector(selector);
  // Offsets count code points, which a string's indices do not.
  const sentence = Array.from(answer.sentence);
  const mark = document.createElement("mark");
  mark.textContent = answer.text;
  part(".sentence").append(
    sentence.slice(0, answer.start - answer.sentence_start).join(""),
    mark,
    sentence.slice(answer.end - answer.sentence_start).join(""),
  );
  part("h2").textContent = answer.text;
  part(".score").textContent = `score ${answer.score.toFixed(2)}`;
  part(".heading").textContent = answer.heading;
  part(".place").textContent =
    `${answer.document}, ${answer.page ? `page ${answer.page}` : `line ${answer.line}`}`;
  return item;
}

async function ask() {
  const response = await fetch("answer", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ question: question.value, top_k: SHOWN, abstain: abstain.checked }),
  });
  return response.json();
}

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const number = ++latest;
  status.textContent = "Reading…";
  list.replaceChildren();
  const reply = await ask().catch(() => ({ error: "The server did not answer. Is it still running?" }));
  if (number !== latest) return;
  const answers = (reply.answers ?? []).filter((each, n) => !n || each.score >= LEAST_RUNNER_UP);
  list.replaceChildren(...answers.map(card));
  status.textContent =
    reply.error ??
    (["No answer was found in the documents.", "1 answer."][answers.length] ??
      `${answers.length} answers, best first.`);
});
