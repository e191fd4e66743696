// Draws the page again when the store changes. Zoom and selection are in the URL, and so they stay.
(() => {
  const POLL_MILLISECONDS = 400;
  let pressed = false;
  addEventListener("pointerdown", () => (pressed = true), true);
  for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressed = false), true);

  const inUse = () => pressed || document.querySelector("details.menu[open], input:focus, #shell[aria-busy]");

  async function poll() {
    const main = document.querySelector("main");
    if (!main || document.hidden) return;
    const cluster = document.getElementById("freshness")?.dataset.cluster ?? "";
    let status = { text: "The server does not answer", tone: "bad" };
    try {
      const answer = await fetch(`${document.documentElement.dataset.prefix}_status?${new URLSearchParams({ cluster })}`);
      const fault = answer.status === 401 ? "Signed out: sign in again" : "The store cannot be read";
      status = answer.ok ? await answer.json() : { text: fault, tone: "bad" };
    } catch {
      // The badge says so, and the next poll tries again.
    }
    const badge = document.getElementById("freshness");
    if (badge && badge.textContent !== status.text) badge.firstChild.data = status.text;
    if (badge) badge.className = `tag ${status.tone}`;
    const shown = document.querySelector("main")?.dataset.stamp;
    if (status.stamp && status.stamp !== shown && !inUse()) dispatchEvent(new Event("serfboard:redraw"));
  }

  const later = () => setTimeout(() => poll().finally(later), POLL_MILLISECONDS);
  later();
})();
