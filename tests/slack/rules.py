"""What Slack refuses in a message. Kept apart from the bot's own limits, so that it can catch them out."""

import json
import re


def message_faults(text: str, blocks: list[dict]) -> list[str]:
    faults = []

    def check(holds: object, fault: str) -> None:
        if not holds:
            faults.append(fault)

    def check_text(element: dict, limit: int, kinds: tuple[str, ...] = ("mrkdwn", "plain_text")) -> None:
        check(element["type"] in kinds, f"text of type {element['type']}")
        check(0 < len(element["text"]) <= limit, f"text of {len(element['text'])} characters, over {limit} or empty")
        check(element["type"] != "mrkdwn" or element.get("verbatim"), "mrkdwn that is not verbatim")
        check(not re.search(r"&(?!amp;|lt;|gt;)", element["text"]), "a bare & or a cut entity")
        check(not re.search(r"<[^>]*(<|$)", element["text"]), "a bare < or a cut link")
        check(element["type"] != "mrkdwn" or element["text"].count("```") % 2 == 0, "an open code block")

    check(text, "no notification text")
    check(len(blocks) <= 50, "more than 50 blocks")
    check(len(json.dumps(blocks)) <= 13_000, "msg_blocks_too_long")
    for block in blocks:
        if block["type"] == "section":
            check_text(block["text"], 3000)
        elif block["type"] == "context":
            check(0 < len(block["elements"]) <= 10, "context elements")
            for element in block["elements"]:
                check_text(element, 3000)
        elif block["type"] == "actions":
            ids = [element["action_id"] for element in block["elements"]]
            check(0 < len(ids) <= 25 and len(set(ids)) == len(ids), "action elements")
            for element in block["elements"]:
                if element["type"] == "button":
                    check_text(element["text"], 75, ("plain_text",))
                    check(0 < len(element["value"]) <= 2000, "button value")
                else:
                    check(0 < len(element["options"]) <= 100, "menu options")
                    for option in element["options"]:
                        check_text(option["text"], 75, ("plain_text",))
                        check(len(option["value"]) <= 150, "option value")
        else:
            faults.append(f"block of type {block['type']}")
    return faults
