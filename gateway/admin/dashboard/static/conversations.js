// Keeps an open conversation up to date, without touching the message that is being typed.
"use strict";

const CONVERSATION_REFRESH_MS = 3000;

async function refreshConversation() {
  if (document.hidden) return;
  const offline = document.querySelector("#offline");
  try {
    const options = { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(CONVERSATION_REFRESH_MS) };
    const response = await fetch(document.querySelector("#standing").dataset.fresh, options);
    // The session has ended, or the conversation was erased. The page that is loaded instead says which.
    if (response.redirected || response.status === 404) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    showLocalTimes(page);
    for (const part of document.querySelectorAll("[data-fresh]")) {
      const fresh = page.getElementById(part.id);
      // A part whose text has not changed is left alone, which keeps the reader's selection and focus.
      if (fresh && fresh.textContent !== part.textContent) part.replaceWith(fresh);
    }
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

document.addEventListener("visibilitychange", refreshConversation);
setInterval(refreshConversation, CONVERSATION_REFRESH_MS);
