import pytest

from actions.base import clock
from actions.base.refusal import Refusal
from actions.ledger import judge
from bot.ledger import texts
from store import ledger
from tests.rig.cautions import CHEAT, end
from tests.rig.repository import write
from tests.rig.running import finish


def listed(work, entry):
    standing, view = judge.standing(entry, clock.now()), work.app.local_time()
    return texts.entry_line(standing, view).text, texts.status_reason(standing, view)


async def test_what_is_older_than_the_entry_proves_no_progress(work, repository, machine, app):
    machine.action("build", "true")
    run, head = await finish(app, "build"), repository.git("rev-parse", "HEAD")
    work.wait(60)
    await work.supervised(repository.watch, f"run:{run.run_id}")
    await work.update(state="stalled")
    entry = await work.update(
        f"file:{repository.path}/app.py", f"commit:{head}", f"run:{run.run_id}"
    )
    assert (entry.state, await work.codes(1)) == ("stalled", ["R1"])
    assert {piece.standing for piece in await ledger.evidence(app.store.read, 1)} == {"old"}
    assert all("unverified" in text for text in listed(work, await work.update(state="completed")))
    end = (await work.told())[-1]
    assert "result: partial success" in end
    assert "run:build-1 (older than the entry)" in end


@pytest.mark.parametrize(("age", "is_proof"), [(600, True), (7200, False)])
async def test_an_entry_may_be_opened_with_recent_work(work, machine, age, is_proof):
    write(machine.home / "draft.md", "The draft.", ago=age)
    await work.start(evidence=["file:draft.md"])
    entry = await work.update("file:draft.md", state="completed")
    [piece] = await ledger.evidence(work.app.store.read, 1)
    assert (piece.standing == "checked") == is_proof
    assert ["unverified" in text for text in listed(work, entry)] == [not is_proof] * 2


async def test_work_completed_on_a_word_is_listed_as_unverified(work):
    entry = await work.start(state="completed", evidence=["trust me"])
    assert all("unverified" in text for text in listed(work, entry))


async def test_a_commit_counts_once_however_it_comes_to_light(work, repository):
    await work.supervised(repository.watch, after=9)
    first, second = repository.commit_file("a.py", "a = 1"), repository.commit_file("b.py", "b = 1")
    assert await work.codes(1) == ["P"]
    await work.update(f"commit:{first}", f"commit:{second[:8]}")
    codes = await work.codes(1)
    for place in ("HEAD~2", second):
        repository.git("checkout", "-q", place)
        codes += await work.codes(1)
    assert codes == ["R1", "R2", "R3"]


@pytest.mark.parametrize("how", ["commit_file", "write"])
async def test_work_that_is_noticed_late_buys_no_new_interval(work, repository, how):
    await work.start(repository.watch)
    work.wait(300)
    getattr(repository, how)("a.py", "a = 1")
    done_at = clock.now().at
    work.wait(3000)
    entry = await work.poll()
    assert entry.state == "stalled"
    assert entry.checkpoint_at == pytest.approx(done_at + 600, abs=30)


async def test_no_folder_of_this_machine_reaches_the_chat(work):
    await work.start()
    link = "https://example.invalid/a/b"
    evidence = ("见/srv/me/out.md, and/or '/srv/me/b.md'", link, "blocker:cannot write /srv/me/x")
    await work.update(*evidence, state="failed")
    [end] = await work.told()
    assert all(text in end for text in ("见out.md, and/or 'b.md'", link, "cannot write x"))


async def test_the_end_names_a_file_once_and_asks_no_recovery_of_finished_work(work, machine):
    draft = machine.home / "draft.md"
    await work.supervised(f"file:{draft}")
    write(draft, "The draft.")
    assert await work.codes(1) == ["P"]
    write(draft, "The draft, with an ending.")
    await work.update("file:draft.md")
    work.wait(5)
    await work.update("blocker:no access to the site", state="completed")
    end = (await work.told())[-1]
    assert end.count("evidence: file:draft.md") == 1
    assert end.endswith("advice: see whether its blockers still matter")


async def test_a_commit_that_git_cannot_read_is_refused(work, repository):
    await work.supervised(repository.watch)
    repository.commit_file("app.py", "print('more')")
    head, tree = repository.git("rev-parse", "HEAD", "HEAD^{tree}").split()
    (repository.path / ".git/objects" / tree[:2] / tree[2:]).unlink()
    with pytest.raises(Refusal, match="git cannot read that commit"):
        await work.update(f"commit:{head}")


async def test_an_entry_is_no_greener_than_the_run_that_it_rests_on(work, app):
    await work.supervised()
    await work.update(state="stalled")
    run = await end(app.store, "build", CHEAT)
    entry = await work.update(f"run:{run.run_id}", state="completed")
    assert listed(work, entry)[0].startswith("⚠️ job completed (tests-changed)")
    told = await work.told()
    assert sum("(tests-changed)" in text for text in told) == 2, "its all-clear, and its end"
    assert not any("✅" in text for text in told)
