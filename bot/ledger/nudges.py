"""The text of nudges and public stall reports. It holds only our own words, an id and a time."""

from datetime import datetime

from actions.ledger.changes import StallReport
from actions.ledger.context import Language
from actions.ledger.supervision import ESCALATION, Observation, nudge_in
from bot.ledger.settings import WorkSettings
from bot.settings.model import Settings
from bot.texts.times import rfc3339
from store.ledger import Dispatch, Entry

_FINDINGS: dict[Observation, dict[Language, tuple[str, str]]] = {
    "promised": {
        "en": ("a promise is not yet due", "carry on"),
        "zh": ("承诺尚未到期", "继续"),
    },
    "progress": {
        "en": ("new evidence", "carry on"),
        "zh": ("有新证据", "继续"),
    },
    "version": {
        "en": ("only a version number or whitespace changed, which counts here", "carry on"),
        "zh": ("仅版本号或空白有变化，本任务计为进展", "继续"),
    },
    "cosmetic": {
        "en": ("only a version number or whitespace changed", "make a change of substance"),
        "zh": ("仅版本号或空白有变化", "请做出实质改动"),
    },
    "uncounted": {
        "en": ("what changed does not count as progress here", "deliver what was asked for"),
        "zh": ("现有变化不计为进展", "请交付约定的成果"),
    },
    "blocked": {
        "en": ("blockers are noted, and there is no progress", "clear them or work round them"),
        "zh": ("已记录阻塞，但没有进展", "请排除或绕过阻塞"),
    },
    "talk": {
        "en": ("words without evidence", "deliver, or give a concrete blocker and a next check"),
        "zh": ("只有说法，没有证据", "请交付，或给出具体阻塞和下次检查时间"),
    },
    "late": {
        "en": (
            "the promise is due and not delivered",
            "bring the result with evidence, or blockers",
        ),
        "zh": ("承诺已到期但未交付", "请给出带证据的结果，或列出阻塞"),
    },
    "unseen": {
        "en": (
            "no new evidence, and a watch cannot be read",
            "hand in evidence, or name a blocker",
        ),
        "zh": ("没有新证据，且有监测项无法读取", "请提交证据，或说明阻塞"),
    },
    "nothing": {
        "en": ("no new evidence", "deliver the next step, or name a blocker"),
        "zh": ("没有新证据", "请交付下一步成果，或说明阻塞"),
    },
}
_DEMAND: dict[Language, str] = {
    "en": "the next reply must bring evidence, or a list under BLOCKERS:",
    "zh": "下一条回复必须给出证据，或在“阻塞：”后列出清单",
}
_CAUSES = {
    "checkpoint": "Its checkpoint passed with no checked evidence of progress.",
    "gone": "Its session or process can no longer be found.",
    "reported": "It was reported as stalled.",
}


def nudge(entry_id: str, at: float, code: str, finding: Observation, settings: Settings) -> str:
    work = settings.of(WorkSettings).work
    found, step = _FINDINGS[finding][work.language]
    step = _DEMAND[work.language] if code == ESCALATION else step
    time = datetime.fromtimestamp(at, settings.zone)
    return f"[{work.tag}] {time:%H:%M} | {code} | {entry_id}: {found} | {step}"


def word_dispatch(settings: Settings, dispatch: Dispatch, entry: Entry) -> str:
    if due := nudge_in(dispatch):
        return nudge(entry.id, dispatch.at, due.code, due.finding, settings)
    return (
        f"Work `{entry.id}` ({entry.role}) stalled at {rfc3339(int(dispatch.at))}.\n"
        f"{_CAUSES[StallReport.read(dispatch).cause]}\n"
        "It does not count as active until it shows new evidence, is restarted or is taken over."
    )
