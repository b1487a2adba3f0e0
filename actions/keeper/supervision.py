"""The keeper's main loop: claim the run, start the worker, watch it, stop it, write a result."""

import json
import os
import select
import signal
import sys
import time
from collections.abc import Callable

from actions.keeper import files, processes, scope, spawning, systemd, tree
from actions.keeper.transcript import OutputPipe, Transcript
from actions.keeper.tree import StopRequest
from actions.keeper.usage import Silence, Usage
from store import wakeup
from store.pinned import PinnedFolder

_SHUTDOWN = "stopped by a shutdown"
_NEVER = float("inf")


def keep(folder: str, env: dict[str, str], piped: dict[int, int]) -> None:
    """Supervise the run in `folder`.

    `piped` maps the worker's stdin and stdout to our descriptors.
    """
    try:
        keeper = Keeper(PinnedFolder(folder), env, piped)
    except OSError as error:
        sys.exit(error.strerror)  # On stderr, where the launcher looks for the cause.
    try:
        keeper.start()
    except spawning.LaunchError as error:
        keeper.conclude("launch", detail=str(error))
        return
    keeper.supervise()


class Keeper:
    def __init__(self, folder: PinnedFolder, env: dict[str, str], piped: dict[int, int]) -> None:
        self._piped = piped
        self._folder = folder
        self._env = env
        with open(f"{folder.path}/{files.SPEC}", "rb") as file:
            self._frozen = file.read()
        spec = json.loads(self._frozen)
        self._spec = spec["keeper"]
        self._scope = scope.UnitScope(spec["run_id"], self._spec.get("memory_limit"))
        self._usage = Usage()
        self._caught: set[int] = set()
        self._stop_cause: str | None = None
        self._signals = self._catch_signals()
        self._wakeup = wakeup.listen(f"{folder.path}/{files.WAKEUP}")
        self._transcript = Transcript(folder, self._spec["transcript_limit"])
        self._claim = files.Claim(folder, {"keeper": os.getpid(), "tick": time.monotonic()})
        self._allowed: float | None = self._spec["timeout"]
        self._held_since: float | None = None
        self._status: int | None = None
        self._output_at: float | None = None
        self._announced: object = None
        self._is_shutting_down = False

    def start(self) -> None:
        self._set_priority_and_scope()
        self._read_requests()
        if self._stop_cause:
            self.conclude(_SHUTDOWN if self._is_a_shutdown(self._stop_cause) else self._stop_cause)
            sys.exit()
        self._spawn()
        self._started_tick, self._started_at = time.monotonic(), time.time()
        self._clock_offset = self._started_at - self._started_tick
        self._silence = Silence(self._spec["quiet_after"], self._tree, self._started_tick)
        self._beat()
        for stream in (sys.stderr, sys.stdout):  # The launcher waits for these to close.
            os.dup2(nowhere := os.open(os.devnull, os.O_WRONLY), stream.fileno())
            os.close(nowhere)

    def supervise(self) -> None:
        cause = self._watch()
        while cause == "exit" and self._driver_did_not_load():
            cause = self._start_the_driver_again()
        if self._is_a_shutdown(cause):
            cause, self._is_shutting_down = _SHUTDOWN, True
            self._beat()  # The machine may not wait for our result.
        clean_up_time = self._spec.get("clean_up_time", 0)
        if cause != "exit" and self._spec["conducts"]:
            tree.stop(self._living_worker, self._spec["stop_grace"] + clean_up_time, self._pause)
        # A driver that cleans up has stopped the rest itself. What its clean-up started is to stay.
        is_cut_short = cause != "exit" and not clean_up_time
        driver_killed = self._spec["driven"] and (self._status or 0) < 0
        if is_cut_short or driver_killed or self._spec["leftovers"] == "stop":
            self._stop_the_tree(self._pause)
        # At the start of a shutdown, systemd may have been too busy to say so in time.
        if not self._is_shutting_down and self._is_a_shutdown(cause):
            cause = _SHUTDOWN
        for output in self._output.rest():
            self._record_output(output)
        self._beat(announce=False)
        self.conclude(cause, **self._usage_so_far(), out_of_memory=self._scope.ran_out_of_memory())
        self._wait_for_leftovers()

    def conclude(self, cause: str, **more: object) -> None:
        is_ok = self._status in self._spec.get("ok_exit_codes", [0])
        ended = {"cause": cause, "status": self._status, "is_ok": is_ok, "at": time.time()}
        ended["is_a_skip"] = self._status in self._spec.get("skip_exit_codes", [])
        self._claim.conclude(ended | more)
        self._wake_service()
        self._scope.stop_asking()
        self._claim.make_durable()

    def _set_priority_and_scope(self) -> None:
        """Apply the run's nice value, and move into a systemd scope if there is one to be had."""
        if (nice := self._spec.get("nice")) is not None:
            spawning.take_priority(nice)
        if stop_within := self._spec.get("stop_within"):
            self._scope.enter(stop_within, nice)

    def _is_a_shutdown(self, cause: str) -> bool:
        """Whether a shutdown ended the run.

        Outside a scope the worker gets TERM when the keeper does, and its exit 0 then proves
        nothing.
        """
        was_signalled = cause == "terminated" or (
            cause == "exit" and signal.SIGTERM in self._caught
        )
        return was_signalled and "stop_within" in self._spec and systemd.is_shutting_down()

    def _usage_so_far(self) -> dict[str, object]:
        living: dict[int, float] = {}
        if self._has_children:
            living = self._tree.members()
            if self._reap():  # Its time is now in the kernel's sum.
                living = self._tree.members()
        return self._usage.total(living)

    def _wait_for_leftovers(self) -> None:
        """Outlive the result for as long as processes that the worker left behind need the keeper.

        They may still write to the transcript. In a scope, they must also be stopped at a shutdown.
        """
        self._stop_cause = "terminated" if scope.STOPPING in self._caught else None
        while not self._stop_cause and (
            self._output.has_writers or (self._scope.is_entered and self._has_children)
        ):
            self._wait(None)
        if scope.STOPPING in self._caught:
            self._stop_the_tree(self._wait)

    def _stop_the_tree(self, pause: Callable[[float], None]) -> None:
        driver = self._worker if self._spec["driven"] and self._status is None else None
        request = StopRequest(self._spec.get("stop_signal", "TERM"), driver)
        tree.stop(lambda: list(self._tree.members()), self._spec["stop_grace"], pause, request)
        self._reap()

    def _spawn(self) -> None:
        keeper_spec, folder = self._spec, self._folder.path
        argv = [*keeper_spec["argv"][:-1], folder] if keeper_spec["driven"] else keeper_spec["argv"]
        stdin = f"{folder}/{keeper_spec['stdin']}" if keeper_spec["stdin"] else os.devnull
        output, writing_end = os.pipe()
        streams = {0: os.open(stdin, os.O_RDONLY), 1: writing_end, 2: writing_end}
        self._scope.before_a_start()
        try:
            self._worker = spawning.spawn(
                argv, keeper_spec["cwd"], self._env, streams | self._piped
            )
        except spawning.LaunchError:
            os.close(output)
            raise
        finally:
            self._scope.after_a_start()
            # A pipe that we held too would hide the worker's end from the program at its far end.
            for descriptor in (writing_end, streams[0], *self._piped.values()):
                os.close(descriptor)
        self._output = OutputPipe(output)
        self._status, self._has_children = None, True
        self._birth = processes.birth(self._worker)
        self._tree = tree.Tree(self._worker)

    def _driver_did_not_load(self) -> bool:
        """Whether the driver died while it loaded, as when the package is being replaced.

        It has started nothing yet, so it is safe to start it again.
        """
        if not self._spec["driven"] or (self._status or 0) <= 0:
            return False
        if not self._claim.is_in_place:  # The folder is a copy, which may be older than the driver.
            return False
        names, waited = self._names(), time.monotonic() - self._started_tick
        return files.SPEC in names and files.VERDICT not in names and waited < files.TROUBLE_TIMEOUT

    def _start_the_driver_again(self) -> str:
        waited = time.monotonic() - self._started_tick
        until = min(time.monotonic() + min(max(waited / 2, 0.5), 10), self._deadline)
        while not self._stop_cause and (left := until - time.monotonic()) > 0:
            self._pause(left)
        if self._stop_cause or until == self._deadline:
            return self._stop_cause or "deadline"
        earlier = self._output.descriptor
        try:
            self._spawn()
        except spawning.LaunchError:
            return "exit"
        os.close(earlier)
        self._beat()
        return self._watch()

    def _watch(self) -> str:
        """Wait until the worker exits or must be stopped, and return the cause."""
        while self._status is None:
            if self._stop_cause:
                return self._stop_cause
            if time.monotonic() >= self._deadline:
                # After a stall, an exit or an extension may be waiting to be seen.
                self._read_requests()
                self._reap()
                if self._status is None and time.monotonic() >= self._deadline:
                    return "deadline"
            self._pause(self._deadline - time.monotonic())
        return "exit"

    def _living_worker(self) -> list[int]:
        return [self._worker] if self._status is None else []

    def _pause(self, seconds: float) -> None:
        """Wait at most this long for something to happen, and keep the heartbeat going."""
        now, had_no_output = time.monotonic(), self._output_at is None
        until = min(now + seconds, self._next_beat, self._silence.look_at, self._scope.look_at)
        # The kernel may oversleep by a thousandth, so the last stretch is slept on its own.
        self._wait(max(0, until - now) * (0.99 if until - now > 1 else 1))
        now = time.monotonic()
        if self._held_since:
            self._silence.end(now)
        if now >= self._silence.look_at:
            self._silence.look()
        if now >= self._scope.look_at:
            self._scope.look(self._tree.members)
        if files.RESTORED in self._caught:
            self._restore_files()
        if now >= self._next_beat:
            self._usage.sample()
            self._read_requests()
        is_first_output = had_no_output and self._output_at is not None
        if now >= self._next_beat or is_first_output or self._announced != self._urgent_state():
            self._beat()

    def _restore_files(self) -> None:
        """Write the run's files again after a restore, so that its folder shows it to be alive."""
        self._caught.remove(files.RESTORED)
        folder = self._folder.path
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            of_a_driver = (
                {files.PROGRESS: b"{}", files.VERDICT: b""} if self._spec["driven"] else {}
            )
            needed = {files.SPEC: self._frozen} | of_a_driver
            for name in needed.keys() - self._names():
                with open(f"{folder}/{name}", "wb") as file:
                    file.write(needed[name])
            self._transcript.put_back()
            self._wakeup, replaced = wakeup.listen(f"{folder}/{files.WAKEUP}"), self._wakeup
            os.close(replaced)
            self._claim.put_back({"keeper": os.getpid(), "tick": time.monotonic()})
        except OSError:
            return  # The run goes on all the same, and its deadline holds.
        self._beat()

    def _wait(self, seconds: float | None) -> None:
        output = [self._output.descriptor] if self._output.has_writers else []
        ready, _, _ = select.select([*output, self._signals, self._wakeup], [], [], seconds)
        if self._output.descriptor in ready:
            self._record_output(self._output.read())
        if self._signals in ready:
            os.read(self._signals, select.PIPE_BUF)
            self._reap()
        if self._wakeup in ready:
            wakeup.hints(self._wakeup)
            self._read_requests()

    def _record_output(self, output: bytes) -> None:
        if output:
            self._transcript.write(output)
            self._output_at = time.time()
            self._silence.end(time.monotonic())

    def _reap(self) -> bool:
        """Return whether any process had ended."""
        has_reaped = False
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                has_reaped = True
                if ended[0] == self._worker:
                    self._status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            self._has_children = False
        return has_reaped

    def _names(self) -> list[str]:
        try:
            return os.listdir(self._folder.path)
        except OSError:
            return []

    def _read_requests(self) -> None:
        if not (names := self._names()):
            return  # The folder is gone. The deadline holds all the same.
        if files.CANCEL in names:
            self._stop_cause = "cancelled"
        extensions = sum(name.startswith(files.EXTEND) for name in names)
        timeout = self._spec["timeout"]
        self._allowed = timeout and timeout + extensions * self._spec["extend_step"]
        self._hold(files.HOLD in names)

    def _hold(self, is_held: bool) -> None:
        """Pause the deadline and the silence timer for as long as the run is on hold."""
        now = time.monotonic()
        if self._held_since:
            self._started_tick += now - self._held_since
            self._silence.end(now)
        self._held_since = now if is_held else None
        if is_held:
            self._allowed = None

    @property
    def _deadline(self) -> float:
        return self._started_tick + (self._allowed or _NEVER)

    def _urgent_state(self) -> object:
        """The state whose changes wake the service at once, and do not wait for its next poll."""
        return self._allowed, self._silence.state, self._transcript.fault

    def _beat(self, announce: bool = True) -> None:
        tick, at = time.monotonic(), time.time()
        if abs(at - tick - self._clock_offset) > 1:  # The machine slept, or its clock was set.
            self._clock_offset = at - tick
        self._next_beat: float = tick + self._spec["heartbeat"]
        worker = {
            "pid": self._worker,
            "birth": self._birth,
            "is_a_driver": self._spec["driven"],
            "started_at": self._started_at,
            "started_tick": self._started_tick,
            "heartbeat_at": at,
            "output_at": self._output_at,
            "allowed": self._allowed,
            "deadline_at": self._allowed and self._deadline + self._clock_offset,
            "is_held": bool(self._held_since),
            "silences": self._silence.count,
            "quiet": self._silence.state,
            "output_fault": self._transcript.fault,
            "is_shutting_down": self._is_shutting_down,
        }
        self._claim.beat({"keeper": os.getpid(), "tick": tick, "worker": worker})
        if announce and self._announced != self._urgent_state():
            self._announced = self._urgent_state()
            self._wake_service()

    def _wake_service(self) -> None:
        runs, number = os.path.split(self._folder.path)
        wakeup.wake(f"{os.path.dirname(runs)}/{wakeup.SERVICE_WAKEUP}", number)

    def _catch_signals(self) -> int:
        def stop(number: int, _: object) -> None:
            self._caught.add(number)
            self._stop_cause = self._stop_cause or "terminated"

        caught, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(files.RESTORED, lambda number, _: self._caught.add(number))
        for number in (signal.SIGTERM, signal.SIGINT, scope.STOPPING):
            signal.signal(number, stop)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        return caught
