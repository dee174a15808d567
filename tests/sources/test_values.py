"""The values reader, alone and against real helm."""

import base64
import json
import random
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import InputError
from bot.model.raw import walk
from bot.model.release import Shadowed
from bot.sources.helm.program import as_yaml
from bot.sources.yaml import syntax
from bot.sources.yaml.editor import same
from bot.sources.yaml.values import read_values
from tests.lab.install import tool
from tests.sources.repos import chart, write

READ = {
    "empty": ("", {}),
    "only comments": ("# a\n---\n# b\n", {}),
    "null document": ("null\n", {}),
    "BOM and CRLF": ("\ufeffa: 1\r\nb:\r\n  c: |\r\n    x\r\n", {"a": 1, "b": {"c": "x\n"}}),
    "BOM before a separator": ("\ufeff---\na: 1\n", {"a": 1}),
    "old booleans": (
        "a: [yes, No, on, OFF, y, n, yEs, 'on']",
        {"a": [True, False, True, False, True, False, "yEs", "on"]},
    ),
    "integers": ("a: [0755, 0o17, 0x1F, 0b11, 1_000, +5, -0, 089]", {"a": [493, 15, 31, 3, 1000, 5, 0, 89]}),
    "a sign inside a binary number": ("a: 0b-11", {"a": -3}),
    "floats": ("a: [1.0, 1e3, .5, 1.10, 1e999, 1.2.3]", {"a": [1, 1000, 0.5, 1.1, "1e999", "1.2.3"]}),
    "no base 60 or dates": ("a: 1:30\nb: 2024-01-02\nc: =", {"a": "1:30", "b": "2024-01-02", "c": "="}),
    "keys become text": ("on: 1\n0x10: 2\n1.50: 3\n1e7: 4", {"true": 1, "16": 2, "1.5": 3, "1e+07": 4}),
    "tags": ("a: !!str 1\nb: !!int '2'\nc: !x 3\nd: !!binary aGk=", {"a": "1", "b": 2, "c": "3", "d": "hi"}),
    "a duplicate replaces whole": ("a: {x: 1}\na: {z: 2}", {"a": {"z": 2}}),
    "merge, then key": ("a: &a {x: 1}\nb:\n  <<: *a\n  x: 2", {"a": {"x": 1}, "b": {"x": 2}}),
    "key, then merge": ("a: &a {x: 1}\nb:\n  x: 2\n  <<: *a", {"a": {"x": 1}, "b": {"x": 1}}),
    "the first merge wins": ("b:\n  <<: [{x: 1}, {x: 2, z: 3}]", {"b": {"x": 1, "z": 3}}),
    "a quoted merge is a key": ("'<<': 1", {"<<": 1}),
    "anchor used twice": ("a: &x 1\nb: &x 2\nc: *x", {"a": 1, "b": 2, "c": 2}),
    "documents merge": ("a: {x: 1}\nl: [1]\n--- # next\na: {z: 2}\nl: [2]", {"a": {"x": 1, "z": 2}, "l": [2]}),
    "document end": ("a: 1\n...\n", {"a": 1}),
    "Go template in quotes": (
        'a: "{{ .Release.Name }}"\nb: x-{{ .y }}',
        {"a": "{{ .Release.Name }}", "b": "x-{{ .y }}"},
    ),
    "block at the very end": ("a: |\n  x", {"a": "x\n"}),
    "wide characters": ('a: "é😀\\u2028\\x85"', {"a": "é😀\u2028\x85"}),
}
REFUSED = {
    "tab": ("a:\n\tb: 1\n", 2, "tabs"),
    "indentation": ("a:\n    b: 1\n  c: 2\n", 3, "not valid YAML"),
    "unclosed quote": ('a: 1\nb: "x\nc: 2\n', 2, "not valid YAML"),
    "list": ("- a\n", 1, "map of keys"),
    "bare Go template": ("a: 1\nb: {{ .Values.x }}\n", 2, "in quotes"),
    "unknown alias": ("a: *x\n", 1, "no anchor"),
    "alias across documents": ("a: &x 1\n---\nb: *x\n", 3, "no anchor"),
    "alias in itself": ("a: &x [*x]\n", 1, "contains itself"),
    "merge of a scalar": ("a:\n  <<: 1\n", 2, "takes a map"),
    "infinity": ("a: .inf\n", 1, ".inf"),
    "null key": ("~: 1\n", 1, "null"),
    "wrong tag": ("a: !!int x\n", 1, "!!int"),
    "text after a separator": ("a: 1\n--- b: 2\n", 2, "only a comment"),
    "conflict markers": ("a: 1\n<<<<<<< HEAD\nb: 1\n=======\n", 2, "merge conflict"),
    "no-break space": ("a:\xa0x\nb: 1\n", 2, "no-break space"),
    "Markdown fence": ("```yaml\na: 1\n```\n", 1, "Markdown fence"),
    "control character": ("a: 1\nb: \x01\n", 2, "control character"),
}


def read(text):
    return read_values("v.yaml", text.encode())


@pytest.mark.parametrize(("text", "expected"), READ.values(), ids=READ)
def test_reads(text, expected):
    assert same(read(text).data, expected)


@pytest.mark.parametrize(("text", "line", "cause"), REFUSED.values(), ids=REFUSED)
def test_refuses_with_line_and_cause(text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text)
    assert (caught.value.file, caught.value.line) == ("v.yaml", line)


def test_lines_follow_merges_and_documents():
    values = read("# é\nbase: &b\n  pool: a\nsel:\n  <<: *b\n---\nlist:\n  - x\n  - k: v\n")
    assert [values.lines[p] for p in (("sel",), ("sel", "pool"), ("list", 0), ("list", 1, "k"))] == [4, 3, 8, 9]


def test_names_the_shadowed_key_and_forgets_its_lines():
    values = read("sel:\n  a: 1\nx: 1\nsel:\n  b: 2\n---\nx: 2\n")
    assert values.shadowed == (Shadowed(("sel",), 1, 4), Shadowed(("x",), 3, 7))
    assert values.lines == {("sel",): 4, ("sel", "b"): 5, ("x",): 7}


def test_overriding_a_merged_key_is_no_duplicate():
    assert read("a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\n").shadowed == ()


def test_sops():
    values = read("a: ENC[AES256_GCM,data:x,type:str]\nsops:\n  mac: ENC[AES256_GCM,data:y]\n")
    assert values.encrypted and list(values.data) == ["a"]


LIMITS = {
    "size": b"#" * (syntax.MAX_BYTES + 1),
    "nesting": b"a: " + b"[" * 500_000,
    "nesting by aliases": b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d]\n" % (i + 1, i + 1, i) for i in range(200)),
    "alias bomb": b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (i + 1, i + 1, i, i) for i in range(60)),
    "long text, many times": b"a: &a " + b"x" * 1_000_000 + b"\nb: [" + b"*a," * 1000 + b"]",
}


@pytest.mark.parametrize("content", LIMITS.values(), ids=LIMITS)
def test_limits(content):
    with pytest.raises(InputError, match="limit"):
        read_values("v.yaml", content)


@pytest.mark.parametrize("content", ["a: é".encode("latin-1"), "a: 1".encode("utf-16")])
def test_other_encodings_are_named(content):
    with pytest.raises(InputError, match="as UTF-8"):
        read_values("v.yaml", content)


PIECES = [
    *"ab1:-[]{},#|>'\"?%!\t\r\x85é\ufeff",
    "\n",
    "\n  ",
    ": ",
    "- ",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    "!!int ",
    "\\ud800",
    "!%ff ",
]


@settings(max_examples=1500, deadline=None, database=None)
@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode()))
def test_any_bytes_are_read_or_refused(content):
    try:
        values = read_values("v.yaml", content)
    except InputError as error:
        assert error.file == "v.yaml"
    else:
        assert set(values.lines) == {path for path, _ in walk(values.data)}


@pytest.fixture
def helm_reads(tmp_path):
    write(tmp_path, chart("echo", out="kind: Echo\nvalues: {{ toJson .Values | b64enc }}"))

    def run(content):
        (tmp_path / "v.yaml").write_bytes(content)
        done = subprocess.run(
            [tool("helm"), "template", tmp_path / "echo", "-f", tmp_path / "v.yaml"], capture_output=True
        )
        return None if done.returncode else json.loads(base64.b64decode(done.stdout.split(b"values: ")[1]))

    return run


@pytest.mark.lab
@pytest.mark.parametrize(("text", "expected"), READ.values(), ids=READ)
def test_helm_reads_the_same(helm_reads, text, expected):
    assert same(helm_reads(text.encode()), expected)


@pytest.mark.lab
@pytest.mark.parametrize("text", [case[0] for case in REFUSED.values()], ids=REFUSED)
def test_helm_refuses_the_same(helm_reads, text):
    assert helm_reads(text.encode()) is None


@pytest.mark.lab
def test_helm_gets_the_values_that_were_read(helm_reads):
    data = {name: expected for name, (_, expected) in READ.items()}
    assert same(helm_reads(as_yaml(data)), data)


def random_map(rng, depth, anchors):
    lines = []
    for _ in range(rng.randint(1, 5)):
        key, roll = rng.choice(["a", "b", "c", "d", "'a'", "e f", "12"]), rng.random()
        number = "".join(rng.choices("00112789_.-+exob", k=rng.randint(1, 5)))
        scalar = rng.choice([f"{number}1", f"1{number}", f"0{number}", "on", "No", "'y'", "128Mi", "1:2", "2020-01-01"])
        if roll < 0.3 and depth < 3:
            inner = random_map(rng, depth + 1, anchors)
            anchors.append(f"m{len(anchors)}")
            lines += [f"{key}: &{anchors[-1]}", *(f"  {line}" for line in inner)]
        elif roll < 0.5 and anchors:
            one, other = rng.choices(anchors, k=2)
            lines.append(rng.choice([f"<<: *{one}", f"<<: [*{one}, *{other}]", f"{key}: *{one}"]))
        else:
            lines += rng.choice(
                [[f"{key}: {scalar} # c"], [f"{key}:", f"- {scalar}", "- ~"], [f"{key}: >-", "  x", "  z"]]
            )
    return lines


@pytest.mark.lab
@pytest.mark.parametrize("seed", range(40))
def test_helm_agrees_on_random_documents(helm_reads, seed):
    rng = random.Random(seed)
    documents = [[f"k{rng.randrange(8)}:", *(f"  {line}" for line in random_map(rng, 0, [])), "---"] for _ in range(12)]
    text = rng.choice(["\n", "\r\n"]).join(line for document in documents for line in document)
    assert same(read(text).data, helm_reads(text.encode()))
