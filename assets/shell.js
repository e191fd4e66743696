// The one Dash component. It draws the elements of `page`, and React then changes only those that differ.
(() => {
  const { createElement, useMemo } = React;

  function draw(node, place) {
    if (Array.isArray(node)) return node.map(draw);
    if (!node?.type) return node;
    const { children, ...props } = node.props;
    // What was typed stays through a refresh, and goes when the address changes.
    props.key = node.type === "input" ? location.href : (props.id ?? place);
    return createElement(node.type === "chart" ? serfboard.Chart : node.type, props, draw(children));
  }

  function Shell({ id, page }) {
    const loading = dash_component_api.useDashContext().useLoading();
    const children = useMemo(() => draw(page), [page]);
    return createElement("div", { id, "aria-busy": loading || undefined }, children);
  }

  window.serfboard = { ...window.serfboard, Shell };
})();
