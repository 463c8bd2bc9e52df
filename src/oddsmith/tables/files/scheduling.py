"""The Dask cluster that a user names, and tasks on it."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from oddsmith.errors import OddsmithError, needing
from oddsmith.shards import Budget, Shards, from_dask

_SECONDS_TO_CONNECT = 5


class Cluster:
    """`scheduler` is an address, or a client that is the user's to close."""

    def __init__(self, scheduler: Any) -> None:
        with needing("distributed", "dask", "A scheduler"):
            import distributed
        if not isinstance(scheduler, str | distributed.Client):
            raise OddsmithError(
                f"`scheduler` takes an address such as tcp://10.0.0.5:8786, or a Dask Client, "
                f"not {type(scheduler).__name__}."
            )
        self._scheduler = scheduler
        client = self._connect()
        self.threads = sum(client.nthreads().values())
        if client is not scheduler:
            client.close()

    def _connect(self) -> Any:
        from distributed import Client

        if not isinstance(self._scheduler, str):
            return self._scheduler
        try:
            return Client(self._scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OddsmithError(
                f"No Dask scheduler answers at {self._scheduler!r}. Check that it is running, and "
                "that the address is the one that it printed, such as tcp://10.0.0.5:8786."
            ) from error

    def run(self, tasks: Sequence[Any], fingerprint: Callable[[Any], int]) -> Shards[Any]:
        """A client that is opened for the shards is closed when the last of them is let go."""
        import dask

        client = self._connect()
        with dask.config.set(scheduler=client):
            shards = from_dask(tasks, Budget(), fingerprint)
        if client is not self._scheduler:
            weakref.finalize(shards.meter, client.close)  # all that is made from them shares it
        return shards


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    """A `Delayed` call. A user's mistake is its value, so that the earliest can be reported."""
    from dask import delayed

    return delayed(partial(_attempt, function), name=f"oddsmith-parse-{uuid4().hex}")(*inputs)


def _attempt(function: Callable[..., Any], *inputs: Any) -> Any:
    try:
        return function(*inputs)
    except OddsmithError as error:
        return error.with_traceback(None)
