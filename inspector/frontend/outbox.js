// The page's one queue of events. Each is numbered, and is sent again until Python says that it has applied it.

import "./history.js";

const FIRST_WAIT = 1500; // milliseconds before events are sent again
const LONGEST_WAIT = 8000;

const client = crypto.getRandomValues(new Uint32Array(3)).join("-");
const downloaded = new Set();
let queue = [];
let count = 0;
let server = null; // What the latest run of the page gave: how to reach Python, and where uploads go.
let timer = 0;

export const lastNumber = () => count;

function transmit(wait = FIRST_WAIT) {
  clearTimeout(timer);
  document.documentElement.dataset.pending = queue.length;
  // Nothing overtakes an event whose files are still on their way.
  const uploading = queue.findIndex((event) => event.uploading);
  const events = uploading < 0 ? queue : queue.slice(0, uploading);
  if (!server || !events.length) return;
  server.setStateValue("batch", { client, events, time: performance.now() });
  timer = setTimeout(() => transmit(Math.min(2 * wait, LONGEST_WAIT)), wait);
}

// `act` is JSON that Python wrote. `details` hold the value, and the stamp of what the user saw. Gives the number.
export function send(act, details) {
  count += 1;
  queue.push({ ...details, act, number: count });
  transmit();
  return count;
}

export async function sendFiles(act, details, files) {
  const number = send(act, { ...details, uploading: true });
  const event = queue.find((queued) => queued.number === number);
  event.files = files.map((file) => [file.webkitRelativePath || file.name, file.size]);
  try {
    const body = new Blob(files);
    if (body.size > server.mostBytes) throw new Error(server.tooLarge);
    const response = await fetch(server.uploadPath, { method: "POST", body });
    event[response.ok ? "upload" : "failure"] = await response.text();
  } catch (error) {
    event.failure = error.message;
  }
  event.uploading = undefined;
  transmit();
}

function download(path) {
  downloaded.add(path);
  Object.assign(document.createElement("a"), { href: path, download: "" }).click();
}

// Capturing puts the event in the queue before Streamlit's own listener reruns the page. Going back to another page
// sends none, since an event reruns the page that is shown.
addEventListener(
  "popstate",
  () => location.pathname === server?.pathname && send('["navigate"]', { value: location.search }),
  true,
);

export default function receive({ data, setStateValue }) {
  const first = !server;
  server = { ...data, setStateValue, pathname: location.pathname };
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS, which a classroom server lacks.
  document.cookie = data.cookie;
  if (data.client === client) {
    queue = queue.filter((event) => event.number > data.applied);
    for (const path of data.downloads) if (!downloaded.has(path)) download(path);
  }
  if (first || !queue.length) transmit();
  else document.documentElement.dataset.pending = queue.length;
}
