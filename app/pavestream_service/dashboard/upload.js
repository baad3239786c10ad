// Making a stream of a file that is dropped on the page or chosen.

import { call, route, STREAMS } from "./api.js";
import { $, element } from "./dom.js";
import { bytes, counted, some } from "./format.js";
import { askForKey, key } from "./key.js";
import { notify } from "./notice.js";

const MOST_BYTES = 64 * 2 ** 20; // of a body
const MOST_LETTERS = 120; // of a name, which leaves room for a number
const BUCKET = "1m"; // as for `pavestream ingest --time`
const SUFFIX = /(?:\.([a-z]+))?(?:\.gz)?$/i;
const TYPES = new Map([
  ["json", "application/json"],
  ["ndjson", "application/x-ndjson"],
  ["jsonl", "application/x-ndjson"],
  ["npy", "application/x-npy"],
  ["parquet", "application/vnd.apache.parquet"],
  ["arrow", "application/vnd.apache.arrow.file"],
]);

/** `onMade(name)` is called for each new stream. */
export function listenForFiles(onMade) {
  let queue = Promise.resolve(); // one at a time, or two files of one name would share a stream
  const take = (files, time) => (queue = queue.then(() => uploadAll(files, time, onMade, take)));
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");

  for (const button of document.querySelectorAll("[data-choose-file]")) button.onclick = () => $("file").click();
  $("file").onchange = () => {
    take([...$("file").files]);
    $("file").value = "";
  };
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("drop-cover").hidden = false;
  });
  addEventListener("dragleave", (event) => event.relatedTarget || ($("drop-cover").hidden = true));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("drop-cover").hidden = true;
    take([...event.dataTransfer.files]);
  });
}

async function uploadAll(files, time, onMade, take) {
  const reports = [];
  let bad = false;
  let named = [];
  for (const file of files) {
    notify(`Reading ${file.name} (${bytes(file.size)})…`);
    try {
      const [name, receipt] = await withWriteKey(() => upload(file, time));
      reports.push(report(name, receipt));
      if (receipt.columns?.length) named = [...receipt.ignored, ...receipt.columns];
      await onMade(name);
    } catch (error) {
      bad = true;
      reports.push(`${file.name}: ${error.message}`);
    }
    notify(reports.join(" "), { bad });
  }
  if (time !== undefined && bad) $("time-column").hidden = false; // to try another
  else if (time === undefined && files.length === 1 && named.length > 1) offerTimes(named, (name) => take(files, name));
  $("time-column").selectedIndex = 0;
}

function offerTimes(names, onChosen) {
  const menu = $("time-column");
  menu.replaceChildren(...["Time column…", ...names].map((name) => element("option", {}, name)));
  menu.onchange = () => menu.selectedIndex && onChosen(names[menu.selectedIndex - 1]);
  menu.hidden = false;
}

async function withWriteKey(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      const lacksKey = error.status === 401 || (error.status === 403 && key());
      if (!lacksKey || !(await askForKey("Adding a file takes a write key."))) throw error;
    }
  }
}

/** A file never joins a stream that exists: that could not be undone. */
async function upload(file, time) {
  if (file.size > MOST_BYTES)
    throw new Error(`The page takes at most ${bytes(MOST_BYTES)}. Use \`pavestream ingest\` for larger files.`);
  const taken = new Set((await call(STREAMS)).streams.map(({ name }) => name));
  const printable = file.name
    .replace(SUFFIX, "")
    .replace(/[\p{C}\p{Z}/]+/gu, " ")
    .replace(/^[. ]+/, "");
  const stem = [...printable].slice(0, MOST_LETTERS).join("").trim() || "file";
  let name = stem;
  for (let copy = 2; taken.has(name); copy++) name = `${stem}-${copy}`;
  const headers = { "Content-Type": TYPES.get(SUFFIX.exec(file.name)[1]?.toLowerCase()) ?? "text/csv" };
  const send = () => call(route(name, "points"), { time }, { method: "POST", headers, body: file });
  return [name, await (time === undefined ? send() : withBuckets(name, send))];
}

/** A file that is refused leaves no empty stream behind. */
async function withBuckets(name, send) {
  const path = `${STREAMS}/${encodeURIComponent(name)}`;
  const body = JSON.stringify({ bucket: BUCKET });
  await call(path, {}, { method: "PUT", headers: { "Content-Type": "application/json" }, body });
  try {
    return await send();
  } catch (error) {
    if ((await call(path)).count === 0) await call(path, {}, { method: "DELETE" });
    throw error;
  }
}

function report(name, { accepted, skipped, ignored }) {
  return [
    `Made “${name}” from ${counted(accepted, "row")}.`,
    skipped && `Skipped ${counted(skipped, "row")} with a missing value.`,
    ignored?.length && `Ignored: ${some(ignored)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
