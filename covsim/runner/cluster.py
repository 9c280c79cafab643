"""The Dask engine. Workers need covsim and the libraries that user code imports, but no shared disk."""

import logging
import sys
import sysconfig
import time
from collections.abc import Callable, Collection
from concurrent.futures import CancelledError
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import distributed

import covsim
from covsim.errors import InputError, RunError, describe
from covsim.runner.engines import Engine, WorkerLost, call_packed, ignore_ctrl_c, pack
from covsim.study.plan import ALGORITHM

LOOPBACK = "127.0.0.1"


def _own_modules() -> list[ModuleType]:
    """The imported modules that are not installed libraries, so a worker cannot be expected to have them."""
    installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        own = isinstance(file, str) and file.endswith(".py") and name.split(".")[0] != "covsim"
        if own and module.__name__ == name and not str(file).startswith(tuple(installed)):
            found += [] if {"site-packages", "dist-packages"} & set(Path(str(file)).parts) else [module]
    return found


def _guarded() -> Callable[..., Any]:
    """A caller that checks the version first. As a closure it travels whole, so any worker can run it."""
    ours, entry = f"{covsim.__version__} (algorithm {ALGORITHM})", pack(call_packed)

    def call(function: bytes | None, *arguments: Any) -> Any:
        import pickle
        from importlib import import_module

        try:
            version, algorithm = import_module("covsim").__version__, import_module("covsim.study.plan").ALGORITHM
            theirs = f"{version} (algorithm {algorithm})"
        except (ImportError, AttributeError):
            theirs = "missing"
        if theirs != ours:
            return False, f"covsim is {theirs} on a Dask worker, but {ours} here. Install the same version on all."
        return True, function and pickle.loads(entry)(pickle.loads(function), *arguments)

    return call


class _DeafToCtrlC(distributed.WorkerPlugin):
    def setup(self, worker: Any) -> None:
        ignore_ctrl_c()


class Dask(Engine):
    def __init__(self, where: Any, workers: int) -> None:
        super().__init__()
        self.owned: list[Any] = []
        if where is None:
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
        self.client, self.call, self.counted = where, _guarded(), 0.0
        try:
            for answer in self.client.run(self.call, None).values():
                self._unless_refused(answer)
        except InputError:
            self.close([])
            raise
        self.expect(0)

    @staticmethod
    def _unless_refused(answer: tuple[bool, Any]) -> Any:
        if not answer[0]:
            raise InputError(answer[1])
        return answer[1]

    def expect(self, seconds: float) -> None:
        if time.monotonic() - self.counted > 2:  # a cluster may grow while the study runs
            self.workers, self.counted = max(1, sum(self.client.nthreads().values())), time.monotonic()

    def _pack(self, shared: Any) -> Any:
        modules = [m for m in _own_modules() if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            # As a task rather than scattered, so that the scheduler can make it again if a worker dies.
            return self.client.submit(bytes, pack(shared), pure=False)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def submit(self, function: Callable[..., Any], shared: Any, *arguments: Any) -> Any:
        return self.client.submit(self.call, pack(function), self.packed(shared), *arguments, pure=False)

    def wait(self, pending: Collection[Any]) -> Collection[Any]:
        try:
            with self.client.as_current():
                distributed.wait(list(pending), timeout=0.5, return_when="FIRST_COMPLETED")
        except TimeoutError:
            pass
        except CancelledError:
            raise RunError("The Dask scheduler went away.") from None
        return [future for future in pending if future.done()]

    def result(self, future: Any) -> Any:
        try:
            return self._unless_refused(future.result())
        except distributed.KilledWorker as error:
            raise WorkerLost(describe(error)) from None
        except CancelledError:
            raise RunError("The Dask scheduler went away.") from None

    def close(self, pending: Collection[Any]) -> None:
        if pending and self.client.status == "running":
            self.client.cancel(list(pending))
        for owned in self.owned:
            for nanny in getattr(owned, "workers", {}).values() if pending else ():
                nanny.process.process.kill()  # a busy worker would finish its task first
            owned.close()
        self.owned = []
