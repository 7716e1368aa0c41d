from crawler_project.state_folders import with_folders


def test_folder_is_found_from_anywhere_and_moves_with_the_state(crawl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"markdown": "md", "warc": "/archive"}
    options = with_folders(crawl, tmp_path / "state", given)
    assert options == {"markdown": str(tmp_path / "md"), "warc": "/archive"}
    crawl.configure(options)
    monkeypatch.chdir("/")
    assert with_folders(crawl, tmp_path / "state", {}) == {"markdown": str(tmp_path / "md")}
    moved = tmp_path / "moved"
    assert with_folders(crawl, moved / "state", {}) == {"markdown": str(moved / "md")}
    crawl.configure(with_folders(crawl, moved / "state", {"markdown": ""}))
    assert with_folders(crawl, moved / "state", {}) == {}


def test_folder_that_was_stored_as_typed_is_looked_for_beside_the_state(
    crawl, tmp_path, monkeypatch
):
    crawl.configure({"markdown": "md"})
    (tmp_path / "md").mkdir()
    monkeypatch.chdir("/")
    assert with_folders(crawl, tmp_path / "state", {}) == {"markdown": str(tmp_path / "md")}
