#import "common.typ": *
#show: sheet.with(given.title)

#let kept = bytes(given.pdf)
#for number in range(given.pages) {
  page(margin: (top: 6mm), background: image(kept, format: "pdf", page: number + 1, width: 100%), {
    warning[*Void.* #given.mark]
    place(center + horizon, rotate(-30deg, text(size: 120pt, weight: "bold", fill: rgb("#b92d2d33"))[VOID]))
  })
}
