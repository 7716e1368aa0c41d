from tests.support.site import Answer, links, redirect


def test_depth_limit_goes_by_the_shortest_way(project, cluster, site, kind):
    site.pages = {
        "/": links("/a", "/slow", "/moved"),
        "/a": links("/b", "/target"),
        "/b": links("/hub"),
        "/slow": Answer(links("/hub"), delay=0.5),
        "/moved": Answer(status=302, headers=redirect("/target").headers, delay=0.5),
        "/target": links("/c"),
        "/c": links("/leaf"),
        "/hub": links("/d"),
        "/d": links("/too-deep"),
        "/leaf": "",
    }
    source = """
        class Spider(Base):
            name = "site"

            def parse_page(self, response):
                yield {}
    """
    project(source, "DEPTH_LIMIT = 3", kind)
    cluster.push(site.url)
    assert cluster.finish(cluster.start_worker()) == site.urls
    depths = {record.url.removeprefix(site.origin): record.depth for record in cluster.records()}
    assert [depths[path] for path in ("/target", "/hub", "/leaf")] == [1, 2, 3]
