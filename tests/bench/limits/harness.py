"""The register of trials, and the folder, processes and watchdog of each."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from .checks import Reply, works
from .client import Client

Row = tuple[str, str]
Body = Callable[["Run"], None]


@dataclass(frozen=True)
class Trial:
    body: Body
    mib: int
    seconds: float
    waits: float


@dataclass(frozen=True)
class Outcome:
    fault: str
    seconds: float
    mib: float


TRIALS: dict[Row, list[Trial]] = {}
UNTRIED: dict[Row, str] = {}


@dataclass(frozen=True)
class Section:
    name: str

    def __call__(
        self, what: str, mib: int = 512, seconds: float = 20, waits: float = 0
    ) -> Callable[[Body], Body]:
        """Adds a trial to a row. One that `waits` gets that long on top of `seconds`,
        and runs beside the others."""

        def add(body: Body) -> Body:
            trial = Trial(body, mib, seconds + waits, waits)
            TRIALS.setdefault((self.name, what), []).append(trial)
            return body

        return add

    def untried(self, what: str, reason: str) -> None:
        """Excuses a row, or the part of it that its trials leave out."""
        UNTRIED[self.name, what] = reason


def tree(pid: int) -> list[int]:
    pids = [pid]
    for parent in pids:
        with suppress(OSError):
            for task in os.listdir(f"/proc/{parent}/task"):
                with (
                    suppress(OSError),
                    open(f"/proc/{parent}/task/{task}/children") as f,
                ):
                    pids += map(int, f.read().split())
    return pids


def memory(pid: int) -> tuple[float, float, float]:
    """The resident MiB: the most so far, now, and how much of that is mapped files."""
    with suppress(OSError, ValueError):
        status = Path(f"/proc/{pid}/status").read_text()
        most, now, files = re.findall(r"(?:VmHWM|VmRSS|RssFile):\s*(\d+)", status)
        return int(most) / 1024, int(now) / 1024, int(files) / 1024
    return 0, 0, 0


class Run:
    """One run of a trial. Its clock starts with its first process."""

    def __init__(self, executable: str, trial: Trial, top: Path) -> None:
        self.executable, self.trial, self.top = executable, trial, top
        self.folder, self.home = top / "work", top / "home"
        self.folder.mkdir()
        self.home.mkdir()
        self.env = {"HOME": str(self.home), "TMPDIR": str(top), "PATH": os.defpath}
        self.processes: list[subprocess.Popen[bytes]] = []
        self.clients: list[Client] = []
        self.cleanup, self.ended = ExitStack(), threading.Event()
        self.start, self.peak, self.breach = 0.0, 0.0, ""

    def write(self, name: str, content: str | bytes = "", size: int = 0) -> Path:
        """`size` extends the file with a hole."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if size:
            os.truncate(path, size)
        return path

    def spawn(self, *argv: str) -> tuple[subprocess.Popen[bytes], Path]:
        log = self.top / f"{len(self.processes)}.log"
        with log.open("wb") as stderr:
            process = subprocess.Popen(
                [self.executable, *argv],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=self.folder,
                env=self.env,
            )
        self.start = self.start or time.monotonic()
        self.processes.append(process)
        return process, log

    def serve(
        self, *argv: str, can: Reply | None = None, is_modern: bool = False
    ) -> Client:
        self.clients.append(Client(*self.spawn(*argv), can or {}, is_modern))
        return self.clients[-1]

    def dismiss(self, client: Client) -> None:
        """Ends a server that still answers, so that its memory counts no longer."""
        works(client.request("tools/list").result())
        self.measure()
        self.clients.remove(client)
        client.process.terminate()
        client.process.wait()

    def listen(self, *argv: str) -> int:
        """Serves on HTTP, and gives the port."""
        process, log = self.spawn(*argv, "onport=0")
        while not (found := re.search(r":(\d+)/mcp", log.read_text())):
            if process.poll() is not None:
                raise EOFError(log.read_text())
            time.sleep(0.05)
        return int(found[1])

    def command(self, *argv: str) -> Reply:
        """Runs to the end, with no input. An exit with a failure is `refused`."""
        process, log = self.spawn(*argv)
        said = process.communicate()[0].decode() + log.read_text()
        if process.returncode == 0:
            return {"message": said}
        is_orderly = process.returncode in (1, 2)
        return {"error": "refused" if is_orderly else "crashed", "message": said}

    def pids(self) -> list[int]:
        running = [own for own in self.processes if own.returncode is None]
        return [pid for own in running for pid in tree(own.pid)]

    def helpers(self, name: str) -> list[int]:
        """The servers' own processes that have `name` on their command line."""
        found = []
        for pid in self.pids():
            with suppress(OSError):
                argv = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                found += [pid] * any(name in word for word in argv[1:])
        return found

    def seconds(self) -> float:
        return time.monotonic() - self.start if self.start else 0

    def measure(self) -> None:
        """The tree's sum, or one process's own peak, which also shows a short spike.
        The processes share the executable's pages, so those count once."""
        most, now, files = zip((0, 0, 0), *map(memory, self.pids()), strict=True)
        self.peak = max(self.peak, *most, sum(now) - sum(files) + max(files))
        if self.peak > self.trial.mib:
            self.breach = self.breach or f"killed past its cap of {self.trial.mib} MiB"
        if self.seconds() > self.trial.seconds:
            self.breach = (
                self.breach or f"killed past its cap of {self.trial.seconds} s"
            )

    def watch(self) -> None:
        while not self.ended.wait(0.25 if self.trial.waits else 0.02):
            self.measure()
            if self.breach:
                self.kill()

    def kill(self) -> None:
        for pid in self.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def attempt(executable: str, trial: Trial) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="limits-") as top:
        run, fault = Run(executable, trial, Path(top)), ""
        watchdog = threading.Thread(target=run.watch, daemon=True)
        watchdog.start()
        try:
            trial.body(run)
            for client in run.clients:
                works(client.request("tools/list").result())
        except Exception as error:  # noqa: BLE001
            own = trial.body.__code__.co_filename
            frames = traceback.extract_tb(error.__traceback__)
            lines = ",".join(str(f.lineno) for f in frames if f.filename == own)
            fault = f"{Path(own).name}:{lines}: {error!r}"
        run.ended.set()
        watchdog.join()
        run.measure()
        seconds = run.seconds()
        run.kill()
        for process in run.processes:
            process.wait()
        run.cleanup.close()
    breach = run.breach and f"{trial.body.__name__}: {run.breach}"
    return Outcome(breach or fault, seconds, run.peak)
