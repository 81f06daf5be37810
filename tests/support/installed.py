"""Building and installing escrow without changing this machine."""
import contextlib
import os
import pathlib
import pwd
import subprocess
import tempfile

IS_ROOT = os.geteuid() == 0
# As on a user's machine: nothing points back at the checkout.
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}

# Writes to these folders end in memory. A private /run hides this machine's systemd from dpkg.
AS_ROOT = """
mount -t tmpfs none layers
for folder in /etc /usr /var/lib /var/log /var/cache; do
    mkdir -p layers/upper$folder layers/work$folder
    mount -t overlay none $folder \
        -o lowerdir=$folder,upperdir=layers/upper$folder,workdir=layers/work$folder
done
mount -t tmpfs none /run
dpkg --no-triggers --install "$1" >&2
"""
# Without root there is no dpkg database and no second user, only the package's files.
AS_USER = """
dpkg-deb --extract "$1" layers
mount -t overlay none /usr -o lowerdir=layers/usr:/usr
"""


def call(*argv, env=None, expect=0, **options):
    """Gives what the command prints on standard output."""
    __tracebackhide__ = True
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True,
                          env={**ENVIRONMENT, **(env or {})}, **options)
    assert done.returncode == expect, \
        f"{argv} exited {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout


@contextlib.contextmanager
def open_folder():
    """A temporary folder that other users may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="escrow-install-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        mask = os.umask(0o022)
        try:
            yield pathlib.Path(folder)
        finally:
            os.umask(mask)


def as_user(name):
    """What to put before a command so that it has no privileges."""
    return ["setpriv", f"--reuid={name}", f"--regid={pwd.getpwnam(name).pw_gid}",
            "--clear-groups"] if IS_ROOT else []


@contextlib.contextmanager
def private_install(package, folder):
    """Installs a .deb in a mount namespace, and gives what to put before a command to enter it."""
    (folder / "layers").mkdir()
    script = (AS_ROOT if IS_ROOT else AS_USER) + "echo installed; exec cat"
    unshare = ["unshare", "--mount"] + ([] if IS_ROOT else ["--map-root-user"])
    with subprocess.Popen([*unshare, "sh", "-ec", script, "sh", package], cwd=folder,
                          env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"installed\n"
        yield ["nsenter", f"--target={holder.pid}", "--mount"] + (
            [] if IS_ROOT else ["--user", "--preserve-credentials"])
