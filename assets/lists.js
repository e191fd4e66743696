// Tables and the items of menus. Each is one Dash component, since a page has thousands of cells and links.
(() => {
  const { createElement: element } = React;

  // A cell holds text, or plain `dash.html` components.
  function content(node, key) {
    if (Array.isArray(node)) return node.map(content);
    if (!node?.type) return node;
    const { children, ...props } = node.props;
    return element(node.type.toLowerCase(), { ...props, key }, content(children));
  }

  function Table({ columns, rows, rowClasses }) {
    const head = columns.map(([title, className], key) => element("th", { key, className, scope: "col" }, content(title)));
    const cell = (node, key) => element("td", { key, className: columns[key][1] }, content(node));
    const body = rows.map((cells, key) => element("tr", { key, className: rowClasses[key] }, cells.map(cell)));
    const table = element("table", null, element("thead", null, element("tr", null, head)), element("tbody", null, body));
    // A table that is too wide scrolls, which the keyboard can only do with the focus on it.
    return element("div", { className: "table", tabIndex: 0 }, table);
  }

  function MenuItems({ items, downloads }) {
    const shared = { className: "menu-item", download: downloads ? "" : undefined };
    return items.map(([label, href, current], key) =>
      element("a", { ...shared, key, href, "aria-current": current || undefined }, label),
    );
  }

  window.serfboard = { Table, MenuItems };
})();
