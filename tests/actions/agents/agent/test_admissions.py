"""What a worker says that it could not do. The answers are model-written and model-labelled."""

import time

import pytest

from actions.agents.agent.admissions import admissions

LABELLED = [
    ("Done.\n- **Could not do:** the migration\nI did not like it.", ["the migration"]),
    ("Added it.\n\n**Could not do**: the browser tests", ["the browser tests"]),
    ("Added it.\r\nCould not do: the browser tests\r\n", ["the browser tests"]),
    ("Added the flag. Could not do: the man page.", ["the man page."]),
    ("3. Could not do — the Windows build", ["the Windows build"]),
    ("⚠️ Couldn’t do: `make e2e` (no Docker)", ["`make e2e` (no Docker)"]),
    ("> Could not do: the upload", ["the upload"]),
    (
        "Could not do: none of the integration tests could be run",
        ["none of the integration tests could be run"],
    ),
    ("Could not do: nothing could be verified offline", ["nothing could be verified offline"]),
    ("Could not do: nothing, except the changelog", ["nothing, except the changelog"]),
    ("Could not do: no network, so no `npm ci`", ["no network, so no `npm ci`"]),
    ("Could not do: all of part 2", ["all of part 2"]),
    ("Could not do: the icons\nCould not do: the fonts", ["the icons", "the fonts"]),
    (
        "## Summary\nAdded retries.\n\n## Could not do\n\n- The load test\n- The dashboard, which\n"
        "  needs a login\n\n## Next steps\n- Deploy it",
        ["The load test", "The dashboard, which needs a login"],
    ),
    (
        "### Could not do\nThe staging database refused\nthe connection.\n\nLet me know!",
        ["The staging database refused the connection."],
    ),
    (
        "**Changes**\n- Updated `src/api.ts:42`\n\n**Could not do**\n- Regenerate the client\n"
        "**Testing**\n- `npm test`",
        ["Regenerate the client"],
    ),
    ("Could not do:\n1. Sign the build\n2. Upload it", ["Sign the build", "Upload it"]),
    ("## What I couldn't do\n* Rotate the key", ["Rotate the key"]),
    ("Could not do:\n\n- The icons\n\n- The fonts\n\nBye.", ["The icons", "The fonts"]),
    ("**Blocked:** I need the API key", ["I need the API key"]),
    ("Not done: the French translation", ["the French translation"]),
    ("**Left undone:** pagination", ["pagination"]),
    ("```sh\nmake test\n```\nCould not do: the docs", ["the docs"]),
    ("```sh\nmake test\nCould not do: the docs", ["the docs"]),
]

IN_PASSING = [
    "I couldn't run the tests.",
    "I could not make `test_totals` pass without changing it.",
    "Added it, but was unable to test it.",
    "I wrote the migration but couldn’t apply it, since Postgres isn't running.",
    "I wasn't able to reach the package index.",
    "I haven't been able to reproduce the crash.",
    "I'm unable to write to `/etc/app` from the sandbox.",
    "Unfortunately, I can't finish this without the API key.",
    "Couldn't run `cargo test`: the linker is missing.",
    "Unable to verify the layout in a browser.",
    "The integration tests could not be run here.",
    "None of the browser tests could be run.",
    "Tests not run (pytest is not installed).",
    "I did not implement the export to PDF.",
    "I didn't get to the second endpoint.",
    "I skipped the failing test.",
    "I couldn't find the file that the task names.",
    "I couldn't run the suite, so I only checked the syntax.",
    "I couldn't find any way to make the test pass without the key.",
    "I couldn't install the dependencies, so I checked the syntax instead.",
    "Tests were not run because the sandbox blocks sockets.",
    "我无法运行测试。",
]

QUIET = [
    "",
    "Done.\nCould not do: nothing.",
    "Could not do: None.",
    "Could not do: N/A",
    "Could not do: (none)",
    "Could not do: _none_",
    "Could not do: —",
    "Could not do: -\nAll 12 tests pass.",
    "**Could not do:** Nothing — all acceptance criteria are met.",
    "Could not do: none. All 14 tests pass.",
    "Could not do: nothing outstanding",
    "Could not do: nothing within this part.",
    "Could not do: nothing that I know of",
    "Could not do: everything was completed.",
    "## Could not do\n\nNothing.\n\n## Notes\n- The cache is per process",
    "**Could not do**\n- None",
    "## Could not do\n\n## Testing\n- `pytest -q`",
    "I didn't touch the tests.",
    "I did not change the public API.",
    "I didn't commit, as instructed.",
    "I did not need to add a dependency.",
    "Now users cannot log in twice.",
    "Guests can read but cannot write.",
    "Added a guard, so that a job can't start twice.",
    "The old parser read the header but could not handle a BOM.",
    "Users could not log in. Fixed. There was nothing I could not do.",
    "Ran `pytest -q`: 3 passed, 1 skipped.",
    "Passed: 40\nSkipped: 2",
    "Skipped files are now logged.",
    "Tests not run (not requested).",
    "I couldn't find any other callers.",
    "I can't think of a case that this misses.",
    "I couldn't reproduce the crash after the fix.",
    "At first I couldn't import it, because of a stale cache.",
    "I couldn't use `tomllib` on 3.10, so I used `tomli`.",
    "I skipped the changelog, as you asked.",
    "If a signature cannot be verified, the request is refused.",
    "Previously the job could not be run twice.",
    'The message is now "Sorry, we couldn\'t save your file".',
    "Cannot read properties of undefined was caused by a missing default.",
    "It prints `Could not do: X` for each failure.",
    "The log was:\n```\nCould not do: connect\nI couldn't open the file\n```\nThat is fixed.",
    "- Before:\n  ~~~text\n  Unable to open the database\n  ~~~",
    "The report said:\n> I can't log in on Safari\n\nThe cookie lacked `SameSite`.",
    "Could not do: No remaining items.",
    "Allowed: 12\nBlocked: 3",
    "The fix is in. Couldn't be simpler.",
    "Fixed a bug where users opened the page and could not log in.",
    "We cannot use floats here, so amounts are now in cents.",
    "I skipped blank lines in the parser.",
    "修复了用户无法登录的问题。",
    "## Summary\n\nAdded `--dry-run` to `cli.py`.\n\n- ✅ 18 tests pass\n- ✅ `ruff` is clean",
]


@pytest.mark.parametrize(("answer", "expected"), LABELLED)
def test_what_stands_under_a_label_is_an_admission(answer, expected):
    assert admissions(answer) == expected


@pytest.mark.parametrize("sentence", IN_PASSING)
@pytest.mark.parametrize("around", ["Added it. {} Bye.", "**Notes**\n- {}\n\nCould not do: none"])
def test_an_admission_needs_no_label(sentence, around):
    assert admissions(around.format(sentence)) == [sentence]


@pytest.mark.parametrize("answer", QUIET)
def test_other_words_are_no_admission(answer):
    assert admissions(answer) == []


@pytest.mark.parametrize(
    "piece", ["a", " ", "\n", "*", "`", "“", "```\n", "I ran but ", "not run ", "Could not do:\n"]
)
def test_the_longest_answer_is_read_in_bounded_time(piece):
    filler = piece * (999 // len(piece)) + "\n"
    answer = filler * 16_000 + "\nCould not do: the rest"
    began = time.process_time()
    assert admissions(answer)[-1] == "the rest"
    assert time.process_time() - began < 10
