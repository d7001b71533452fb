// Conveniences only: every page works without this file.
"use strict";

const REFRESH_MS = 5000;
const clock = new Intl.DateTimeFormat(document.documentElement.lang, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) {
    time[time.dataset.ago === undefined ? "textContent" : "title"] = clock.format(new Date(time.dateTime));
  }
}

// Only pages without a button are marked live: nothing may move under a finger that is about to approve.
async function refresh() {
  const busy = document.activeElement.closest("main") || String(getSelection());
  if (document.hidden || busy || !document.querySelector("main[data-live]")) return;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS) });
    if (response.redirected) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of ["main", "#approvals-link"]) {
      document.querySelector(part)?.replaceWith(page.querySelector(part) ?? "");
    }
    showLocalTimes();
    document.querySelector("#offline").hidden = true;
  } catch {
    document.querySelector("#offline").hidden = false;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    for (const box of target.form.querySelectorAll("input[name=event]")) box.checked = target.checked;
  }
  if (target.matches("[data-submit]")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

showLocalTimes();
setInterval(refresh, REFRESH_MS);
