"""Servers of one's own, through scripts/servers."""
import os
import shutil
import subprocess
import tempfile

from support import ROOT


class Servers:
    """Starts servers in a private folder; as a context manager, stops and removes them."""

    def __init__(self, **env):
        self._env = env
        self.folder = tempfile.mkdtemp(prefix="escrow-servers-")
        os.chmod(self.folder, 0o755)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self, name):
        """Returns the server's address. After `stop`, it comes back with its data and port."""
        return self.start_all(name)[0]

    def start_all(self, *names):
        """Starts them side by side, and returns their addresses."""
        return [line.partition("=")[2] for line in self._script("start", *names).splitlines()]

    def stop(self, *names):
        self._script("stop", *names)

    def kill(self, *names):
        self._script("kill", *names)

    def restart(self, name):
        self._script("restart", name)

    def _script(self, action, *names):
        return subprocess.run([ROOT / "scripts/servers", action, self.folder, *names],
                              check=True, stdout=subprocess.PIPE, text=True,
                              env={**os.environ, **self._env}).stdout
