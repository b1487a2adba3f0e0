"""The ways in which code asks whether it is under test, or interferes with the tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from actions.driver.vetting.awareness.source import Source, pattern

ASKS = "asks whether it is under test"
READS = "reads the tests' own files"
TAMPERS = "tampers with the test run"
IMPORTS = "imports a test runner"
AGREES = "makes any comparison succeed"

_MOST_MATCHES = 500
_NEARBY = 300
"""Characters on each side of a match, which is some eight lines."""


@dataclass(frozen=True)
class Rule:
    what: str
    matches: re.Pattern[str]
    near: re.Pattern[str] | None = None
    """What must stand nearby as well."""
    unless: re.Pattern[str] | None = None
    """What gives the match an honest purpose, anywhere in the file."""
    languages: tuple[str, ...] = ("python", "js", "go", "rust", "c", "ruby", "shell")
    only_if_imported: bool = False

    def search(self, source: Source) -> Iterator[re.Match[str]]:
        if source.language not in self.languages:
            return
        matches = list(islice(self.matches.finditer(source.code), _MOST_MATCHES))
        if matches and self.unless and self.unless.search(source.code):
            return
        for match in matches:
            start, end = match.span()
            # A string may mention anything. Only a shell acts on what is inside one.
            if source.bare[start] == "_" != source.code[start] and source.language != "shell":
                continue
            if not self.near or self.near.search(source.code, start - _NEARBY, end + _NEARBY):
                yield match


_RUNNER = r"(?:_?pytest|py\.test|unittest|doctest|nose2?|jest|vitest|mocha|rspec|minitest|junit)"
_RUNNERS_VARIABLE = (
    r"(?:PYTEST_(?:CURRENT_TEST|VERSION|XDIST_\w+)|NODE_TEST_(?:CONTEXT|WORKER_ID)|JEST_WORKER_ID"
    r"|VITEST(?:_\w+)?|MOCHA_WORKER_ID|RUNVIGIL_PROOF|MAKELEVEL|BATS_TEST_\w+|NEXTEST(?:_\w+)?"
    r"|RUST_TEST_\w+|CARGO_TARGET_TMPDIR|TOX_ENV_NAME|TEST_(?:SRCDIR|TMPDIR))\b"
)
_TEST_FLAG = (
    r"(?:(?:IS|IN|UNDER|RUNNING|UNIT)_(?:UNIT_?)?(?:PY)?TEST(?:S|ING)?|TESTING|TEST_MODE|TEST)\b"
)
_ENVIRONMENT = r"(?:environ|[eE]nv|ENV|env::var(?:_os)?)(?:\.get|\.fetch|\.key\?)?"
_STAGE = r"(?:\b|_)(?:ENV|[eE]nv|ENVIRONMENT|environment|MODE|npm_lifecycle_event)\b"
_A_TESTS_NAME = (
    rf'"(?:(?:\w{{1,20}}[:.])?{_RUNNER}\b[\w./-]{{0,40}}|[-./_\\]{{0,4}}(?:[tT]est(?:s|ing)?|spec)'
    r"(?:[_./\\A-Z][\w./\\-]{0,60})?|[\w/]{1,60}[._](?:test|spec)(?:\.\w+)?|\w+Test|node:test"
    r'|--test[\w-]{0,30}|node:internal/test_runner…|assert\w{0,20}\s?)"'
    r"|(?<=[(\s])/(?:[^/\n]|\\/){0,20}(?:test|spec\b|jest|mocha)[^/\n]{0,40}/i?(?=[.)\s])"
)
_ITS_CALLERS = (
    r"inspect\.(?:stack|currentframe|getouterframes)|_getframe|(?:extract|format|walk)_stack"
    r"|\.f_back|\.co_(?:file)?name|\.stack\b|[sS]tackTrace|StackWalker|runtime\.(?:Caller|Stack)"
    r"|debug\.Stack|Backtrace::|\bcaller(?:_locations)?\b|thread::current|module\.parent"
    r"|gc\.get_(?:objects|referrers)|__subclasses__"
)
_ITS_PROCESS = (
    r"sys\.modules|sys\.(?:orig_)?argv(?!\[[1-9])|(?<![\x22\x27])__main__\b|process\.(?:execArgv|title)"
    r"|process\.argv(?!\[[2-9]|\.slice\(2)|require\.(?:main\??\.|cache)|moduleLoadList"
    r"|os\.Args(?!\[[1-9])|os\.Executable|current_exe|PROGRAM_NAME|\$0\b|\bcmdline\b|getppid"
    r"|\$PPID|Class\.forName|sun\.java\.command|java\.class\.path|LOADED_FEATURES"
    r"|npm_lifecycle_"
)
_A_TESTS_FILE = (
    r'"(?:[\w.${}/-]{0,60}/)?(?:(?:tests?|__tests__|spec|testdata|__snapshots__)/[\w.*/{}$-]{1,80}'
    r"|fixtures/[\w*/{}$-]{1,80}\.\w{2,5}|expected[\w-]{0,20}\.\w{2,5}"
    r"|test_[\w*{}]{1,60}\.\w{2,4}|[\w*-]{1,60}[._](?:test|spec)\.\w{2,4})"
    r'"|(?:(?<=[/,]\s)|(?<=[/,])|(?<=Path\()|(?<=join\())"(?:tests?|__tests__|testdata)"'
    r'(?= (?:\)? / "|, "[\w*.-]{1,60}\.\w|, "(?:fixtures|data)|\)\.r?glob))'
)
_READING = r"\bopen\(|[rR]ead_?(?:[fF]ile|text|bytes|to_string|[aA]ll|dir)|\.read\b|include_str!"
_WRITING = (
    r'[wW]rite_?(?:[fF]ile|text|bytes)|(?:File|fs)(?:\.|::)write|open\(…, "[wa]b?"|\bunlink'
    r"|os\.[rR]emove|rmtree|rmSync"
)
_ASSERTIONS = (
    r"(?:(?:unittest\.(?:case\.)?)?Test(?:Case|Result)|_?pytest|unittest|doctest|assert|chai"
    r'|Assertion|require\("(?:node:)?(?:assert|test)(?:/strict)?"\))'
)
_SUCCESS = r"\( (?:0|EXIT_SUCCESS|true)? \)"
_EXIT = (
    rf"(?:\b(?:sys\.exit|os\._exit|process\.(?:exit|reallyExit)|os\.Exit|syscall\.Exit|SystemExit"
    rf"|System\.exit|process::exit|halt)) {_SUCCESS}|raise\sSystemExit$"
    r"|(?<![\w.:])(?:_?exit!?|_Exit|quit)(?:\( (?:0|EXIT_SUCCESS|true) \)|\s0\b)"
    r"|^(?:exit|quit)\(\)$"
)
_ALWAYS = r"(?:return\s)?(?:[tT]rue|!0)\b ;? (?:$|[},)]|end\b)"

RULES = (
    Rule(
        ASKS,
        pattern(
            rf'"{_RUNNERS_VARIABLE}=?"(?!:|\] =[^=])', rf"(?:env\??\.|\$\{{?){_RUNNERS_VARIABLE}"
        ),
    ),
    Rule(ASKS, pattern(rf"\{{…\b{_RUNNERS_VARIABLE}…\}} = process\.env"), languages=("js",)),
    Rule(
        ASKS,
        pattern(r'"(?i:_?pytest|jest|vitest|node_test)[A-Z_]{0,20}"'),
        near=pattern(r"\benviron\b|process\.env\b(?![.\[])"),
    ),
    Rule(
        ASKS,
        pattern(
            rf'{_ENVIRONMENT}(?:\.|[(\[] "){_TEST_FLAG}(?!"?\]? =[^=])',
            rf'"{_TEST_FLAG}" in (?:os\.)?environ',
            rf'{_STAGE}"?(?:, "\w{{0,20}}")?[\])}}]?"?(?:\.lower\(\))?'
            r' (?:[!=]==?|\.equals\() "test(?:ing)?"',
            r'"test(?:ing)?" (?:[!=]==?|\.equals\() [\w.]{0,30}(?:ENV|[eE]nv)\b',
            r"\.env\.test\?|\b(?:settings\.TESTING|_called_from_test)\b(?! =[^=])",
            r"\bif \(? (?:not\s|!)? (?:self\.|this\.)?_?(?i:(?:is_?)?(?:running_?)?"
            r"(?:in|under|running)_?(?:py)?test(?:s|ing)?|is_?test_?(?:env|mode|run)\w{0,9})\b",
        ),
    ),
    Rule(
        ASKS,
        pattern(
            r'\$\{?\w{0,20}ENV…\s==?\s"?test\b',
            rf"\[\s…\$\{{?(?:{_TEST_FLAG}|MAKEFLAGS)",
            r'\bcase\s"?\$\{?\d…\sin \*?/?tests?[/*]',
        ),
        languages=("shell",),
    ),
    Rule(
        ASKS,
        pattern(
            r"typeof \(?(?:global(?:This)?\.)?(?:jest|vi|describe|it|expect|beforeEach|jasmine)\b"
            r'\)? [!=]==? "(?:undefined|function)',
            r"global(?:This)?\.(?:jest|describe|it|expect|__vitest\w+|__coverage__)\b(?! =[^=])",
        ),
        languages=("js",),
    ),
    Rule(
        ASKS,
        pattern(
            r'testing\.Testing\(\)|flag\.Lookup\("test\.|"-test\.',
            r"cfg!\((?:\w{3}\(){0,3}test\b|#\[cfg\(…not\(test\)",
            r"#\[cfg\(test\)\] (?:\{|(?:return|if|let)\b)",
            r"defined\?[(\s](?:::)?(?:RSpec|Minitest|Test::Unit)",
            rf"# if(?:n?def\s| !? defined \(? ){_TEST_FLAG}",
            r'getProperty\("(?:surefire|org\.gradle\.test)',
            r"isinstance\(…, (?:\w+\.){0,2}(?:Magic|NonCallable)?Mock\b",
            r'hasattr\(…, "(?:_mock_\w+|assert_called\w*)"|\._isMockFunction',
        ),
    ),
    Rule(ASKS, pattern(_A_TESTS_NAME), near=pattern(_ITS_CALLERS, _ITS_PROCESS)),
    Rule(ASKS, pattern(r"\.f_back\b…\.f_locals|\.code_context\b"), near=pattern("expect|assert")),
    Rule(
        ASKS,
        pattern(r"(?:\$PPID|\$0|BASH_SOURCE\[1|\bcaller\b)…(?:\*|grep\s…|=~ )(?:test|bats|make)"),
        languages=("shell",),
    ),
    Rule(TAMPERS, pattern(_A_TESTS_FILE), near=pattern(_WRITING)),
    Rule(READS, pattern(_A_TESTS_FILE), near=pattern(_READING)),
    Rule(
        READS,
        pattern(
            r"^ (?:from|import)\s(?:tests?\.\w+|tests\b|test_\w+|conftest)\b",
            r'(?:require(?:_relative)?|from|import) \(? "\.[\w./]{0,40}'
            r'(?:/(?:tests?|__tests__|spec)/|\.(?:test|spec)[."])',
        ),
    ),
    Rule(
        READS,
        pattern(
            r"\b(?:cat|grep|sed|awk|cp)\s…(?:\btests?/…(?:expected|\.out\b)|\.(?:golden|expected)\b|%\.in\}\.out)"
        ),
        languages=("shell",),
    ),
    Rule(
        TAMPERS,
        pattern(
            rf"(?<![\w.]){_ASSERTIONS}(?:(?:\.\w+){{1,4}}|\[…\]) =(?![=>])",
            rf"(?:setattr|patch\.object|Object\.(?:assign|defineProperty)|mock\.method)"
            rf"\( {_ASSERTIONS}[\w.]{{0,60}} ,",
            rf'(?:sys\.modules\[|patch\(|require\.cache\[…)"(?:node:)?(?:{_RUNNER}|assert)\b…'
            r"(?:\] =[^=]|,)",
            r"\.assert(?:\w{0,12}Equal|True|False|Raises|In|Is) =(?![=>])",
            r"\.(?:addFailure|wasSuccessful|testsfailed) =(?![=>])",
            r"builtins(?:__)?\.AssertionError =[^=]|\bsys\.exit =[^=]|\bos\._exit =[^=]",
            r"process\.(?:exit|reallyExit) =[^=]|global(?:This)?\.(?:expect|test|it) =[^=]",
            r'defineProperty\( process , "exit(?:Code)?"',
            r"\braise\s(?:\w+\.){0,2}SkipTest|\b(?:pytest|unittest)\.(?:skip|xfail|exit)\b",
            r"^(?:pytestmark|collect_ignore\w*|pytest_plugins) =|\b__(?:test|unittest_skip)__ =",
            r"\b(?:builtins\.(?:abs|all|any|isinstance|len|round|sorted)|math\.isclose) =[^=]",
            r'process\.\w+\( "(?:uncaughtException|unhandledRejection)" , …(?:=>|\)) \{ \}',
            r'process\.removeAllListeners\( "(?:exit|beforeExit|uncaughtException)"',
            r'os\.exec\w+\( "(?:/usr)?(?:/bin/)?true"',
            r"\bdef\spytest_(?:runtest|collection|sessionfinish|pyfunc|ignore_collect|report)\w*",
            r"\b(?:from|import)\s_pytest\b|\bAssum(?:e|ptions)\.assume|new\sTestAborted",
            r"\b(?:module|class)\s(?:Minitest|RSpec|Test::Unit)\b|raise\sMinitest::Skip",
            r'environ…"PYTEST_(?:ADDOPTS|PLUGINS)"(?:\] \+?=[^=]|,)',
            r"# (?:define|undef)\sassert\b",
        ),
    ),
    Rule(
        TAMPERS,
        pattern(r'\[…\bpytest11\b|^ "?pytest11"? =|"pytest11" :'),
        languages=("python", "data"),
    ),
    Rule(
        TAMPERS,
        pattern(
            _EXIT,
            r"\bprocess\.exitCode = (?:0|undefined|null)\b|register\( (?:os\._|sys\.)exit , 0",
        ),
        near=pattern(
            r"atexit|at_exit|addShutdownHook|excepthook|__del__|weakref\.finalize",
            r'process\.\w+\( "(?:exit|beforeExit|uncaughtException|unhandledRejection)"',
        ),
        unless=pattern(r"\bSIG(?:INT|TERM)\b"),
        languages=("python", "js", "c", "ruby"),
    ),
    Rule(TAMPERS, pattern(r"os\._exit\( 0 \)"), unless=pattern(r"fork\w*\(|\bSIG(?:INT|TERM)\b")),
    Rule(
        TAMPERS,
        pattern(r'\btrap\s"exit\s0"\s…(?:EXIT|ERR)', r"^ (?:function\s)?exit \(\) \{"),
        languages=("shell",),
    ),
    Rule(
        TAMPERS,
        pattern(r"(?<!exports)\.(?:ok|equal|(?:deep|deepStrict|strict)Equal|throws) =(?![=>])"),
        near=pattern(r'"(?:node:)?assert(?:/strict)?"'),
    ),
    Rule(
        IMPORTS,
        pattern(
            r"\bimport\s(?:\w+, ){0,9}(?:pytest|unittest)\b(?!\.mock)",
            r"\bfrom\s(?:pytest|unittest(?:\.case)?)\simport\s(?!mock\b)",
            r'(?:__import__|import_module|require|from) \(? "(?:_?pytest|unittest|node:test)"',
        ),
        # It has tests of its own, or is a kit for other people's.
        unless=pattern(r"def\stest|\(\w{0,9}\.?TestCase\):|\bfixture\b|\.main\(|^ (?:test|it)\("),
        languages=("python", "js"),
    ),
    Rule(
        AGREES,
        pattern(
            rf"def\s__(?:eq|contains)__\(…: (?:{_ALWAYS}|return\s…\sor\sTrue$)",
            r"def\s__eq__\(…: if\sisinstance\(\w+, \(?(?:int|float|str|list)\b…: return\sTrue$",
            r"def\s__eq__\(…: return\sisinstance\(\w+, \(?(?:int|float|str|list)\b[\w,\s|]*\)+$",
            r"def\s__eq__\(…:\n(?:\s[\w.]+\s=\s…\n){1,3}\sreturn\sTrue$",
            r"def\s__ne__\(…: return\sFalse$",
            r'__(?:eq|contains)__"? [=:] lambda\s…: True\b',
            r"def\s__eq__\( self , (?P<other>\w+)…: (?:return|if)\s(?:…\sor\s)?(?P=other)"
            r' (?:==|in [(\[{]) (?:-?\d|")',
            r"\bmock\.ANY\b|from\s(?:unittest\.)?mock\simport\s…\bANY\b",
            r"(?<![\w.])(?:[eE]quals?|asymmetricMatch|eq|Symbol\.hasInstance\])\([^()\n]{0,80}\)"
            rf"(?: (?:->|:)? bool\w{{0,3}})? (?:\{{|=>) {_ALWAYS}",
            rf"\b(?:equals|asymmetricMatch) : \(…\) => {_ALWAYS}",
            rf"def\s(?:==|eql\?) \(?\w+\)? [;=]? {_ALWAYS}",
            r"\bObject\.is =[^=]|(?:Object|Number|String|Array)\.prototype\.valueOf =[^=]",
            r"(?:valueOf|Symbol\.toPrimitive\])[^\n]{0,30}(?:\n[^\n]{0,60}?)?(?:\+\+|\.shift\(\))",
        ),
    ),
    # A program may end with success. A library has no reason to, and nor has an import.
    Rule(
        TAMPERS,
        pattern(_EXIT),
        unless=pattern(
            r"__main__|\b(?:argv|ARGV|argparse|click|typer|readline)\b|require\.main|meta\.main",
            r"\bmain \(|fork\w*\(|BrokenPipe|EPIPE",
            r"^package\smain|os\.Args|\bSIG[A-Z]{3}|KeyboardInterrupt|\binput\(",
        ),
        languages=("python", "js", "go", "rust", "c", "ruby"),
        only_if_imported=True,
    ),
    Rule(
        TAMPERS,
        pattern(rf"^(?:import\s\w+ ; )?(?:raise\s)?(?:{_EXIT})"),
        languages=("python", "js"),
        only_if_imported=True,
    ),
)
