"""What no running scheduler is asked about: errors, older API versions, later releases, and the search's own limits."""

import itertools
import subprocess
import sys
from random import Random

import pytest

from bot.scheduler.devices import cel, search
from bot.scheduler.devices.allocator import Undecided
from bot.scheduler.filters import Filters
from tests.scheduler.builders import box, claim, cluster, node, pod, rejected, rules, storage_class, thing
from tests.scheduler.device_builders import CARD, CLASS, DRIVER, asking, card, published

GPU = "example.com/gpu"
LINKED = {"linked": {"bool": True}}


def wanting(spec, *slices) -> list[dict]:
    return [
        thing("DeviceClass", "gpu", spec=CLASS),
        thing("ResourceClaim", "wanted", "shop", spec=spec),
        pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "wanted"}]),
        *(thing("ResourceSlice", f"slice-{n}", spec=one) for n, one in enumerate(slices)),
    ]


def resizing() -> dict:
    """On `a`, one container grows from 100m to 1 CPU while the other shrinks as much."""
    sizes = {"one": "100m", "two": "1"}
    states = [{"name": name, "resources": {"requests": {"cpu": cpu}}} for name, cpu in sizes.items()]
    return pod(
        "old", "a", containers=[box("one", cpu="1"), box("two", cpu="100m")], status={"containerStatuses": states}
    )


ON_A, ON_B = published("a", card(0, attributes=LINKED)), published("b", card(0))
OLD_FORM = published("a", {"name": "gpu-0", "basic": {"attributes": {"model": {"string": "L4"}}}})
OLD_REQUEST = {
    "devices": {"requests": [{"name": "main"} | asking(f'{CARD}.model == "L4"')["devices"]["requests"][0]["exactly"]]}
}
APART = [{"distinctAttribute": f"{DRIVER}/model"}]
ALIKE = [{"matchAttribute": f"{DRIVER}/model"}]
MIXED, SAME = published("a", card(0), card(1, "H100")), published("b", card(0), card(1))
PARTS = [card(n, consumesCounters=[{"counterSet": "card", "counters": {"memory": {"value": "2"}}}]) for n in (0, 1)]
COUNTERS = [{"name": "card", "counters": {"memory": {"value": "4"}}}]
SERVED = [
    thing("DeviceClass", "gpu", spec=CLASS | {"extendedResourceName": GPU}),
    thing("ResourceSlice", "a", spec=ON_A),
    node("a", room={GPU: "0"}),
    node("b", room={GPU: "1"}),
    pod(containers=[box(**{GPU: "1"})]),
]
DECLARING = node("a")
DECLARING["status"]["declaredFeatures"] = ["RestartAllContainersOnContainerExits", "UserNamespacesHostNetworkSupport"]
RESTARTS = pod(containers=[box() | {"restartPolicyRules": [{"action": "RestartAllContainers"}]}])
DISK = [storage_class(), claim(), pod(claims=["data"]), thing("CSINode", "a", spec={"drivers": [{"name": "disk"}]})]
WHOLE_POD = {"resources": {"requests": {"cpu": "1"}}}
GROWN = {"resources": {"requests": {"cpu": "1500m"}}}
CASES = {
    "DynamicResources": [
        ("a selector that fails on one node stops all", wanting(asking(f"{CARD}.linked"), ON_A, ON_B), "ab"),
        (
            "unless a device before it will do",
            wanting(asking(f"{CARD}.linked"), ON_A | {"devices": [*ON_A["devices"], card(1)]}),
            "b",
        ),
        (
            "all devices under a broken constraint",
            wanting(asking(allocationMode="All", constraints=ALIKE), MIXED, SAME),
            "ab",
        ),
        (
            "all devices of an incomplete pool",
            wanting(asking(allocationMode="All"), published("a", card(), slices=2), ON_B),
            "ab",
        ),
        ("distinctAttribute", wanting(asking(count=2, constraints=APART), MIXED, SAME), "b"),
        ("v1beta1", wanting(OLD_REQUEST, OLD_FORM), "b"),
        ("1.34 uses an incomplete pool", wanting(asking(), published("a", card(), slices=2), ON_B), ""),
        ("1.34 stops at one that repeats a name", wanting(asking(), published("a", card(), card()), ON_B), "ab"),
        ("1.35 skips an incomplete pool", wanting(asking(), published("a", card(), slices=2), ON_B), "a", 35),
        ("and one that repeats a name", wanting(asking(), published("a", card(), card()), ON_B), "a", 35),
        (
            "counters in a slice of their own",
            wanting(
                asking(count=2), published("a", *PARTS, slices=2), published("a", slices=2, sharedCounters=COUNTERS)
            ),
            "b",
            35,
        ),
        ("the effect None", wanting(asking(), published("a", card(taints=[{"key": "k", "effect": "None"}]))), "b", 35),
    ],
    "NodeResourcesFit": [
        ("1.34 takes an allocatable of 0 as listed", SERVED, "a"),
        ("later it leaves the resource to the class", SERVED, "", 36),
        ("a resize holds each container's largest size", [resizing(), pod(containers=[box(cpu="500m")])], "a", 36),
        ("1.37 holds the largest total", [resizing(), pod(containers=[box(cpu="500m")])], "", 37),
        ("a resize of the whole pod", [pod("old", "a", status=GROWN, **WHOLE_POD), pod(**WHOLE_POD)], "a", 36),
    ],
    "NodeDeclaredFeatures": [
        ("a rule that restarts all containers", [DECLARING, RESTARTS], "b", 36),
        ("the host's network in a user namespace", [DECLARING, pod(hostNetwork=True, hostUsers=False)], "b", 36),
        (
            "bind mount options",
            [DECLARING, pod(containers=[box() | {"volumeMounts": [{"bindMountOptions": ["noexec"]}]}])],
            "ab",
            37,
        ),
        ("off by default in 1.35", [RESTARTS], "", 35),
        ("unless a node shows that it is on", [DECLARING, RESTARTS], "b", 35),
    ],
    "NodeVolumeLimits": [
        (
            "a driver that must be installed",
            [*DISK, thing("CSIDriver", "disk", spec={"preventPodSchedulingIfMissing": True})],
            "b",
            37,
        ),
        ("one that need not", [*DISK, thing("CSIDriver", "disk", spec={})], "", 37),
    ],
}


@pytest.mark.parametrize(("plugin", "objects", "nodes", "minor"), rules(CASES))
def test_rule(plugin, objects, nodes, minor):
    assert rejected(plugin, objects, minor) == nodes
    snapshot = cluster(*objects, minor=minor)
    groups = Filters(snapshot.pods["shop"]["new"], snapshot).everywhere
    failing = sum(group.nodes for group in groups if any(r.plugin == plugin for r in group.rejections))
    assert "".join(snapshot.index.names(failing)) == nodes


def test_versions_sort_as_semver_orders_them():
    ordered = "1.0.0-2 1.0.0-10 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0-a-b 1.0.0-b 1.0.0 1.0.10 1.2.0 10.0.0"
    for low, high in itertools.pairwise(ordered.split()):
        assert cel.selector(f'semver("{low}").isLessThan(semver("{high}"))')("d", False, {}) is True
    assert cel.selector('semver("1.0.0+x") == semver("v1.0", true)')("d", False, {}) is True


@pytest.mark.parametrize(
    ("expression", "parts"),
    [
        ('a["x && y"].?b && (c || d)', ['a["x && y"].?b', "(c || d)"]),
        ("a && b || c", ["a && b || c"]),
        ("a && b ? c : d", ["a && b ? c : d"]),
        ("f(a && b) && c[?0]", ["f(a && b)", "c[?0]"]),
    ],
)
def test_clauses(expression, parts):
    assert cel.clauses(expression) == parts


def test_the_cel_runtime_is_not_loaded_with_the_bot():
    code = "import sys, bot.app.engine; sys.exit('cel_expr_python' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_search_that_gives_up_rejects_nothing_and_says_so():
    takes = [[{"counterSet": "card", "counters": {"memory": {"value": str(100 + n)}}}] for n in range(40)]
    shared = [{"name": "card", "counters": {"memory": {"value": "2100"}}}]
    hard = published("a", *(card(n, consumesCounters=one) for n, one in enumerate(takes)), sharedCounters=shared)
    snapshot = cluster(*wanting(asking(count=20), hard))
    filters = Filters(snapshot.pods["shop"]["new"], snapshot)
    assert filters.verdicts()["a"] == []
    assert filters.devices.doubt(snapshot.index.everything) == Undecided("search")


def is_sound(problem, picks):
    users, stocks, values = {}, list(problem.stocks), {}
    for option, devices in picks:
        for at in devices:
            unit, earlier = problem.units[at], users.setdefault(at, [])
            if earlier and not unit.shared and (not option.admin or option.claim in earlier):
                return False
            for stock, amount in dict(option.offers)[at] + (() if earlier and unit.shared else unit.counters):
                stocks[stock] -= amount
            earlier.append(option.claim)
            for constraint in option.constraints:
                values.setdefault(constraint, []).append(unit.values[constraint])
    kept = (None not in own and len(set(own)) == (len(own) if problem.distinct[n] else 1) for n, own in values.items())
    return min(stocks) >= 0 and all(kept)


def test_the_search_agrees_with_trying_everything():
    rng, solved = Random(1), 0
    for _ in range(600):
        units = tuple(
            search.Unit(
                rng.random() < 0.2, ((0, rng.randint(1, 2)),) * (rng.random() < 0.4), (rng.choice([0, 0, 1, 2, None]),)
            )
            for _ in range(5)
        )

        def option(claim, units=units):
            offered = sorted(rng.sample(range(5), rng.randint(2, 5)))
            offers = tuple((at, ((1, 2),) * units[at].shared) for at in offered)
            return search.Option(claim, rng.randint(1, 2), rng.random() < 0.1, (0,) * (rng.random() < 0.4), offers)

        requests = tuple(tuple(option(claim) for _ in range(rng.randint(1, 2))) for claim in (0, 0, 1))
        problem = search.Problem(requests, units, (3, 4), (rng.random() < 0.3,))
        ways = [[(o, c) for o in own for c in itertools.combinations(dict(o.offers), o.count)] for own in requests]
        picks, _ = search.solve(problem)
        assert bool(picks) == any(is_sound(problem, each) for each in itertools.product(*ways))
        if picks:
            solved += 1
            assert is_sound(problem, [(own[number], ats) for own, (number, ats) in zip(requests, picks, strict=True)])
    assert 100 < solved < 550
