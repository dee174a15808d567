from tests.diagnosis.world import on


def test_a_whole_cluster_is_grouped_by_cause_largest_first(world):
    world.fill(world.pool("work"))
    world.pool("web")
    world.release(on("wbe"), [None] * 3, name="typo")
    world.release(on("work", "1"), [None] * 2, name="one")
    world.release(on("work", "1"), [None] * 2, name="two")
    report = world.ask("cluster", None).report
    assert [(cause.code, cause.pods) for cause in report.causes] == [
        ("insufficient-resources", 4),
        ("node-selector", 3),
    ]
    assert (report.release, report.state) == (None, "pending")


def test_an_unreachable_cluster_as_a_whole_claims_nothing_of_the_repo(world):
    answer = world.ask("cluster", None, reachable=False)
    assert (answer.state, answer.report.headline.why) == ("unknown", "Only the cluster can answer this.")
