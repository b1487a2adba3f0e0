"""A run's cautions. Their kinds and files may always be sent, and a quote only if it is shared."""

from dataclasses import replace

from store.report import Caution
from store.runs import Run


def shared(run: Run) -> list[Caution]:
    """The run's cautions, without the quotes that a chat may not see."""
    is_closed = run.share_output == "none"
    return [
        replace(each, quote=None) if is_closed or each.quote_withheld else each
        for each in run.report.cautions or []
    ]


def in_full(caution: Caution) -> str:
    """For a record: its step, words, files and quote."""
    files = f" ({_listed(caution.files)})" if caution.files else ""
    return ": ".join(filter(None, [caution.step, caution.text + files, caution.quote]))


def _listed(files: list[str]) -> str:
    *named, last = files
    is_a_count = named and last.startswith("and ") and last.endswith(" more")
    return f"{', '.join(named)} {last}" if is_a_count else ", ".join(files)
