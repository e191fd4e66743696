// Links and forms change `dcc.Location`. A card's link starts with "?", and changes only the parameters that it names.
(() => {
  function resolve(to, from = location.href) {
    const url = new URL(to, from);
    if (!String(to).startsWith("?")) return url;
    const whole = new URL(from);
    for (const name of url.searchParams.keys()) whole.searchParams.delete(name);
    for (const [name, value] of url.searchParams) if (value) whole.searchParams.append(name, value);
    whole.search = whole.search.replaceAll("%2C", ",").replaceAll("%3A", ":");
    return whole;
  }

  function closeMenus(except) {
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (menu === except) continue;
      menu.open = false;
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    }
    if (!except) for (const item of document.querySelectorAll(".menu-item[hidden]")) item.hidden = false;
  }

  // Where a menu's button stands depends on how its row wraps, so no rule of style can keep the menu in the window.
  document.addEventListener("toggle", (event) => {
    const body = event.target.matches("details.menu[open]") && event.target.querySelector(".menu-body");
    if (!body) return;
    body.style.translate = "";
    const { left, right } = body.getBoundingClientRect(), margin = 8;
    body.style.translate = `${Math.max(margin - left, Math.min(0, document.documentElement.clientWidth - margin - right))}px`;
  }, true);

  function go(to) {
    const url = resolve(to);
    if (url.pathname !== location.pathname) scrollTo(0, 0);
    closeMenus();
    if (url.href !== location.href) dash_clientside.set_props("url", { href: url.href });
  }

  // The short address leaves the history, or the back button would lead forward again.
  function redirect({ from, to }) {
    if (from !== location.href) return;
    history.replaceState(null, "", resolve(to));
    dispatchEvent(new PopStateEvent("popstate"));
  }

  window.dash_clientside ??= {};
  Object.assign((dash_clientside.serfboard ??= {}), { resolve, go, redirect, closeMenus });

  // For a new tab or the clipboard, the browser needs the whole address.
  function spellOut(link) {
    const written = link.getAttribute("href");
    link.href = resolve(written);
    setTimeout(() => link.setAttribute("href", written));
  }
  for (const name of ["auxclick", "contextmenu"])
    document.addEventListener(name, (event) => event.target.closest("a[href]") && spellOut(event.target.closest("a")));

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    closeMenus(link ? null : event.target.closest("details.menu"));
    const search = event.target.closest("summary")?.parentElement.querySelector(".menu-search input");
    if (search) setTimeout(() => search.focus());
    if (!link || link.hasAttribute("download") || link.target || link.origin !== location.origin) return;
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return spellOut(link);
    event.preventDefault();
    go(link.getAttribute("href"));
  });

  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.to) return;
    event.preventDefault();
    const url = resolve(event.target.dataset.to);
    for (const [name, value] of new FormData(event.target)) if (value.trim()) url.searchParams.set(name, value.trim());
    // A field that keeps the focus would hold off the page's refresh.
    document.activeElement.blur();
    go(url);
  });

  document.addEventListener("input", (event) => {
    const typed = event.target.value.trim().toLowerCase();
    for (const item of event.target.closest(".menu-search")?.parentElement.querySelectorAll(".menu-item") ?? [])
      item.hidden = !item.textContent.toLowerCase().includes(typed);
  });

  // Dash knows the page's title, but not that of a job or a user on it.
  new MutationObserver(() => {
    const title = document.querySelector("main h1")?.textContent;
    if (title && document.title !== `${title} · serfboard`) document.title = `${title} · serfboard`;
  }).observe(document.documentElement, { subtree: true, childList: true, characterData: true });
})();
