"""`check`: would these releases schedule?"""

import os
from pathlib import Path

import click
from msgspec import Struct
from msgspec.structs import replace

from bot.answers import investigation
from bot.app.engine import Engine
from bot.cli import output
from bot.cli.options import Flags
from bot.config.schema import Config
from bot.errors import InputError
from bot.model.release import Location
from bot.model.report import Report
from bot.model.snapshot import Snapshot
from bot.report.wording import one_line
from bot.sources.checkout import Checkout


class Problem(Struct, frozen=True):
    level: str  # error or warning
    code: str
    file: str
    line: int | None
    message: str


class Result(Struct, frozen=True):
    cluster: str
    release: str
    ok: bool
    evidence: str  # cluster or repo
    problems: list[Problem]
    report: Report | None


def _releases(checkout: Checkout, root: Path, paths: tuple[str, ...], since: str | None) -> list[tuple[str, str]]:
    if not paths and since is None:
        return [(cluster, name) for cluster, names in checkout.releases().items() for name in names]
    files = checkout.changed_since(since) if since else []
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
    return sorted({release for file in files for release in checkout.locate(file)})


def _problems(report: Report) -> list[Problem]:
    own = Location(report.values_file.file if report.values_file else "", None)
    step = f" {report.next_step.summary}" if report.next_step else ""
    if not report.causes:
        return [Problem("warning", "note", own.file, None, report.headline.why + step)] if step else []
    found: list[Problem] = []
    for cause in report.causes:
        source = cause.source or own
        found.append(Problem("error", cause.code, source.file, source.line, cause.summary + ("" if found else step)))
    return found


def _meant_by(flags: Flags, clusters: list[str]) -> list[str]:
    """A snapshot or a context is one cluster: among several, the one whose name it holds."""
    one = Path(flags.snapshot).name if flags.snapshot else flags.context
    if len(clusters) < 2 or not one:
        return clusters
    named = [cluster for cluster in clusters if cluster in one]
    if len(named) != 1:
        raise InputError(f"{one} is one cluster, but these releases are on {', '.join(clusters)}")
    return named


async def check(paths: tuple[str, ...], since: str | None, flags: Flags) -> int:
    config = flags.load()
    if config.repo is None or config.repo.url:  # the files to check are the ones here
        flags = replace(flags, repo=".")
        config = flags.load()
    assert config.repo is not None and config.repo.path is not None
    results = []
    async with Engine(config, working_tree=True) as engine:
        checkout = await engine.checkout()
        assert checkout is not None
        releases = _releases(checkout, Path(config.repo.path), paths, since)
        clusters = list(dict.fromkeys(cluster for cluster, _ in releases))
        engine.read_from(flags.applied(config, _meant_by(flags, clusters)).clusters)
        for cluster in clusters:
            with output.progress(f"Checking {cluster}"):
                # A cluster is read only where the flags or the config say how.
                given = cluster in engine.config.clusters
                read = await engine.read(cluster) if given else (None, "no cluster was given")
                results += [
                    _result(engine.config, checkout, cluster, name, read)
                    for other, name in releases
                    if other == cluster
                ]
    _print(results, flags.format)
    return int(not all(result.ok for result in results))


def _result(
    config: Config, checkout: Checkout, cluster: str, name: str, read: tuple[Snapshot | None, str | None]
) -> Result:
    evidence = "cluster" if read[0] else "repo"
    try:
        report = investigation.check(config, checkout, cluster, name, *read)
    except InputError as error:
        problem = Problem("error", "unreadable", error.file or "", error.line, one_line(error.cause))
        return Result(cluster, name, False, evidence, [problem], None)
    return Result(cluster, name, not report.causes, evidence, _problems(report), report)


def _annotation(problem: Problem) -> str:
    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%\r\n{also}" else c for c in text)

    place = f"file={escaped(problem.file, ':,')}" + (f",line={problem.line}" if problem.line else "")
    return f"::{problem.level} {place},title={problem.code}::{escaped(problem.message)}"


def _print(results: list[Result], format: str) -> None:
    if format == "json":
        output.print_json({"ok": all(result.ok for result in results), "releases": results})
        return
    for result in results:
        for problem in result.problems:
            place = one_line(problem.file) + (f":{problem.line}" if problem.line else "")
            plain = f"{place}: {problem.level}: {problem.code}: {problem.message}"
            click.echo(_annotation(problem) if format == "github" else plain)
        if result.report:
            click.echo(result.report.headline.what)
    click.echo(f"{len(results)} checked, {sum(not result.ok for result in results)} with a fault")
