"""The Dask engine. Workers need covsim and the libraries that user code imports, but no shared disk."""

import logging
import os
import sys
import time
from collections.abc import Collection
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import Any

import cloudpickle
import dask
import distributed
import numpy
import psutil
import scipy

from covsim.errors import InputError, RunError, describe
from covsim.runner.engines import Engine, Pending, Work, WorkerLost, call_packed, ignore_ctrl_c
from covsim.runner.packing import pack
from covsim.study.importing import is_installed
from covsim.study.study import ALGORITHM
from covsim.version import __version__

LOOPBACK = "127.0.0.1"


def _own_modules() -> list[ModuleType]:
    """The imported modules that are not installed libraries, so a worker cannot be expected to have them."""
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        own = isinstance(file, str) and file.endswith(".py") and name.split(".")[0] != "covsim"
        if own and module.__name__ == name and not is_installed(str(file)):
            found.append(module)
    return found


# Sent as text, since a function pickled by one Python can crash another.
_GUARD = """
import pickle, sys
from importlib import import_module

def version(module, name="__version__"):
    try:
        return str(getattr(import_module(module), name))
    except (ImportError, AttributeError):
        return "missing"

theirs = {
    "Python": lambda: "%d.%d" % sys.version_info[:2],
    "covsim": lambda: version("covsim"),
    "covsim's algorithm": lambda: version("covsim.study.study", "ALGORITHM"),
    "NumPy": lambda: version("numpy"),
    "SciPy": lambda: version("scipy"),
}
differing = next(((name, theirs[name](), ours[name]) for name in ours if theirs[name]() != ours[name]), None)
if differing:
    answer = False, "%s is %s on a Dask worker, but %s here. Install the same version on all." % differing
elif work is None:
    answer = True, None
else:
    entry, function, arguments = pickle.loads(work)
    answer = True, entry(function, shared, *arguments)
"""
_GUARDED = "(lambda names: exec(guard, names) or names['answer'])({'ours': ours, 'work': work, 'shared': shared})"


def _guard_names(work: bytes | None = None, shared: object = None) -> dict[str, object]:
    """What `_GUARDED` is evaluated with. Another NumPy or SciPy may draw other samples from the same seed."""
    ours = {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "covsim": __version__,
        "covsim's algorithm": str(ALGORITHM),
        "NumPy": numpy.__version__,
        "SciPy": scipy.__version__,
    }
    return {"guard": _GUARD, "ours": ours, "work": work, "shared": shared}


def _restore_environment(before: dict[str, str]) -> None:
    """Dask sets variables for its workers in the environment of the process that starts them."""
    for name in dask.config.get("distributed.nanny.pre-spawn-environ", {}).keys() | {"PYTHONHASHSEED"}:
        if name in before:
            os.environ[name] = before[name]
        else:
            os.environ.pop(name, None)


class _DeafToCtrlC(distributed.WorkerPlugin):
    def setup(self, worker: object) -> None:
        ignore_ctrl_c()


class DaskEngine(Engine):
    """Works on the cluster of an address or a Client; with neither, on one of its own on this machine."""

    def __init__(self, where: Any, workers: int) -> None:
        super().__init__()
        self.owned: list[Any] = []
        self.restoring = ExitStack()
        self.may_grow = where is not None
        try:
            self._connect(where, workers)
        except BaseException:
            self.close([])
            raise

    def _connect(self, where: Any, workers: int) -> None:
        if where is None:
            # Dask's own `silence_logs` ends with the first worker to close, while the rest still log their closing.
            logger = logging.getLogger("distributed")
            self.restoring.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
            self.restoring.callback(_restore_environment, dict(os.environ))
            where = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
                worker_dashboard_address=f"{LOOPBACK}:0",
                plugins=[_DeafToCtrlC()],
                silence_logs=logging.CRITICAL,
            )
            self.owned.append(where)
        if not isinstance(where, distributed.Client):
            try:
                where = distributed.Client(where, set_as_default=False, timeout=10)
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot join the Dask scheduler at {where}: {describe(error)}.") from None
            self.owned.insert(0, where)
        self.client = where
        self.counted = 0.0
        for answer in self.client.run(eval, _GUARDED, _guard_names()).values():
            self._unless_refused(answer)
        self.expect(0)

    @staticmethod
    def _unless_refused(answer: tuple[bool, object]) -> object:
        if not answer[0]:
            raise InputError(answer[1])
        return answer[1]

    def expect(self, seconds: float) -> None:
        if time.monotonic() - self.counted > 2:  # a cluster may grow while the study runs
            self.workers = max(1, sum(self.client.nthreads().values()))
            self.counted = time.monotonic()

    @property
    def capacity(self) -> int:
        # An adaptive cluster adds a worker for every five seconds of work that it can see.
        return 8 * self.workers + 32 if self.may_grow else super().capacity

    def _pack(self, shared: object) -> object:
        modules = [m for m in _own_modules() if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            # As a task rather than scattered, so that the scheduler can make it again if a worker dies.
            return self.client.submit(bytes, pack(shared), pure=False)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def submit(self, function: Work, shared: object, *arguments: object) -> Pending:
        names = _guard_names(pack((call_packed, function, arguments)), self.packed(shared))
        return self.client.submit(eval, _GUARDED, names, pure=False)

    def wait(self, pending: Collection[Pending]) -> Collection[Pending]:
        try:
            with self.client.as_current():
                distributed.wait(list(pending), timeout=0.5, return_when="FIRST_COMPLETED")
        except TimeoutError:
            pass
        except CancelledError:
            raise RunError("The Dask scheduler went away.") from None
        return [future for future in pending if future.done()]

    def result(self, future: Pending) -> object:
        try:
            return self._unless_refused(future.result())
        except distributed.KilledWorker as error:
            raise WorkerLost(describe(error)) from None
        except CancelledError:
            raise RunError("The Dask scheduler went away.") from None

    def close(self, pending: Collection[Pending]) -> None:
        if pending and self.client.status == "running":
            self.client.cancel(list(pending))
        with self.restoring:
            for owned in self.owned:
                for nanny in getattr(owned, "workers", {}).values() if pending else ():
                    if nanny.pid:  # it may be between two lives
                        with suppress(psutil.NoSuchProcess):
                            psutil.Process(nanny.pid).kill()  # a busy worker would finish its task first
                owned.close()
        self.owned = []
