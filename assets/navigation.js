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
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (menu === except) continue;
      menu.open = false;
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    }
    if (!except) for (const item of document.querySelectorAll(".menu-item[hidden]")) item.hidden = false;
  }

  function go(to) {
    const url = new URL(to, location.href);
    if (url.pathname !== location.pathname) scrollTo(0, 0);
    if (url.href !== location.href) history.pushState(null, "", url);
    closeMenus();
    redraw();
  }

  window.dash_clientside = { ...window.dash_clientside, serfboard: { visit, go, closeMenus } };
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
