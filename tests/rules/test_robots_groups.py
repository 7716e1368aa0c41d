import pytest

from crawler_project.rules.robots import Robots, robots_text


@pytest.mark.parametrize(
    "line", ["", "# note", "Crawl-delay: 1", "Sitemap: /s.xml", "Host: a.test", "Allowed: x", "?"]
)
@pytest.mark.parametrize("agents", [("plum", "other"), ("other", "plum"), ("*", "other")])
def test_only_a_rule_ends_a_groups_list_of_agents(agents, line):
    text = f"User-agent: {agents[0]}\n{line}\nUser-agent: {agents[1]}\nDisallow: /no\n"
    text += "User-agent: third\nDisallow: /yes"
    robots = Robots(robots_text(text.encode()), "plum")
    assert not robots.allows("http://a.test/no")
    assert robots.allows("http://a.test/yes")
