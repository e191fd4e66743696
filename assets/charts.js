// Turns clicks and drags on a `dcc.Graph` into links. A figure says where they lead in `layout.meta`:
//   click: the address to which a point's `customdata` (a query string) is added
//   spot:  the same for a raster, which has only coordinates
//   cell:  the same for a heat map, with `step` and the `hosts` of each row
//   zoom:  the address to which the dragged range is added; with `tops`, also the dragged rows
//   pick:  the address to which a clicked row is added as `toggle`; `labeled` has the rows that show a name
//   home:  where a double click leads
(() => {
  function follow(address, parameters) {
    const url = dash_clientside.serfboard.resolve(address);
    for (const [name, value] of new URLSearchParams(parameters)) url.searchParams.set(name, value);
    dash_clientside.serfboard.go(url);
  }

  // Each callback clears its event, so that none is acted on twice.
  function clicked(click, { layout: { meta = {} }, data }) {
    if (!click) return dash_clientside.no_update;
    const [point] = click.points;
    if (doubled) return null;
    if (meta.click && typeof point?.customdata === "string") follow(meta.click, point.customdata);
    else if (meta.spot && click.yaxes_id === "y")
      follow(meta.spot, { spot: `${Math.round(click.xvals[0])},${click.yvals[0].toFixed(2)}` });
    else if (meta.cell && data[point.curveNumber].type === "heatmap") {
      const around = 6 * meta.step;
      const time = Math.round(point.x);
      follow(meta.cell, { host: meta.hosts[Math.floor(point.y)], from: time - around, to: time + around });
    }
    return null;
  }

  function dragged(change, { layout: { meta = {} } }) {
    if (!change) return dash_clientside.no_update;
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
    if (meta.zoom && Object.keys(parameters).length) follow(parameters.from === undefined ? "?" : meta.zoom, parameters);
    return null;
  }

  // The first click of a double click may have opened a job, or another page. So home is worked out before it.
  let home;
  let doubled = false;
  addEventListener("mousedown", (event) => {
    doubled = event.detail === 2 && Boolean(home);
    if (doubled) return dash_clientside.serfboard.go(home);
    const chart = event.target.closest?.(".draglayer")?.closest(".js-plotly-plot");
    home = chart?.layout.meta?.home && dash_clientside.serfboard.resolve(chart.layout.meta.home);
    if (chart?.layout.meta?.zoom && !event.shiftKey && event.target.matches(".nsewdrag")) zoomOnServer(chart, event);
  }, true);

  // Plotly would draw the old bars at the new scale, and dcc.Graph would again, all before the server is asked. So
  // the box is followed as a link, and then shrunk to nothing.
  function zoomOnServer(chart, { clientX, clientY }) {
    let box = {};
    const note = (change) => (box = change);
    chart.on("plotly_relayouting", note);
    addEventListener("mouseup", () => {
      chart.removeListener("plotly_relayouting", note);
      if (!Object.keys(box).length) return;
      document.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY }));
      dragged(box, chart);
    }, { once: true, capture: true });
  }

  document.addEventListener("click", (event) => {
    const tick = event.target.closest(".ytick");
    const chart = tick?.closest(".js-plotly-plot");
    if (!chart?.layout.meta?.pick) return;
    const top = (node) => node.getBoundingClientRect().top;
    const above = [...chart.querySelectorAll(".ytick")].filter((other) => top(other) < top(tick));
    follow(chart.layout.meta.pick, { toggle: chart.layout.meta.labeled[above.length] });
  });

  window.dash_clientside ??= {};
  Object.assign((dash_clientside.serfboard ??= {}), { clicked, dragged });
})();
