// The look that statements and reports share. The colors are those of the dashboard's light theme.
#let ink = rgb("#181c25")
#let quiet = rgb("#616a7b")
#let rule = rgb("#e0e3ea")
#let tint = rgb("#f6f7f9")
#let accent = rgb("#4a4fc9")

#let given = json(bytes(sys.inputs.content))

#let sheet(title, body) = {
  set document(title: title)
  set page(paper: "a4", margin: (x: 20mm, top: 20mm, bottom: 22mm))
  set text(font: ("Inter", "DejaVu Sans"), size: 9pt, fill: ink, number-width: "tabular", ligatures: false, features: (calt: 0))
  set par(leading: 0.6em)
  show heading: set text(size: 11.5pt, weight: "semibold")
  show heading: set block(above: 20pt, below: 8pt)
  body
}

#let small(body) = text(size: 8pt, fill: quiet, body)

// A long name with no spaces would otherwise run into the next column.
#let breakable(value) = value.replace(regex("\S{24,}"), found => found.text.clusters().join("\u{200b}"))

#let foot(left, right) = small(grid(columns: (1fr, auto), column-gutter: 12pt, left, right))

#let warning(body) = block(
  width: 100%, inset: 8pt, radius: 3pt, fill: rgb("#fdf1dc"), text(fill: rgb("#8f5200"), body),
)

// The first `names` columns hold names and the others figures. A cell is a text, or ready content.
#let listing(header, rows, names: 1, total: (), columns: auto) = table(
  columns: if columns == auto { header.enumerate().map(((n, _)) => if n < names { 1fr } else { auto }) } else { columns },
  align: (x, _) => if x < names { left } else { right },
  inset: (x, _) => (left: if x == 0 { 0pt } else { 16pt }, right: 0pt, y: 4.5pt),
  stroke: (_, y) => (bottom: 0.5pt + if y == 0 { quiet } else { rule }),
  table.header(..header.map(small)),
  ..rows.flatten().map(cell => table.cell(breakable: false, if type(cell) == str { breakable(cell) } else { cell })),
  ..total.flatten().map(cell => table.cell(stroke: (top: 0.8pt + ink, bottom: none), strong(cell))),
)
