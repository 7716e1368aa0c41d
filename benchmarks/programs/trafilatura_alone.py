"""Extract the pages in FOLDER with trafilatura. Print the CPU seconds of its calls, as JSON."""

import json
import sys
import time
from pathlib import Path

import trafilatura

if __name__ == "__main__":
    seconds, with_text = 0.0, 0
    for path in sorted(Path(sys.argv[1]).glob("page-*.html")):
        html = path.read_text(encoding="utf-8")
        began = time.process_time()
        with_text += bool(trafilatura.extract(html))
        seconds += time.process_time() - began
    print(json.dumps({"cpu": seconds, "with_text": with_text}))
