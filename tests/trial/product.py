"""The product under trial, seen only through its Engine's answers."""

import asyncio
import contextlib
import threading
import time
import traceback

import msgspec

from tests.trial.company import CLUSTER


class NoAnswerError(Exception):
    """The product raised an error, or took too long."""


class Product:
    """Its repo is the symlink `link`, which moves from one company's repo to the next, as git-sync's does."""

    def __init__(self, kubeconfig, folder):
        # Imported here, so that --product can first put another checkout on the path.
        from bot.app.engine import Engine
        from bot.config.repo import RepoConfig
        from bot.config.schema import ClusterConfig, Config
        from bot.model.question import Inquiry, Question

        self.link = folder / "current"
        (folder / "empty").mkdir()
        self.link.symlink_to(folder / "empty")
        repo = RepoConfig(path=str(self.link), cache_dir=str(folder / "cache"))
        config = Config(repo=repo, clusters={CLUSTER: ClusterConfig(kubeconfig=str(kubeconfig))})
        self._engine = Engine(config, watch=True, only=[CLUSTER])
        self._question, self._diff = lambda release: Question("pending", release, CLUSTER), Inquiry("diff")
        self._loop = asyncio.new_event_loop()
        self._stack = contextlib.AsyncExitStack()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._await(self._stack.enter_async_context(self._engine))
        return self

    def __exit__(self, *_):
        self._await(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _await(self, work):
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)
        except Exception as error:
            raise NoAnswerError(traceback.format_exc(limit=-3)) from error

    def read(self, repo):
        fresh = self.link.with_name("next")
        fresh.symlink_to(repo)
        fresh.replace(self.link)

    def ask(self, release, head):
        """The report as JSON. While it reads a new commit the product answers from an older one, and says which."""
        deadline = time.monotonic() + 20
        while True:
            report = msgspec.to_builtins(self._await(self._engine.answer(self._question(release))))
            if ((report["repo"] or {}).get("commit") or {}).get("sha") == head or time.monotonic() > deadline:
                return report
            time.sleep(0.1)

    def diff(self, release):
        return self._await(self._engine.inquire(self._question(release), self._diff)).code
