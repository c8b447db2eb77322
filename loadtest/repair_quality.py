"""List detection and repair on real replies, judged by a CommonMark parser that shares no code with the scanner.

python -m loadtest.repair_quality REPLIES.jsonl [--show]
"""

import argparse
import re
from pathlib import Path

from markdown_it import MarkdownIt

import sayable
from loadtest.paced_engine import read_replies

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PROSE = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak", "text_special"}
# What a parser lets through, but a listener would still hear.
DEBRIS = re.compile(r"\*\*|`|https?://|\]\(|\|.*\||\\[a-z]+\{|(?:^|\s)#+ |•|[\U0001f300-\U0001faff]", re.MULTILINE)


def has_list(text: str) -> bool:
    """Two or more items in one list, its sub-items included."""
    depth = items = 0
    for token in PARSER.parse(text):
        if token.type.endswith(("_list_open", "_list_close")):
            depth += token.nesting
            items = items if depth else 0
        items += token.type == "list_item_open"
        if items >= 2:
            return True
    return False


def markup(text: str) -> set[str]:
    # Indentation has no sound, so an indented paragraph is not taken for code.
    tokens = PARSER.parse(re.sub(r"(?m)^[ \t]+", "", text))
    kinds = {each.type for token in tokens for each in [token, *(token.children or [])]}
    return (kinds - PROSE) | set(DEBRIS.findall(text))


def main(rows: list[str], show: bool) -> None:
    ours = {number for number, row in enumerate(rows) if sayable.score(row).has_list}
    theirs = {number for number, row in enumerate(rows) if has_list(row)}
    left = {number: kinds for number, row in enumerate(rows) if (kinds := markup(sayable.speak(row)))}
    before = sum(bool(markup(row)) for row in rows)
    print(f"{len(rows)} replies; markdown-it-py finds a list in {len(theirs)}")
    print(f"Recall {len(ours & theirs) / len(theirs):.2%}, precision {len(ours & theirs) / len(ours):.2%}")
    print(f"Markup in {before / len(rows):.1%} before repair, and in {len(left) / len(rows):.2%} after")
    if show:
        print("Rows with a list that Sayable misses:", sorted(theirs - ours))
        print("Rows with a list that only Sayable finds:", sorted(ours - theirs))
        print("Rows with markup left:", left)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("replies", type=Path, help="JSON Lines with a `text` field")
    parser.add_argument("--show", action="store_true", help="name the rows, counted from 0, where they disagree")
    args = parser.parse_args()
    main(read_replies(args.replies), args.show)
