// Draws charts, and turns clicks and drags on them into links. A figure says where they lead in `layout.meta`:
//   click: the address to which a point's `customdata` (a query string) is added
//   spot:  the same for a raster, which has only coordinates
//   cell:  the same for a heat map, with `step` and the `hosts` of each row
//   zoom:  the address to which the dragged range is added; with `tops`, also the dragged rows
//   pick:  the address to which a clicked row is added as `toggle`; `labeled` has the rows that show a name
//   home:  where a double click leads
(() => {
  const { createElement, useLayoutEffect, useRef } = React;
  // Plotly's toolbar can upload a chart, user names and all, to its maker's cloud.
  const CONFIG = { displayModeBar: false, showSendToCloud: false, showTips: false, doubleClick: false };

  // Plotly loads while the server draws the first page.
  const script = document.head.appendChild(document.createElement("script"));
  const loaded = new Promise((done) => (script.onload = done));
  script.src = `${document.documentElement.dataset.prefix}_dash-component-suites/plotly/package_data/plotly.min.js`;

  function follow(address, parameters) {
    const url = new URL(address, location.href);
    for (const [name, value] of new URLSearchParams(parameters)) url.searchParams.set(name, value);
    dash_clientside.serfboard.go(url);
  }

  function clicked(meta, { points: [point], xvals, yvals, yaxes }) {
    if (meta.click && typeof point?.customdata === "string") follow(meta.click, point.customdata);
    else if (meta.spot && yaxes?.[0]._id === "y")
      follow(meta.spot, { spot: `${Math.round(xvals[0])},${yvals[0].toFixed(2)}` });
    else if (meta.cell && point.data.type === "heatmap") {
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

  function bind(chart) {
    const meta = () => chart.layout.meta ?? {};
    chart.on("plotly_click", (click) => clicked(meta(), click));
    chart.on("plotly_relayout", (change) => dragged(meta(), change));
    chart.on("plotly_doubleclick", () => meta().home && follow(meta().home));
  }

  async function plot(chart, { data, layout }) {
    chart.parentElement.ariaBusy = true;
    await loaded;
    if (!chart.isConnected) return;
    const fresh = !chart.layout;
    // With its width given, Plotly draws once. Left to fit itself, it draws again for the size that it finds.
    const drawn = Plotly.react(chart, data, { ...layout, width: chart.clientWidth }, CONFIG);
    if (fresh) bind(chart);
    await drawn;
    chart.parentElement.ariaBusy = null;
  }

  function Chart({ id, figure }) {
    const inner = useRef();
    useLayoutEffect(() => void plot(inner.current, figure), [figure]);
    useLayoutEffect(() => {
      const chart = inner.current;
      const sizes = new ResizeObserver(() => {
        const width = chart.clientWidth;
        if (width && chart.layout && chart.layout.width !== width) Plotly.relayout(chart, { width });
      });
      sizes.observe(chart);
      return () => {
        sizes.disconnect();
        if (chart.layout) Plotly.purge(chart);
      };
    }, []);
    const style = { height: figure.layout.height };
    return createElement("div", { id, className: "chart", style }, createElement("div", { ref: inner }));
  }

  window.serfboard = { ...window.serfboard, Chart };
})();
