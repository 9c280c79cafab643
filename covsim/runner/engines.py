"""Where work runs: in this process, on local worker processes, or on a Dask cluster."""

import hashlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, ClassVar

from threadpoolctl import ThreadpoolController
lazy from joblib import cpu_count
lazy from joblib.externals.loky import ProcessPoolExecutor

from covsim.errors import InputError, describe, own_warning_filters, unknown
from covsim.runner.packing import pack
from covsim.study.settings import Settings

IDLE_SECONDS = 60.0
STARTING_SECONDS, FORKING_SECONDS = 1.5, 0.2  # that new workers must save
Work = Callable[..., object]  # of something shared, and further arguments
Pending = Any  # an engine's own kind of future
_unpacked: dict[bytes, object] = {}  # in a worker: the last few things it was sent


class WorkerLost(Exception):
    """The worker died before it answered, so the work may be tried again."""


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _BlasLimit:
    """The limit is the whole process's, so the first thread to need it sets it, and the last one lifts it."""

    lock = threading.Lock()
    holders = 0
    lifting = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The workers are the parallelism; BLAS threads on top of them would fight for the cores."""
    with _BlasLimit.lock:
        if not _BlasLimit.holders:
            _BlasLimit.lifting.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if not _BlasLimit.holders:
                _BlasLimit.lifting.close()


def call_packed(function: Work, packed: bytes, *arguments: object) -> object:
    """In a worker: `function(shared, *arguments)`, unpacking `shared` only the first time it comes."""
    name = hashlib.sha1(packed, usedforsecurity=False).digest()
    shared = _unpacked.get(name)
    if shared is None:
        if len(_unpacked) >= 4:
            _unpacked.clear()
        shared = _unpacked[name] = pickle.loads(packed)
    with one_blas_thread():
        return function(shared, *arguments)


class Engine(ABC):
    """Runs `function(shared, *arguments)`, where `shared` is the same for many calls."""

    workers: int

    def __init__(self) -> None:
        self._packed: dict[int, tuple[object, object]] = {}

    def _pack(self, shared: object) -> object:
        return pack(shared)

    def packed(self, shared: object) -> object:
        """What is sent in place of `shared`, which is packed once for all its calls."""
        if id(shared) not in self._packed:
            if len(self._packed) >= 64:
                self._packed.clear()
            self._packed[id(shared)] = (shared, self._pack(shared))  # held, so that the id stays its own
        return self._packed[id(shared)][1]

    def expect(self, seconds: float) -> None:  # noqa: B027
        """Hear how much work is left, on one core."""

    @property
    def is_in_this_process(self) -> bool:
        """Whether the next call would run here, and not on a worker."""
        return False

    @property
    def capacity(self) -> int:
        """How many calls to keep in flight: one to work on and one waiting, for each worker."""
        return 2 * self.workers

    @abstractmethod
    def submit(self, function: Work, shared: object, *arguments: object) -> Pending:
        """Start a call."""

    @abstractmethod
    def wait(self, pending: Collection[Pending]) -> Collection[Pending]:
        """Those that are done, after at most a moment."""

    @abstractmethod
    def result(self, future: Pending) -> object:
        """May raise `WorkerLost`."""

    @abstractmethod
    def close(self, pending: Collection[Pending]) -> None:
        """Stop what is still `pending`, and let the workers go."""


def usable_cores() -> int:
    """Those that this process may use, under any limit of a container or a queue."""
    return cpu_count()


def ignore_ctrl_c() -> None:
    """In a worker. A terminal sends it to every process of the run, but it is the driver's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def serve_driver(driver: int) -> None:
    """Make this process a worker that lives no longer than the driver does."""
    ignore_ctrl_c()

    def leave_with_driver() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=leave_with_driver, daemon=True).start()


def can_fork() -> bool:
    """Whether a copy of this process is safe. It would keep any lock that another thread holds."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon and threading.active_count() == 1


class LocalEngine(Engine):
    """Works in this process until there is enough left to be worth starting workers; with `isolate`, never.

    With `may_fork`, workers are copies of this process where that is safe, and so have nothing to import.
    """

    _idle: ClassVar[dict[int, Any]] = {}  # workers that a finished run left warm for the next

    def __init__(self, workers: int, fresh: bool = False, isolate: bool = False, may_fork: bool = False) -> None:
        super().__init__()
        self.workers = workers
        self.fresh = fresh  # warm workers may hold an older copy of the user's modules
        self.may_fork = may_fork
        self.started = min(workers, 2) if isolate else 0  # little work needs few workers
        self.pool: Any = self._start() if isolate else None

    def expect(self, seconds: float) -> None:
        if self.workers > max(self.started, 1):
            is_warm = not self.fresh and self.workers in self._idle
            seconds_saved = seconds * (1 / max(self.started, 1) - 1 / self.workers)
            start_up = FORKING_SECONDS if self.may_fork and can_fork() else STARTING_SECONDS
            if seconds_saved > (0.05 if is_warm else start_up):
                if self.pool:
                    self.pool.shutdown(wait=False)
                self.started = self.workers
                self.pool = (self._idle.pop(self.workers, None) if is_warm else None) or self._start()

    def _start(self) -> Any:
        if self.may_fork and can_fork():
            return ProcessPoolExecutor(
                self.started,
                context=multiprocessing.get_context("fork"),
                initializer=serve_driver,
                initargs=(os.getpid(),),
            )
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        # Workers that are kept warm leave by themselves. Others must stay: a new one might not find the user's modules.
        patience = None if self.fresh else IDLE_SECONDS
        return ProcessPoolExecutor(
            self.started, timeout=patience, initializer=serve_driver, initargs=(os.getpid(),), env=threads
        )

    @property
    def is_in_this_process(self) -> bool:
        return self.pool is None

    @property
    def capacity(self) -> int:
        return 2 * self.started if self.pool else 1

    def submit(self, function: Work, shared: object, *arguments: object) -> Pending:
        if self.pool is None:
            future: futures.Future[object] = futures.Future()
            with one_blas_thread():
                future.set_result(function(shared, *arguments))
            return future
        try:
            with own_warning_filters():
                warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # for BLAS's, which are safe
                return self.pool.submit(call_packed, function, self.packed(shared), *arguments)
        except futures.BrokenExecutor:
            self.pool.shutdown(kill_workers=True)
            self.pool = self._start()
            return self.submit(function, shared, *arguments)

    def wait(self, pending: Collection[Pending]) -> Collection[Pending]:
        return futures.wait(pending, timeout=0.5, return_when=futures.FIRST_COMPLETED).done

    def result(self, future: Pending) -> object:
        try:
            return future.result()
        except futures.BrokenExecutor as error:
            raise WorkerLost(describe(error)) from None

    @classmethod
    def dismiss_idle(cls) -> None:
        """End the workers that are kept warm, and with them the threads that tend them."""
        while cls._idle:
            cls._idle.popitem()[1].shutdown(kill_workers=True)

    def close(self, pending: Collection[Pending]) -> None:
        if self.pool is None:
            return
        if pending or self.fresh or self._idle or sys.exc_info()[0]:
            self.pool.shutdown(kill_workers=True)
        else:
            self._idle[self.workers] = self.pool
        self.pool = None
        self.started = 0


def open_engine(settings: Settings, user_code: bool, isolate: bool = False, may_fork: bool = False) -> Engine:
    """From the study's `engine`: "local", "dask", `{address: ...}` or a Dask `Client`.

    With `isolate`, user code runs on workers however little of it there is, so that the driver outlives a crash.
    `LocalEngine` explains `may_fork`.
    """
    engine, workers = settings.engine, settings.workers
    options = dict(engine) if isinstance(engine, dict) else {"use": engine}
    address = options.pop("address", None)
    kind = options.pop("use", "dask")
    if options:
        raise unknown("parameter of engine", next(iter(options)), ["address"])
    if kind == "local" and address is None:
        return LocalEngine(
            workers or usable_cores(),
            fresh=user_code,
            isolate=user_code and isolate,
            may_fork=may_fork and not user_code,
        )
    if kind not in ("local", "dask") and not hasattr(kind, "scheduler_info"):
        raise unknown("engine", kind, ["local", "dask"], "In Python, a Dask Client works too.")
    if settings.timeout and user_code and (address or not isinstance(kind, str)):
        raise InputError("timeout= may have to kill a worker, so it needs covsim's own: use engine=local or dask.")
    try:
        from covsim.runner.cluster import DaskEngine
    except ModuleNotFoundError:
        raise InputError("engine=dask needs Dask: install covsim with its extra, `.[cluster]`.") from None
    return DaskEngine(address or (None if isinstance(kind, str) else kind), workers or usable_cores())
