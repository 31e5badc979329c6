// Talking to the program.

const BASE = `${location.origin}${location.pathname.replace(/\/+$/, "")}/api/`;
const TOKEN_KEY = `pooltask token for ${BASE}`;
/** A read gives up early, so that the page soon says that the program has stopped. A change is not tried again. */
const PATIENCE_MS = { read: 4_000, change: 30_000 };

/** The console's own "no". Any other error means that no answer came from the console. */
class Refusal extends Error {
  constructor(status, { error, problems }) {
    super(error);
    this.status = status;
    this.problems = problems?.length ? problems : [error];
  }
}

async function request(method, path, body) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // A header holds bytes, and the console compares those with its token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  const response = await fetch(BASE + path, {
    method,
    headers: token ? { Authorization: `Bearer ${bytes}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(method === "GET" ? PATIENCE_MS.read : PATIENCE_MS.change),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}

function poolPath(name) {
  return `pools/${encodeURIComponent(name)}`;
}

function problemsOf(error) {
  return error.problems ?? ["The program did not answer, so the change may or may not have been made."];
}

function describeChanges({ changed, hidden }) {
  const key = (it) => `${it.pool}: ${it.task ? `${it.task} ` : ""}${it.key}`;
  const reach = (it) => it.takes_effect ?? (it.new_threads_only ? "for new threads" : null);
  const lines = [
    ...changed.map((it) => `${key(it)} ${it.old} → ${it.new}${reach(it) ? `, ${reach(it)}` : ""}`),
    ...hidden.map((it) => `${key(it)} = ${it.in_force} hides ${it.value} from ${it.origin}`),
  ];
  const shown = lines.length > 5 ? [...lines.slice(0, 4), `and ${lines.length - 4} more`] : lines;
  return shown.join("\n") || "Nothing changed";
}

/** Makes a change, and says what came of it. */
async function act(method, path, body, describe = describeChanges) {
  try {
    toast(describe(await request(method, path, body)));
  } catch (error) {
    toast(problemsOf(error).join("\n"), true);
  }
  app.refresh();
}
