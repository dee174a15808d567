"""What `ask` prints for a message: a report, or the answer to another intent that needs no thread."""

from msgspec.structs import replace

from bot.answers import terms
from bot.app.engine import Engine
from bot.cli import ahead, output
from bot.cli.options import Flags
from bot.config.schema import Config
from bot.model.question import Catalogue, Inquiry, Intent, Question
from bot.model.report import Detail
from bot.questions import context, details
from bot.questions.ahead import looked_ahead, subject_of
from bot.questions.comparison import compared
from bot.questions.parse import parse
from bot.questions.subjects import is_about_the_fleet, named_in, several
from bot.questions.understand import understand
from bot.report.markdown import markdown

_IN_A_REPORT = ("diagnose", "again", "changes", "impact", "fix", "show")


def names_in(text: str, catalogue: Catalogue) -> Question:
    heard = understand(text, catalogue, follow_up=False)
    is_a_complaint = heard.question.question and heard.intent not in ("capacity", "what_if")
    return heard.question if is_a_complaint else named_in(text, heard.intent, catalogue, None)


async def reply(
    engine: Engine, config: Config, text: str, catalogue: Catalogue, cluster: str | None, flags: Flags, live: bool
) -> None:
    """`cluster` stands in when the text names none. With `live`, a release is looked for on the cluster alone."""
    heard, question = understand(text, catalogue, follow_up=False), parse(text, catalogue, cluster)
    is_ahead = heard.acts and heard.intent in ("capacity", "what_if")
    intent: Intent = heard.intent if is_ahead or (heard.acts and not question.question) else "diagnose"
    if heard.acts and (is_ahead or not question.question) and intent != "none":
        question = named_in(text, intent, catalogue, None, cluster)
        if intent == "capacity" or context.has_release(question) or context.has_cluster(question):
            question = replace(question, question="pending" if context.has_release(question) else "cluster")
    is_text = flags.format != "json"  # JSON is always one report, where a report is the answer
    if (
        is_text
        and intent == "diagnose"
        and not flags.names_a_cluster
        and is_about_the_fleet(text, heard.question, bool(cluster))
    ):
        await ahead.show_fleet(engine, heard.question.cluster_candidates or list(catalogue.releases), flags.format)
        return
    asked = several(text, catalogue, question) if is_text and intent == "diagnose" else [question]
    asked = [replace(context.on_its_only_cluster(one, catalogue), cluster_only=live) for one in asked]
    engine.read_from(flags.applied(config, filter(None, [one.cluster for one in asked])).clusters)
    if intent == "capacity":
        wish = looked_ahead(text, asked[0])
        await ahead.answer(engine, subject_of(wish, text, question, asked[0]), wish, flags.format)
    elif (is_text or intent not in _IN_A_REPORT) and (
        detail := await _detail(engine, intent, text, catalogue, asked[0])
    ):
        (ahead.print_detail if is_text else output.print_json)(detail)
    else:
        for one in asked:
            with output.progress(f"Reading {one.cluster or 'the repo'}"):
                report = await engine.answer(one)
            if is_text:
                output.print_markdown("\n" * (one is not asked[0]) + markdown(report, config.report.templates))
            else:
                output.print_json(report)


async def _detail(engine: Engine, intent: Intent, text: str, catalogue: Catalogue, question: Question) -> Detail | None:
    if intent == "explain" and terms.asked_about(text):
        return terms.explained(engine.words, terms.asked_about(text), None)
    if intent == "compare" and (sides := compared(text, catalogue, None)) and len(sides.clusters) == 1:
        return await engine.inquire(sides.question, Inquiry("compare", sides.clusters[0], release=sides.release))
    inquiry = details.inquiry(intent, text, question)
    return await engine.inquire(question, inquiry) if inquiry else None
