// A message about something that the user did.

import { $ } from "./dom.js";

export function notify(text, { bad = false } = {}) {
  $("notice").hidden = false;
  $("time-column").hidden = true;
  $("notice").classList.toggle("bad", bad);
  $("notice-text").textContent = text;
  $("notice").scrollIntoView({ block: "nearest" });
}

export function dismiss() {
  $("notice").hidden = true;
}

$("dismiss").onclick = dismiss;
