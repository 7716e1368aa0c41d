from dataclasses import replace

import pytest

from crawler_project.rules.scaling import Sample, needs_worker

SHORT = Sample(busy=(0.95,), is_ready=True, queued=500, leased=64, workers=1)


@pytest.mark.parametrize(
    ("case", "changes", "cores", "adds"),
    [
        ("short of CPU, and hosts are ready", {}, 2, True),
        ("one request at a time", {"leased": 1}, 2, True),
        ("no core is left", {}, 1, False),
        ("it waits for the network", {"busy": (0.4,)}, 8, False),
        ("both are short of CPU", {"busy": (0.9, 1.0), "workers": 2}, 3, True),
        ("both cores are taken", {"busy": (0.9, 1.0), "workers": 2}, 2, False),
        ("one has time to spare", {"busy": (1.0, 0.3), "workers": 2}, 8, False),
        ("one is still starting", {"busy": (1.0, 0.0)}, 8, False),
        ("no worker is left", {"busy": ()}, 8, False),
        ("the last pages are under way", {"queued": 0}, 8, False),
        ("a delay lets one page through", {"is_ready": False, "leased": 1}, 8, False),
        ("the host allows two at once", {"is_ready": False, "leased": 2}, 8, False),
        ("the host's slots wait for CPU", {"is_ready": False, "leased": 4}, 8, True),
        ("other machines share them", {"is_ready": False, "leased": 4, "workers": 2}, 8, False),
    ],
)
def test_worker_is_added_only_if_it_would_help(case, changes, cores, adds):
    assert needs_worker([replace(SHORT, **changes)] * 2, cores) is adds


@pytest.mark.parametrize(
    ("shares", "adds"),
    [((), False), ((1,), False), ((0, 1), False), ((1, 1, 0), False), ((0, 1, 1), True)],
)
def test_a_short_burst_adds_no_worker(shares, adds):
    assert needs_worker([replace(SHORT, busy=(share,)) for share in shares], 8) is adds
