import pytest

from bot.sources.git import codeowners
from tests.sources.repos import commit, repo


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("* @all\n/apps/ @a @b # note", ("@a", "@b")),
        ("/apps/ @a\n*.yaml x@example.com", ("x@example.com",)),
        ("* @all\napps/* @a", ("@all",)),
        ("* @all\nprod/ @a\n/prod/ @b", ("@a",)),
        ("* @all\napps/**/v.yaml", ()),
        ("[One] @a\napps/\n^[Two][2]\n* @b\n[Three]\n* @c\n!*.yaml", ("@a", "@b")),
    ],
)
def test_codeowners(rules, expected):
    assert codeowners.owners(rules, "apps/prod/v.yaml") == expected


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("folder", ["", "ops"])
def test_codeowners_as_powershell_saves_it(tmp_path, encoding, folder):
    commit(tmp_path, {"CODEOWNERS": "* @all\r\n".encode(encoding), "ops/v.yaml": ""})
    assert repo(tmp_path / folder).checkout().codeowners("v.yaml") == ("@all",)
