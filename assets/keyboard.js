// The keyboard: "/" searches, arrows move through a menu, Escape leaves. The focus follows what opens and closes.
(() => {
  const openMenu = () => document.querySelector("details.menu[open]");

  function step(menu, by) {
    const stops = [...menu.querySelectorAll("summary, .menu-search input, .menu-item:not([hidden])")];
    stops.at((stops.indexOf(document.activeElement) + by) % stops.length).focus();
  }

  function leave(target) {
    if (openMenu()) dash_clientside.serfboard.closeMenus();
    else if (target.closest("input")) target.blur();
    else document.querySelector(".drawer a.end")?.click();
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    // A form's fields have their own use for the arrows.
    const menu = event.target.closest("details.menu :is(summary, .menu-search, .menu-item)")?.closest("details");
    if (event.key === "Escape") leave(event.target);
    else if (event.key === "/" && !event.target.closest("input")) {
      event.preventDefault();
      document.querySelector(".search input")?.select();
    } else if (by && menu) {
      event.preventDefault();
      menu.open = true;
      step(menu, by);
    }
  });

  document.addEventListener("focusin", (event) => {
    if (openMenu() && !openMenu().contains(event.target)) dash_clientside.serfboard.closeMenus();
  });

  document.addEventListener("click", (event) => event.target.closest(".skip") && document.querySelector("main").focus());

  let drawer;
  let opener;
  new MutationObserver(() => {
    const now = document.querySelector(".drawer");
    if (now && !drawer) {
      opener = document.activeElement;
      now.tabIndex = -1;
      now.focus({ preventScroll: true });
    } else if (drawer && !now && document.activeElement === document.body) {
      const back = opener !== document.body && opener.isConnected ? opener : document.querySelector("main");
      back?.focus({ preventScroll: true });
    }
    drawer = now;
  }).observe(document.body, { subtree: true, childList: true });
})();
