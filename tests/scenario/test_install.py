"""escrow as its users get it: built elsewhere, installed, and run without privileges."""
import os
import shutil

import pytest

from support import ROOT
from support.escrow import BINARY
from support.installed import IS_ROOT, as_user, call, open_folder, private_install
from support.lua import to_lua

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
JOBS = len(os.sched_getaffinity(0))


@pytest.fixture
def folder():
    with open_folder() as path:
        yield path


def do_the_main_job(run, program, docs, folder, kafka, elastic):
    """`run` runs a command as the user. The job needs a decoder, filters, rules and a plugin."""
    home = folder / "home"
    home.mkdir()
    home.chmod(0o777)
    run("cp", "-r", f"{docs}/examples/plugin", f"{docs}/examples/demo/rules.lua", home)
    run("make", "-C", home / "plugin")
    (home / "escrow.lua").write_text("return " + to_lua({
        "elastic": {"urls": [elastic.cluster_url]}, "rules": "rules.lua", "plugin_dirs": ["plugin"],
        "flows": [{"name": "main", "kafka": kafka.source(), "index": elastic.index,
                   "format": "debezium", "filters": [
                       ("uppercase", {"field": "lang"}), ("mask", {"field": "card"}),
                       ("date", {"field": "at", "formats": ["yyyy-MM-dd HH:mm"],
                                 "timezone": "Europe/Berlin", "target_field": "at"})]}]}))
    elastic.create({"retweets": "long"})
    for id, retweets in (1, 7), (2, "n/a"):
        kafka.send({"id": id}, {"op": "c", "source": {}, "before": None, "after": {
            "lang": "en", "card": "12345678", "at": "2020-07-01 12:00", "retweets": retweets}})

    run(program, "run", "--once", "-c", home / "escrow.lua")

    doc = {"lang": "EN", "card": "****5678", "at": "2020-07-01T12:00:00.000+02:00"}
    assert elastic.docs() == {"1": {**doc, "retweets": 7}, "2": {**doc, "retweets": 0}}
    assert kafka.committed() == 2
    assert (home / "ledger").stat().st_uid != 0
    run(program, "verify", "-c", home / "escrow.lua")
    assert run(program, "plugins") == call(BINARY, "plugins")


def test_a_clone_installs_and_does_the_main_job(folder, kafka, elastic):
    clone, prefix = folder / "clone", folder / "prefix"
    call("git", "clone", "--depth=1", ROOT.as_uri(), clone)
    call("autoreconf", "-i", cwd=clone)
    call("./configure", f"--prefix={prefix}", "--disable-dependency-tracking", "CFLAGS=-O0",
         cwd=clone)
    call("make", f"-j{JOBS}", "install", cwd=clone)

    config = prefix / "etc/escrow/escrow.lua"
    edited = config.read_text() + "-- the operator's\n"
    config.write_text(edited)
    call("make", "uninstall", cwd=clone)
    assert [path for path in prefix.rglob("*") if path.is_file()] == [config]
    call("make", "install", cwd=clone)
    assert config.read_text() == edited
    shutil.rmtree(clone)

    def run(*argv):
        return call(*as_user("nobody"), *argv, cwd="/",
                    env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    assert f"{config} is valid" in run(prefix / "bin/escrow", "check")
    do_the_main_job(run, prefix / "bin/escrow", prefix / "share/doc/escrow", folder, kafka, elastic)


def build_package(folder):
    """From the files that the release tarball has."""
    source = folder / "source"
    call("make", "-C", BINARY.parent, "distdir", f"distdir={source}", env=os.environ)
    call("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=source,
         env={"DEB_BUILD_OPTIONS": f"nocheck noopt noautodbgsym parallel={JOBS}",
              "DEB_CFLAGS_APPEND": "-g0"})
    shutil.rmtree(source)
    version = call(BINARY, "--version").split()[1]
    package, = folder.glob(f"escrow_{version}_*.deb")
    return package


def check_the_maintainer_scripts(inside, package):
    assert call(*inside, "stat", "-c", "%U:%G %a", "/etc/escrow", "/var/lib/escrow") == \
        "root:escrow 750\nescrow:escrow 700\n"
    assert call(*inside, "systemctl", "is-enabled", "escrow", expect=1) == "disabled\n"
    call(*inside, "systemd-analyze", "verify", "escrow.service")

    call(*inside, "sh", "-c", "echo '-- mine' >>/etc/escrow/escrow.lua; : >/var/lib/escrow/kept")
    call(*inside, "dpkg", "--no-triggers", "--install", package)
    assert call(*inside, "tail", "-1", "/etc/escrow/escrow.lua") == "-- mine\n"
    call(*inside, "dpkg", "--no-triggers", "--purge", "escrow")
    call(*inside, "sh", "-c", "test ! -e /etc/escrow && test -e /var/lib/escrow/kept")


def test_the_debian_package_installs_and_does_the_main_job(folder, kafka, elastic):
    package = build_package(folder)
    call("lintian", "--fail-on=error", package, env={"HOME": str(folder)})
    depends = call("dpkg-deb", "--field", package, "Depends")
    # Only plugins need the last two.
    for needed in "librdkafka", "libmimalloc", "tzdata", "libavro", "libunistring":
        assert needed in depends
    assert "/etc/escrow/escrow.lua" in call("dpkg-deb", "--info", package, "conffiles").split()

    with private_install(package, folder) as inside:
        user = ["setpriv", "--reuid=escrow", "--regid=escrow", "--clear-groups"] if IS_ROOT else \
            ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]

        def run(*argv):
            return call(*inside, *user, *argv)
        do_the_main_job(run, "escrow", "/usr/share/doc/escrow", folder, kafka, elastic)
        if IS_ROOT:
            assert "/etc/escrow/escrow.lua is valid" in run("escrow", "check")
            check_the_maintainer_scripts(inside, package)
