// Light or dark. The system decides, until the button chooses the other; choosing the system's again follows it again.
(() => {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const root = document.documentElement;

  function apply(theme) {
    root.dataset.theme = theme;
    dispatchEvent(new Event("serfboard:theme"));
  }

  function stored() {
    try {
      return localStorage.getItem("serfboard-theme");
    } catch {
      return null; // a browser may forbid storage
    }
  }

  document.addEventListener("click", (event) => {
    if (!event.target.closest("button.theme")) return;
    const theme = root.dataset.theme === "dark" ? "light" : "dark";
    apply(theme);
    if (theme === systemTheme()) localStorage.removeItem("serfboard-theme");
    else localStorage.setItem("serfboard-theme", theme);
  });
  system.addEventListener("change", () => apply(stored() ?? systemTheme()));
  apply(stored() ?? systemTheme());
})();
