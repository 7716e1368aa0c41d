"""How often the date of publication agrees with the labels of real pages, and what it costs."""

import time
from collections import Counter
from itertools import islice
from statistics import mean, median

from selectolax.lexbor import LexborHTMLParser

from benchmarks.markdown import table
from benchmarks.plan import Plan, Result
from benchmarks.rig.labelled_pages import labelled_pages
from crawler_project.extract.metadata import read_metadata

VERDICTS = ("Same day", "Another day", "No date found", "A date, but no label")


def measure(plan: Plan) -> Result:
    if plan.pages is None:
        return {}
    pages = [page for page in labelled_pages(plan.pages) if page.held_out]
    with_dates = {page.dataset for page in pages if page.published}
    counts, costs = Counter(), []
    for page in islice((each for each in pages if each.dataset in with_dates), plan.size(None, 10)):
        tree = LexborHTMLParser(page.html)
        began = time.process_time()
        found = read_metadata(tree).published
        costs.append(1000 * (time.process_time() - began))
        if page.published:
            counts[VERDICTS[2 if found is None else found[:10] != page.published[:10]]] += 1
        elif found:
            counts[VERDICTS[3]] += 1
    return {"counts": counts, "ms": [median(costs), mean(costs)]} if costs else {}


def render(result: Result) -> str:
    if "counts" not in result:
        return "Not measured: this part needs `--pages FOLDER`, with dates among the labels."
    row = ["published", *(result["counts"].get(name, 0) for name in VERDICTS), *result["ms"]]
    return table(["", *VERDICTS, "CPU ms, median", "CPU ms, mean"], [row])
