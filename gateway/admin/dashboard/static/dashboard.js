// Conveniences only: every page works without this file.
"use strict";

const REFRESH_MS = 5000;
const clock = new Intl.DateTimeFormat(document.documentElement.lang, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

function showLocalTimes(page = document) {
  for (const time of page.querySelectorAll("time")) {
    time[time.dataset.ago === undefined ? "textContent" : "title"] = clock.format(new Date(time.dateTime));
  }
}

function isBeingUsed(main) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.containsNode(main, true);
  return selected || document.activeElement.matches("main :is(input, textarea, select)");
}

// Keeps the keyboard focus, and the sections that the reader has opened.
function replaceMain(main, fresh) {
  const focused = main.contains(document.activeElement) && document.activeElement.getAttribute("href");
  for (const { id } of main.querySelectorAll("details[id][open]")) {
    fresh.querySelector(`#${CSS.escape(id)}`)?.setAttribute("open", "");
  }
  main.replaceWith(fresh);
  if (focused) fresh.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

// Only pages without buttons refresh themselves, so that a button never moves just as it is pressed.
async function refresh() {
  const main = document.querySelector("main[data-live]");
  if (document.hidden || !main) return;
  const [paused, offline] = ["#paused", "#offline"].map((id) => document.querySelector(id));
  paused.hidden = !isBeingUsed(main);
  if (!paused.hidden) return;
  try {
    const options = { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(REFRESH_MS) };
    const response = await fetch(location.href, options);
    if (response.redirected) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // The reader may have begun to select or type while the page was on its way.
    paused.hidden = !isBeingUsed(main);
    if (paused.hidden) replaceMain(main, page.querySelector("main"));
    for (const link of document.querySelectorAll(".side nav a")) {
      link.replaceChildren(...(page.getElementById(link.id) ?? link).childNodes);
    }
    showLocalTimes();
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) {
    for (const box of target.form.querySelectorAll("input[name=event]")) box.checked = target.checked;
  }
});

// The second half of a double click may land on the next page, on a button that its user has not seen.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Back may bring a page out of the browser's memory, as it was before the reader acted.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
document.addEventListener("visibilitychange", refresh);

showLocalTimes();
setInterval(refresh, REFRESH_MS);
