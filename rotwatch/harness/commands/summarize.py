"""`rotwatch summarize`: a test or build log in ten lines."""

import argparse

from rotwatch.harness.commands.streams import read_text, write_line
from rotwatch.harness.logs.summary import summarize_log


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="rotwatch summarize",
        description="Print a log's first failing test, its error and its location,"
        " in at most ten lines.",
    )
    parser.add_argument("log", nargs="?", default="-", help="a file; standard input by default")
    if summary := summarize_log(read_text(parser, parser.parse_args(argv).log)):
        write_line(summary)
    return 0
