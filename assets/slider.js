// Sliders of time. The server places the thumb; this moves it, and on release makes the time a parameter of the URL.
(() => {
  const range = (slider) => ["min", "max"].map((end) => Number(slider.getAttribute(`aria-value${end}`)));

  function timeAt(slider, x) {
    const box = slider.getBoundingClientRect();
    const [first, last] = range(slider);
    return Math.round(first + Math.min(Math.max((x - box.left) / box.width, 0), 1) * (last - first));
  }

  function preview(slider, time) {
    const [first, last] = range(slider);
    const clock = { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZone: slider.dataset.zone };
    if (last - first < 3600) clock.second = "2-digit";
    if (last - first > 3 * 86400) Object.assign(clock, { month: "short", day: "numeric" });
    // The thumb's own style is React's, so the preview lies beside it.
    slider.style.setProperty("--dragged", `${(100 * (time - first)) / (last - first)}%`);
    slider.dataset.preview = new Date(time * 1000).toLocaleString("en-US", clock);
  }

  function choose(slider, time) {
    const [first, last] = range(slider);
    const url = dash_clientside.serfboard.resolve(time >= last ? slider.dataset.end : slider.dataset.to);
    if (time < last) url.searchParams.set(slider.dataset.parameter, Math.max(time, first));
    dash_clientside.serfboard.go(url);
  }

  let held;
  document.addEventListener("pointerdown", (event) => {
    held = event.button === 0 && event.target.closest(".slider");
    if (!held) return;
    held.setPointerCapture(event.pointerId);
    preview(held, timeAt(held, event.clientX));
  });
  document.addEventListener("pointermove", (event) => held && preview(held, timeAt(held, event.clientX)));
  for (const name of ["pointerup", "pointercancel"])
    document.addEventListener(name, (event) => {
      if (!held) return;
      delete held.dataset.preview;
      if (name === "pointerup") choose(held, timeAt(held, event.clientX));
      held = null;
    });

  document.addEventListener("keydown", (event) => {
    const slider = event.target.closest?.(".slider");
    if (!slider) return;
    const [first, last] = range(slider);
    const [now, step] = [Number(slider.getAttribute("aria-valuenow")), Math.ceil((last - first) / 50)];
    const time = { ArrowLeft: now - step, ArrowRight: now + step, Home: first, End: last }[event.key];
    if (time === undefined) return;
    event.preventDefault();
    choose(slider, time);
  });
})();
