// Clientside callbacks that decide which cards are drawn again: those whose parameters changed, and all after a commit.
(() => {
  const root = document.documentElement;
  const setProps = (id, props) => dash_clientside.set_props(id, props);

  function ask(href, _screen, commit, slots) {
    const url = new URL(href ?? location.href);
    const page = url.pathname.slice(root.dataset.prefix.length).replace(/^\/+|\/+$/g, "");
    const given = (name) => url.searchParams.getAll(name).some(Boolean);
    const screen = { dark: root.dataset.theme === "dark", width, height };
    if (root.dataset.address !== url.href) delete root.dataset.refreshing;
    root.dataset.address = url.href;
    return slots.map((slot) => {
      const shown = (!slot.when.length || slot.when.some(given)) && !slot.unless.some(given);
      const key = shown ? JSON.stringify([page, screen, commit, slot.reads.map((name) => url.searchParams.getAll(name))]) : undefined;
      const leaving = slot.page !== null && slot.page !== page;
      return leaving || key === slot.key ? dash_clientside.no_update : { ...slot, ...screen, key, href: url.href };
    });
  }

  // How many labels fit depends on the width.
  let [width, height] = [innerWidth, innerHeight];
  let resizing;
  const redraw = () => root.dataset.address && setProps("screen", { data: Date.now() });
  addEventListener("serfboard:theme", redraw);
  addEventListener("resize", () => {
    clearTimeout(resizing);
    if (Math.abs(innerWidth - width) < 40) return;
    resizing = setTimeout(() => {
      [width, height] = [innerWidth, innerHeight];
      redraw();
    }, 300);
  });

  let pressed = false;
  addEventListener("pointerdown", () => (pressed = true), true);
  for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressed = false), true);
  const inUse = () => pressed || document.querySelector("details.menu[open], input:focus, .stage [data-dash-is-loading]");

  async function status() {
    const cluster = new URLSearchParams(location.search).get("cluster") ?? "";
    const answer = await fetch(`${root.dataset.prefix}_status?${new URLSearchParams({ cluster })}`, { redirect: "manual" });
    if (answer.ok && answer.headers.get("Content-Type")?.includes("json")) return answer.json();
    // A web server in front answers an expired sign-in with a refusal, a redirect or its own form.
    if (answer.status < 404) return { text: "Signed out: sign in again" };
    if (answer.status === 503 && answer.headers.get("Content-Type")?.includes("text/plain")) return { text: "The store cannot be read" };
    throw new Error(answer.statusText);
  }

  let asking = false;
  let lost = false;
  let badge;
  async function refresh(_intervals, commit) {
    if (asking || document.hidden) return;
    asking = true;
    const { stamp, text, tone = "bad", href = location.href } = await status().catch(() => ({ text: "The server does not answer" }));
    asking = false;
    // With no stamp, the link reloads the page, which is how a web server gets to ask for the password.
    const props = { children: text, className: `tag ${tone}`, href, target: stamp ? "" : "_self" };
    if (badge !== (badge = JSON.stringify(props))) setProps("freshness", props);
    if (!stamp) lost = true;
    else if ((lost || stamp !== commit.stamp) && !inUse()) {
      lost = false;
      root.dataset.refreshing = "";
      setProps("commit", { data: { stamp, seen: Date.now() } });
    }
  }

  window.dash_clientside ??= {};
  Object.assign((dash_clientside.serfboard ??= {}), { ask, refresh });
})();
