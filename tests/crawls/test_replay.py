"""What a replay tool needs of an archive, over several rounds."""

import brotli
from warcio import ArchiveIterator

from crawler_project.rules.rounds import capture_of
from tests.support.site import Answer


def captures(folder, url):
    """Return the WARC headers and the content of each answer for a URL, oldest first."""
    found = []
    for path in folder.iterdir():
        with path.open("rb") as file:
            found += [
                (record.rec_headers, record.content_stream().read())
                for record in ArchiveIterator(file, check_digests="raise")
                if record.rec_type != "request" and record.rec_headers["WARC-Target-URI"] == url
            ]
    return sorted(found, key=lambda pair: pair[0]["WARC-Date"])


def test_a_304_refers_to_the_archived_response_and_is_asked_for_only_if_there_is_one(cluster, site):
    def page(hit):
        if "if-none-match" in hit.headers:
            return Answer(status=304)
        return Answer(brotli.compress(b"text"), headers={"ETag": '"1"', "Content-Encoding": "br"})

    site.pages["/"] = page
    cluster.run(site.url, "--warc", cluster.folder / "old")
    cluster.run("--again", "--warc", cluster.folder / "new")
    cluster.run("--again")
    assert [hit.status for hit in site.hits] == [200, 200, 304]
    assert {hit.headers["accept-encoding"] for hit in site.log} == {"gzip, deflate"}
    (response, content), (revisit, _) = captures(cluster.folder / "new", site.url)
    assert content == b"text"
    assert (revisit["WARC-Type"], revisit["Content-Length"]) == ("revisit", "0")
    assert revisit["WARC-Profile"].endswith("/1.1/revisit/server-not-modified")
    assert revisit["WARC-Refers-To"] == response["WARC-Record-ID"]
    assert revisit["WARC-Refers-To-Target-URI"] == site.url
    assert revisit["WARC-Refers-To-Date"] == response["WARC-Date"]
    assert revisit["WARC-Payload-Digest"] == response["WARC-Payload-Digest"]
    [record] = cluster.records()
    assert capture_of(record).date == response["WARC-Date"], "the next round would lack it"
