// Turns clicks and drags on a chart into links. A figure says where they lead in `layout.meta`:
//   click: the address to which a point's `customdata` (a query string) is added
//   spot:  the same for a raster, which has only coordinates
//   cell:  the same for a heat map, with `step` and the `hosts` of each row
//   zoom:  the address to which the dragged range is added; with `tops`, also the dragged rows
//   pick:  the address to which a clicked row is added as `toggle`; `labeled` has the rows that show a name
//   home:  where a double click leads
(() => {
  const bound = new WeakSet();

  function follow(address, parameters) {
    const url = new URL(address, location.href);
    for (const [name, value] of new URLSearchParams(parameters)) url.searchParams.set(name, value);
    dash_clientside.serfboard.go(url);
  }

  function clicked(meta, point) {
    if (meta.click && typeof point.customdata === "string") follow(meta.click, point.customdata);
    else if (point.data.type !== "heatmap") return;
    else if (meta.spot) follow(meta.spot, { spot: `${Math.round(point.x)},${point.y.toFixed(2)}` });
    else if (meta.cell) {
      const around = 6 * meta.step;
      const time = Math.round(point.x);
      follow(meta.cell, { host: meta.hosts[point.pointIndex[0]], from: time - around, to: time + around });
    }
  }

  function dragged(meta, change) {
    const [from, to] = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    const [bottom, top] = [change["yaxis.range[0]"], change["yaxis.range[1]"]];
    const parameters = {};
    if (from !== undefined && to !== undefined) {
      parameters.from = Math.max(0, Math.floor(from));
      parameters.to = Math.max(Math.ceil(to), parameters.from + 10);
    }
    if (meta.tops && top !== undefined && bottom !== undefined) {
      const row = (y) => meta.first_row + Math.max(0, meta.tops.findLastIndex((edge) => edge <= y));
      parameters.rows = `${row(top)}-${row(bottom)}`;
    }
    if (meta.zoom && Object.keys(parameters).length) follow(meta.zoom, parameters);
  }

  document.addEventListener("click", (event) => {
    const tick = event.target.closest(".ytick");
    const chart = tick?.closest(".js-plotly-plot");
    if (!chart?.layout.meta?.pick) return;
    const top = (node) => node.getBoundingClientRect().top;
    const above = [...chart.querySelectorAll(".ytick")].filter((other) => top(other) < top(tick));
    follow(chart.layout.meta.pick, { toggle: chart.layout.meta.labeled[above.length] });
  });

  // Charts come and go with each page, so each is bound when the pointer first reaches it.
  document.addEventListener("pointerover", (event) => {
    const chart = event.target.closest(".js-plotly-plot");
    if (!chart?.on || bound.has(chart)) return;
    bound.add(chart);
    const meta = () => chart.layout.meta ?? {};
    chart.on("plotly_click", (click) => clicked(meta(), click.points[0]));
    chart.on("plotly_relayout", (change) => dragged(meta(), change));
    chart.on("plotly_doubleclick", () => meta().home && follow(meta().home));
  });
})();
