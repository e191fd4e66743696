"""Times a month's pages on a large site and on one with ten times its history, by turns.

python -m benchmarks.history [--full] [--folder KEEP_THE_STORES_HERE]
"""

import numpy as np

from benchmarks.serving import (
    HEADER,
    MONTHS,
    PAGES,
    check_usage,
    draw,
    month_of,
    row,
    serving,
)
from benchmarks.site import sites

TIMES = 10


def main() -> None:
    with sites(__doc__) as site:
        (short, short_truth), (long, long_truth) = site.built(), site.built(TIMES)
        titles = [f"The site of {jobs:,} jobs" for jobs in (site.jobs, TIMES * site.jobs)]
        with serving(short, titles[0]) as one, serving(long, titles[1]) as other:
            addresses = [month_of(page, month) for month in MONTHS for page in PAGES]
            seconds = np.array([[draw(url, address) for url in (one, other)] for address in addresses]).T
            print(HEADER)
            for title, own in zip(titles, seconds, strict=True):
                row(title, list(own))
            print(f"\nIn all they take {seconds[1].sum() / seconds[0].sum():.2f} times as long.")
            check_usage(one, short_truth)
            check_usage(other, long_truth)


if __name__ == "__main__":
    main()
