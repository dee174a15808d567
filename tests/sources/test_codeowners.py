import pytest

from bot.sources import codeowners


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
