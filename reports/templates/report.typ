#import "common.typ": *
#show: sheet.with(given.subject)
#set page(footer: context foot(
  [#given.subject · made #given.made_text],
  [Page #counter(page).display("1 of 1", both: true)],
))

#if given.logo != none { block(below: 18pt, image(bytes(given.logo), format: "png", height: 13mm)) }
#text(size: 20pt, weight: "semibold", breakable(given.title))
#v(-10pt)
#text(size: 13pt, fill: accent, given.period)
#v(-5pt)
#small(given.scope.join(" · "))
#line(length: 100%, stroke: 1.2pt + accent)

#if given.provisional {
  warning[*Provisional.* Jobs of this period may be unfinished or not yet logged. See the notes at the end.]
}

#for paragraph in given.text { block(above: 12pt, text(size: 10pt, paragraph)) }
#block(above: 14pt, below: 14pt, text(size: 11.5pt, given.summary))

#grid(
  columns: given.figures.map(_ => 1fr),
  column-gutter: 4pt,
  fill: tint,
  inset: (x: 6pt, y: 9pt),
  ..given.figures.map(figure => stack(
    spacing: 7pt,
    text(size: 7.5pt, fill: quiet, figure.label),
    text(size: if figure.value.len() > 8 { 11pt } else { 14pt }, weight: "semibold", figure.value),
    text(size: 6.5pt, fill: quiet, figure.change),
  )),
)

#let figures(table) = if table.advice {
  let aside(cells) = (..cells.slice(0, -1), align(left, cells.last()))
  let columns = (..table.header.slice(1).map(_ => auto), 1fr)
  listing(aside(table.header), table.rows.map(aside), names: table.names, columns: columns)
} else if table.bars == () {
  listing(table.header, table.rows, names: table.names)
} else {
  let beside(cells, bar) = (..cells.slice(0, table.names), bar, ..cells.slice(table.names))
  let bar(length) = box(width: length * 100%, height: 6.5pt, radius: 1pt, fill: rgb("#8490a8"))
  listing(
    beside(table.header, ""),
    table.rows.zip(table.bars).map(((row, length)) => beside(row, bar(length))),
    names: table.names + 1,
  )
}

#for section in given.sections {
  block(breakable: if section.table == none { section.picture == none } else { section.table.rows.len() > 12 }, width: 100%, above: 22pt, {
    heading(section.title)
    for paragraph in section.lead { block(sticky: section.table != none, paragraph) }
    if section.picture != none {
      image(bytes(section.picture), format: "svg", width: 100%, alt: section.lead.first())
      v(-6pt)
      for (name, color) in section.legend {
        box({ box(width: 7pt, height: 7pt, radius: 1pt, fill: rgb(color)); h(3pt); small(name) })
        h(10pt, weak: true)
      }
    }
    if section.table != none { figures(section.table) }
  })
}

#heading[About the data]
#list(..given.notes)
#small[A core-hour is one core allocated for one hour. A job that spans the period's start or end counts with the part
  inside it. Core-hours are those of finished jobs; utilization includes the running ones.]
