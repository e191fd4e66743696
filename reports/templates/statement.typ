#import "common.typ": *
#show: sheet.with(given.title)

#let top(title) = {
  grid(
    columns: (1fr, auto),
    column-gutter: 24pt,
    {
      text(size: 20pt, weight: "semibold", title)
      v(-10pt)
      text(size: 11pt, fill: quiet, given.subtitle)
    },
    align(right, given.issuer.enumerate().map(((n, line)) => if n == 0 { strong(line) } else { line }).join(linebreak())),
  )
  v(4pt)
  line(length: 100%, stroke: 1.2pt + accent)
  if given.draft {
    warning[*Draft.* This month is not closed, and its figures may still change. #list(..given.caveats)]
  }
  v(6pt)
}

#let facts(label, name, totals) = grid(
  columns: (1fr, auto),
  column-gutter: 24pt,
  {
    small(label)
    v(-5pt)
    text(size: 14pt, weight: "semibold", breakable(name))
    v(2pt)
    grid(columns: 2, column-gutter: 12pt, row-gutter: 6pt, ..given.facts.map(((name, value)) => (text(fill: quiet, name), value)).flatten())
  },
  block(fill: tint, inset: 14pt, radius: 4pt, align(right, {
    small[Total]
    for total in totals {
      v(-5pt)
      text(size: 19pt, weight: "semibold", total)
      parbreak()
    }
  })),
)

// Each payer's pages are numbered by themselves, so that they can be sent on alone.
#let part(name, body) = page(
  footer: context foot([#given.title · #name], [Page #counter(page).display()]),
  { counter(page).update(1); body },
)

#if given.summary != none {
  part("Summary", {
    top("Statement summary")
    facts("Payers", given.summary.count, given.summary.totals)
    heading[Charges by payer]
    listing(("Payer", "Usage", "Adjustments", "Credits", "Total"), given.summary.rows, total: given.summary.total_rows)
    if given.summary.findings != () {
      heading[Noted at the closing]
      list(..given.summary.findings)
    }
  })
}

#for payer in given.payers {
  part(payer.name, {
    top("Statement")
    facts("Payer", payer.name, payer.totals)
    heading[Charges]
    listing(
      ("Item", "Usage in", "Quantity", "Unit price", "Amount"),
      payer.lines.map(line => (
        { line.item; if line.note != none { linebreak(); small(breakable(line.note)) } },
        ..line.cells,
      )),
      names: 2,
      columns: (1fr, auto, auto, auto, auto),
      total: payer.totals.map(total => ("Total", "", "", "", total)),
    )
    if payer.users != () {
      heading[Who used it]
      listing(("User", ..given.resources), payer.users)
    }
    if payer.rates != () {
      heading[Rates]
      listing(("Resource", "Applies to", "In effect", "Unit price"), payer.rates, names: 3, columns: (auto, 1fr, auto, auto))
    }
    v(14pt)
    small(given.method)
    if given.footer != "" {
      v(6pt)
      given.footer
    }
  })
}
