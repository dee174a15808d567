"""`check`: would these releases schedule? Given a change, only what it makes worse is a fault."""

import os
import re
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from bot.answers import subject
from bot.app.engine import Engine
from bot.cli import output
from bot.cli.options import Flags
from bot.cli.releases import NONE_FOUND
from bot.config.repo import FOR_ALL_REPOS, RepoConfig
from bot.config.schema import Config
from bot.errors import InputError
from bot.model.release import Location
from bot.model.report import Report
from bot.model.snapshot import Snapshot
from bot.report.wording import one_line
from bot.sources.change import Change
from bot.sources.checkout import Checkout
from bot.sources.git.clone import is_here

Read = tuple[Snapshot | None, str | None]  # a cluster, or why it was not read
_NOT_THE_REPOS_FAULT = re.compile("helm is not installed|names its chart")  # the values alone are checked then


class Problem(Struct, frozen=True):
    level: str  # error or warning
    code: str
    file: str
    line: int | None
    message: str
    workload: str | None = None


class Result(Struct, frozen=True):
    cluster: str
    release: str
    ok: bool
    evidence: str  # cluster or repo
    problems: list[Problem]
    report: Report | None
    already: int = 0  # problems that it had before the change, which are left out


def _files(root: Path, paths: tuple[str, ...]) -> list[str]:
    files = []
    for typed in paths:
        path = next(
            (p.resolve() for p in (Path(typed), root / typed) if p.exists() and p.resolve().is_relative_to(root)), None
        )
        if path is None:
            raise InputError(f"no such file in the repo {root}", typed)
        found = [
            Path(folder, name)
            for folder, _, names in os.walk(path)
            if ".git" not in Path(folder).parts
            for name in names
        ]
        files += [file.relative_to(root).as_posix() for file in found or [path]]
    return files


def _problems(report: Report) -> list[Problem]:
    own = Location(report.values_file.file if report.values_file else "", None)
    step = f" {report.next_step.summary}" if report.next_step else ""
    if not report.causes:
        return [Problem("warning", "note", own.file, None, report.headline.why + step)] if step else []
    found: list[Problem] = []
    for cause in report.causes:
        source = cause.source or own
        message = cause.summary + ("" if found else step)
        found.append(Problem("error", cause.code, source.file, source.line, message, cause.workload))
    return found


def _here(flags: Flags) -> Config:
    """The files to check are the ones on disk, so the current folder stands in for a repo that is an address."""
    config = flags.load()
    here = None if flags.repo else next((repo for repo in config.repos if is_here(repo)), None)
    if here and not (config.repo and is_here(config.repo)):
        everything = config.every_repo
        own = replace(here, **{key: getattr(everything[0], key) for key in FOR_ALL_REPOS})
        config = replace(config, repo=own, repos=tuple(repo for repo in everything if repo is not here))
    repo = config.repo or RepoConfig()
    return replace(config, repo=replace(repo, path=str(Path(repo.path or ".").resolve()), url=None))


async def check(paths: tuple[str, ...], since: str | None, flags: Flags) -> int:
    config = _here(flags)
    assert config.repo is not None and config.repo.path is not None
    results = []
    async with Engine(config, working_tree=True) as engine:
        checkout = await engine.checkout()
        assert checkout is not None
        since = since or os.environ.get("PRE_COMMIT_FROM_REF")
        change = Change(checkout, _files(Path(config.repo.path), paths) if paths else None, since)
        releases = change.releases()
        clusters = list(dict.fromkeys(cluster for cluster, _ in releases))
        engine.read_from(flags.applied(config, flags.meant(clusters)).clusters)
        for cluster in clusters:
            with output.progress(f"Checking {cluster}"):
                # A cluster is read only where the flags or the config say how.
                given = cluster in engine.config.clusters
                read = await engine.read(cluster) if given else (None, "no cluster was given")
                results += [
                    _compared(engine.config, change, cluster, name, read) for own, name in releases if own == cluster
                ]
        level = "error" if change.loses_releases() else "warning"
        problems = [
            Problem(level, "not-followed", left.file, None, one_line(left.reason)) for left in change.unfollowed()
        ]
        if not checkout.releases():
            problems.append(Problem("error", "no-release", ".", None, NONE_FOUND))
    ok = all(result.ok for result in results) and all(problem.level != "error" for problem in problems)
    _print(ok, results, problems, flags.format)
    return int(not ok)


def _compared(config: Config, change: Change, cluster: str, name: str, read: Read) -> Result:
    after = _result(config, change.checkout, cluster, name, read)
    if not after.problems or not change.base or name not in change.base.releases().get(cluster, ()):
        return after
    before = _result(config, change.base, cluster, name, read)
    replicas = {workload.name: workload.desired for workload in before.report.workloads} if before.report else {}
    grown = (
        {w.name for w in after.report.workloads if (w.desired or 0) > (replicas.get(w.name) or 0)}
        if after.report
        else set()
    )
    known = {(problem.code, problem.workload) for problem in before.problems}
    new = [p for p in after.problems if (p.code, p.workload) not in known or p.workload in grown]
    if before.report and not any(problem.code == "not-rendered" for problem in before.problems):
        new = [replace(p, level="error") if p.code == "not-rendered" else p for p in new]
    ok = all(problem.level != "error" for problem in new)
    return replace(after, ok=ok, problems=new, already=len(after.problems) - len(new))


def _result(config: Config, checkout: Checkout, cluster: str, name: str, read: Read) -> Result:
    evidence = "cluster" if read[0] else "repo"
    try:
        report = subject.check(config, checkout, cluster, name, *read)
        release = checkout.release(cluster, name, kube_version=(read[0] and read[0].version) or None)
    except InputError as error:
        problem = Problem("error", "unreadable", error.file or "", error.line, one_line(error.cause))
        return Result(cluster, name, False, evidence, [problem], None)
    problems = _problems(report)
    if release.not_rendered and not _NOT_THE_REPOS_FAULT.search(release.not_rendered):
        level = "error" if " failed: " in release.not_rendered and not release.layers else "warning"
        problems.append(Problem(level, "not-rendered", release.file, None, one_line(release.not_rendered)))
    return Result(cluster, name, all(problem.level != "error" for problem in problems), evidence, problems, report)


def _annotation(problem: Problem) -> str:
    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in text)

    place = f"file={escaped(problem.file, ':,')}" + (f",line={problem.line}" if problem.line else "")
    return f"::{problem.level} {place},title={problem.code}::{escaped(problem.message)}"


def _print(ok: bool, results: list[Result], problems: list[Problem], format: str) -> None:
    if format == "json":
        output.print_json({"ok": ok, "releases": results, "problems": problems})
        return
    for problem in problems:
        click.echo(_line(problem, format))
    for result in results:
        for problem in result.problems:
            click.echo(_line(problem, format))
        if result.already and result.ok:
            click.echo(one_line(f"{result.release} on {result.cluster} is no worse than before the change."))
        elif result.report:
            click.echo(result.report.headline.what)
    click.echo(f"{len(results)} checked, {sum(not result.ok for result in results)} with a fault")


def _line(problem: Problem, format: str) -> str:
    place = one_line(problem.file) + (f":{problem.line}" if problem.line else "")
    return (
        _annotation(problem) if format == "github" else f"{place}: {problem.level}: {problem.code}: {problem.message}"
    )
