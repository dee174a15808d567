"""Diffs, applied by real git."""

import random

import pytest

from bot.errors import InputError
from bot.model.raw import walk
from bot.model.release import FileEdit
from bot.sources.yaml import patch
from bot.sources.yaml.diff import diff as diff_of
from bot.sources.yaml.editor import same
from bot.sources.yaml.values import read_values, with_value
from tests.sources.repos import OWN, git, repo, write

CASES = {
    "keeps a comment": ("s:\n  pool: a  # why\n", ("s",), {"pool": "b"}, "s:\n  pool: b  # why\n"),
    "keeps quotes": ("a: 'x'\n", ("a",), "z", "a: 'z'\n"),
    "quotes what Helm would misread": ("a: x\n", ("a",), {"k": "on", "v": "010"}, 'a:\n  k: "on"\n  v: "010"\n'),
    "a replaced key keeps its place": (
        "s:\n    a: 1\n    b: 2\n",
        ("s",),
        {"c": 1, "b": 2},
        "s:\n    c: 1\n    b: 2\n",
    ),
    "removes a key": ("s:\n  a: 1\n  # b\n  b: 2\n", ("s",), {"b": 2}, "s:\n  # b\n  b: 2\n"),
    "missing parents": ("a:\n    b: 1\n", ("c", "d"), [{"k": "v"}], "a:\n    b: 1\nc:\n    d:\n        - k: v\n"),
    "BOM, CRLF, no final newline": ("\ufeffa: é\r\nb: 2", ("c", "d"), 1, "\ufeffa: é\r\nc:\r\n  d: 1\r\nb: 2"),
    "empty file": ("", ("a",), 1, "a: 1\n"),
    "only comments": ("# c\n", ("a",), 1, "# c\na: 1\n"),
    "null parent": ("s: # c\nz: 1\n", ("s", "a"), 1, "s: # c\n  a: 1\nz: 1\n"),
    "empty flow": ("s: {}\n", ("s", "a"), 1, "s:\n  a: 1\n"),
    "null value": ("s:\n  a: 1\n", ("s", "k/b"), None, "s:\n  a: 1\n  k/b: null\n"),
    "to empty": ("s: # c\n  a: 1\nz: 1\n", ("s",), {}, "s: {} # c\nz: 1\n"),
    "flow": ("s: {a: 1, b: [x]}\n", ("s",), {"a": 2, "b": ["x", "z"], "c": 3}, "s: {a: 2, b: [x, z], c: 3}\n"),
    "list index": ("l:\n- k: a\n- k: b\n", ("l", 1, "k"), "c", "l:\n- k: a\n- k: c\n"),
    "append": ("l:\n- k: a\nz: 1\n", ("l", 1), {"k": "b", "v": 1}, "l:\n- k: a\n- k: b\n  v: 1\nz: 1\n"),
    "drop an item": ("l:\n  - a\n  - b # c\n", ("l",), ["b"], "l:\n  - b # c\n"),
    "the duplicate that wins": ("a: 1\na: 2\n", ("a",), 3, "a: 1\na: 3\n"),
    "an alias": ("a: &x {p: 1}\nb: *x\n", ("b", "p"), 2, "a: &x {p: 1}\nb:\n  <<: *x\n  p: 2\n"),
    "a merged key": ("a: &x {p: 1}\nb:\n  <<: *x\n", ("b", "p"), 2, "a: &x {p: 1}\nb:\n  <<: *x\n  p: 2\n"),
    "an anchor": ("a: &x\n  p: 1\nb: *x\nc: *x\n", ("a", "p"), 2, "a:\n  p: 2\nb: &x {p: 1}\nc: *x\n"),
    "the right document": ("a:\n  b: 1\n---\nc: 1\n", ("a", "d"), 2, "a:\n  b: 1\n  d: 2\n---\nc: 1\n"),
    "after block text": ("a: |\n  x\n\n# end\n", ("b",), 1, "a: |\n  x\nb: 1\n\n# end\n"),
    "after block text with no newline": ("a: |\n  x", ("b",), 1, "b: 1\na: |\n  x"),
    "a HelmRelease": (
        "apiVersion: v\nkind: HelmRelease\nspec:\n  values:\n    a: 1\n",
        ("a",),
        2,
        "apiVersion: v\nkind: HelmRelease\nspec:\n  values:\n    a: 2\n",
    ),
}


def applied(root, before, path, value, file=OWN):
    write(root, {file: before.encode()})
    diff = repo(root).checkout().patch([FileEdit(file, path, value)])
    git(root, "apply", *(["--unidiff-zero"] if "--unidiff-zero" in diff else []), stdin=diff.encode())
    return diff, (root / file).read_bytes().decode()


@pytest.mark.parametrize(("before", "path", "value", "after"), CASES.values(), ids=CASES)
def test_git_applies(tmp_path, before, path, value, after):
    assert applied(tmp_path, before, path, value)[1] == after


def test_a_file_name_with_a_space(tmp_path):
    assert applied(tmp_path, "a: 1\n", ("a",), 2, "my apps/é.yaml")[1] == "a: 2\n"


def test_no_change_is_no_diff():
    assert diff_of("v.yaml", b"a: yes\n", [FileEdit("v.yaml", ("a",), True)]) == ""


SECRETS = [
    "password: hunter2",
    "adminPass: hunter2",
    "auth: {erlangCookie: hunter2}",
    "environment:\n  DB_PASS: hunter2",
    "extraArgs:\n- --redis-auth=hunter2",
    "config: |\n  requirepass hunter2\n  hunter2:",
    "hook: https://example.com/hunter2",
    "# the old key was hunter2",
    "backup:  # hunter2\n  on: true",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_diff_shows_no_unrelated_value(tmp_path, secret):
    above = secret if secret.startswith("#") else f"x{secret}"
    diff, after = applied(tmp_path, f"{above}\ntolerations: []\n{secret}\n", ("tolerations",), [{"key": "a"}])
    assert "hunter" not in diff and after.replace("  - key", "- key") == f"{above}\ntolerations:\n- key: a\n{secret}\n"


def test_context_that_belongs_to_the_change_lets_plain_git_apply_it(tmp_path):
    before = "a: 1\nresources:\n  requests:\n    cpu: 500\n    memory: 1Gi\nb: 2\n"
    diff, after = applied(tmp_path, before, ("resources", "requests", "cpu"), "500m")
    assert "unidiff" not in diff and "memory: 1Gi" in diff and after == before.replace("500", "500m")


def test_yaml_inside_a_string_of_one_document():
    before = "kind: A\n---\nkind: B\npatches:\n- patch: |\n    - op: add  # why\n      value: 5\nkey: hunter2\n"
    edit = FileEdit("k.yaml", (0, "value"), {"a": "b"}, document=1, within=("patches", 0, "patch"))
    assert patch.apply("k.yaml", before.encode(), [edit]).decode() == before.replace(" 5\n", "\n        a: b\n")
    assert "hunter" not in diff_of("k.yaml", before.encode(), [edit])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pool: a  # password: hunter2\n", "would show"),
        ("{pool: a, cookie: hunter2}\n", "would show"),
        ("pool: a\nsops: {mac: x}\n", "SOPS"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        diff_of("v.yaml", text.encode(), [FileEdit("v.yaml", ("pool",), "b")])
    assert "hunter" not in str(caught.value)


TANGLED = """# top
base: &base
  pool: &pool a   # note
  list: &list
  - key: k
    value: *pool
  -   - 1
      - 2
  -
  - {a: 1, b: [x, "z"]}
use:
    <<: *base
    empty:
    text: >-
      folded
      text
again: *base
flow: {m: *list, e: {}, f: [ ]}
last: !!str 5
"""


def test_any_edit_of_a_tangled_file_changes_only_its_key():
    rng, data = random.Random(0), read_values("v.yaml", TANGLED.encode()).data
    values = [None, "no", 1, True, "a: b\nc", {}, [], {"pool": "b"}, {"k": [{"a": 1}]}, [{"key": "z"}, "x"]]
    for path, old in walk(data):
        for value in rng.sample(values, 5):
            target = (*path, "new") if isinstance(old, dict) and rng.random() < 0.3 else path
            content = TANGLED.replace("\n", rng.choice(["\n", "\r\n"])).encode()
            edited = patch.apply("v.yaml", content, [FileEdit("v.yaml", target, value)])
            assert same(read_values("v.yaml", edited).data, with_value(data, target, value))
