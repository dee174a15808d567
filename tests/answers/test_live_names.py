"""With no repo, a workload is found by the part of its name that people use."""

import pytest

from bot.model.question import Catalogue
from bot.questions.parse import parse
from tests.diagnosis.world import on

BROKEN = on("web") | {"tolerations": []}


def ask(world, typed):
    return world.ask(release=None, typed_release=typed, cluster_only=True).report


@pytest.mark.parametrize("typed", ["nginx", "nginx-ingress", "ingressnginx"])
def test_a_part_of_one_name(world, typed):
    world.pool("web")
    world.release(BROKEN, name="ingress-nginx-controller")
    world.release(on("web"), ["web-0"], name="docs-nginx")
    report = ask(world, typed)
    assert (report.release, report.state) == ("ingress-nginx-controller", "pending")
    assert report.readings == (f"Read `{typed}` as the release `ingress-nginx-controller`.",)


def test_two_that_are_in_trouble_are_offered(world):
    world.pool("web")
    for name in ("shop-redis", "mail-redis"):
        world.release(BROKEN, name=name)
    report = ask(world, "redis")
    assert (report.state, report.candidates) == ("needs_input", ("mail-redis", "shop-redis"))


def test_a_slip_or_half_a_word_gets_a_suggestion_and_no_diagnosis(world):
    world.pool("web")
    world.release(BROKEN, name="grafana")
    for typed in ("grafna", "graf"):
        report = ask(world, typed)
        assert (report.state, report.candidates) == ("not_found", ("grafana",))


@pytest.mark.parametrize("name", ["logs", "events"])
def test_a_common_word_is_a_name_where_the_subject_stands(name):
    catalogue = Catalogue({"prod": ()})
    assert parse(f"why is {name} Pending on prod?", catalogue).typed_release == name
    assert parse(f"the {name} say that redis is Pending on prod", catalogue).typed_release == "redis"
