// Links, forms and charts change the URL; the server then draws whatever it names.
(() => {
  const root = document.documentElement;
  let visits = 0;

  const visit = () => ({
    url: location.pathname + location.search,
    dark: root.dataset.theme === "dark",
    width: innerWidth,
    height: innerHeight,
    count: ++visits, // or Dash would skip a redraw of the same page
  });
  const redraw = () => visits && dash_clientside.set_props("visit", { data: visit() });

  function closeMenus(except) {
    for (const menu of document.querySelectorAll("details.menu[open]")) if (menu !== except) menu.open = false;
    if (!except) for (const item of document.querySelectorAll(".menu-item[hidden]")) item.hidden = false;
  }

  function go(to) {
    const url = new URL(to, location.href);
    if (url.pathname !== location.pathname) scrollTo(0, 0);
    if (url.href !== location.href) history.pushState(null, "", url);
    closeMenus();
    redraw();
  }

  window.dash_clientside = { ...window.dash_clientside, serfboard: { visit, go } };
  addEventListener("popstate", redraw);
  addEventListener("serfboard:redraw", redraw);

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    closeMenus(link ? null : event.target.closest("details.menu"));
    const search = event.target.closest("summary")?.parentElement.querySelector(".menu-search input");
    if (search) setTimeout(() => search.focus());
    const elsewhere = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
    if (!link || elsewhere || link.hasAttribute("download") || link.target || link.origin !== location.origin) return;
    event.preventDefault();
    go(link.href);
  });

  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.to) return;
    event.preventDefault();
    const url = new URL(event.target.dataset.to, location.href);
    for (const [name, value] of new FormData(event.target)) if (value) url.searchParams.append(name, value);
    // A field that keeps the focus would hold off the page's refresh.
    document.activeElement.blur();
    go(url);
  });

  document.addEventListener("input", (event) => {
    const typed = event.target.value.toLowerCase();
    for (const item of event.target.closest(".menu-search")?.parentElement.querySelectorAll(".menu-item") ?? [])
      item.hidden = !item.textContent.toLowerCase().includes(typed);
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.closest("input") && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      document.querySelector(".search input")?.select();
    }
    if (event.key !== "Escape") return;
    if (document.querySelector("details.menu[open]")) closeMenus();
    else if (event.target.closest("input")) event.target.blur();
    else document.querySelector(".drawer a.end")?.click();
  });

  // How many labels fit depends on the width.
  let resizing;
  let width = innerWidth;
  addEventListener("resize", () => {
    clearTimeout(resizing);
    if (Math.abs(innerWidth - width) < 40) return;
    resizing = setTimeout(() => {
      width = innerWidth;
      redraw();
    }, 300);
  });

  new MutationObserver(() => {
    const title = document.querySelector("main")?.dataset.title;
    if (title && !document.title.startsWith(title)) document.title = `${title} · serfboard`;
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["data-title"] });
})();
