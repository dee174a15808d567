import pytest

from bot.sources.git import links


@pytest.mark.parametrize(
    ("web_url", "remote", "expected"),
    [
        (None, "git@github.com:acme/ops.git", "https://github.com/acme/ops/blob/S/a%20b#L3"),
        (None, "ssh://git@gitlab.example.com:2222/a/b/c.git", "https://gitlab.example.com/a/b/c/-/blob/S/a%20b#L3"),
        (None, "https://u:p@ss@gitlab.com/a/b/?token=x", "https://gitlab.com/a/b/-/blob/S/a%20b#L3"),
        ("https://code.example.com/a/b/", "", "https://code.example.com/a/b/blob/S/a%20b#L3"),
        (None, "https://code.example.com/a/b", None),
        (None, "/srv/github/ops", None),
    ],
)
def test_permalinks(web_url, remote, expected):
    assert links.permalink(web_url, remote, "S", "a b", 3) == expected
