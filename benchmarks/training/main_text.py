"""Train the model that finds the main text: `python -m benchmarks.training.main_text FOLDER`.

FOLDER has the labelled pages. The held-out ones are not read. This needs `pip install lightgbm`
and Debian's PostgreSQL, Django and Python manuals. Run it after any change to the features.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.plan import BenchError, say
from benchmarks.rig.labelled_pages import labelled_pages
from benchmarks.training.examples import manual_examples, page_examples
from benchmarks.training.fitting import fit
from crawler_project.extract.main_content.model import WEIGHTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, metavar="FOLDER")
    pages = (page for page in labelled_pages(parser.parse_args().pages) if not page.held_out)
    try:
        examples = [each for page in pages for each in page_examples(page)]
        examples += manual_examples()
    except BenchError as error:
        sys.exit(str(error))
    say(f"Learning from {sum(len(each.labels) for each in examples):,} blocks.")
    fit(examples).save(WEIGHTS)
    say(f"The weights are in {WEIGHTS}.")


if __name__ == "__main__":
    main()
