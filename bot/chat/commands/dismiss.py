"""The Dismiss button: the failure of a job that is started by hand stops counting."""

from actions.base.refusal import Refusal
from actions.jobs import control
from bot.app import App
from bot.chat.registry import Command
from bot.chat.replies import Ask, Reply
from bot.chat.rights import permitted
from bot.notify.wording import wording
from bot.texts import jobs
from bot.texts.message import line, message
from store.outbox import Notice


class Dismissed(Notice, kind="dismissed"):
    job: str


@Command("dismiss", most_words=2, can_be_typed=False)
async def _dismiss(app: App, ask: Ask) -> Reply:
    _, failed_run, key = ask.words
    status = next((status for status in await app.jobs() if status.job.key == key), None)
    if status is None:
        raise Refusal("That failure no longer counts", "Look at /status.")
    permitted(app, ask, status.job.action, controls_it=False)
    await control.dismiss(app.store, status, int(failed_run))
    return Reply(Dismissed(status.name))


wording(Dismissed)(
    lambda d, n: message(line("Dismissed: ", jobs.name(n.job), " no longer counts."))
)
