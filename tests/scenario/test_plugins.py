"""Finding, checking and listing plugins, and building one outside the tree."""
import json
import os
import shutil
import subprocess

import pytest

from support import ROOT
from support.escrow import BINARY
from support.pipelines import FILTERS


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment in which pkg-config finds nothing but a freshly installed header."""
    root = tmp_path_factory.mktemp("installed")
    call("make", "-C", BINARY.parent, "install-includeHEADERS", "install-pkgconfigDATA",
         f"DESTDIR={root}")
    return {**os.environ, "PKG_CONFIG_LIBDIR": str(next(root.rglob("escrow.pc")).parent),
            "PKG_CONFIG_SYSROOT_DIR": str(root), "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1"}


@pytest.fixture
def build_example(escrow, installed):
    """Builds the example beside the config, after an optional edit of its source."""
    def build(old="", new=""):
        folder = escrow.folder / "mine"
        shutil.copytree(ROOT / "examples/plugin", folder, ignore=shutil.ignore_patterns("*.so"))
        source = (folder / "mask.c").read_text()
        assert old in source
        (folder / "mask.c").write_text(source.replace(old, new))
        call("make", "CFLAGS=-std=c11 -Wall -Wextra -Werror", cwd=folder, env=installed)
        escrow.config["plugin_dirs"] = ["mine"]
        escrow.flow.update(file="cards.ndjson", id={"field": "id"},
                           filters=[("mask", {"field": "card", "ignore_failure": True})])
        escrow.write("cards.ndjson", '{"id":1,"card":"nº 4111 1234"}\n{"id":2}\n')
        return folder
    return build


def test_a_plugin_built_for_abi_1_0_still_filters_events(build_example, escrow, elastic):
    folder = build_example()
    call("cc", "-shared", "-fPIC", "-Werror", "-I", ROOT / "tests/golden/released", "-o", "mask.so",
         "mask.c", cwd=folder)
    escrow.run_once()
    assert elastic.docs() == {"1": {"id": 1, "card": "********1234"}, "2": {"id": 2}}


def test_a_plugin_built_against_the_installed_header_filters_events(build_example, escrow, elastic):
    build_example()
    escrow.run_once()
    assert elastic.docs() == {"1": {"id": 1, "card": "********1234"}, "2": {"id": 2}}
    assert "How many characters stay. (integer, default 4)" in escrow.run("plugins", "mask").stdout


def test_a_plugin_in_plugin_dirs_takes_the_place_of_a_bundled_one(build_example, escrow):
    folder = build_example('.name = "mask"', '.name = "trim"')
    (folder / "mask.so").rename(folder / "trim.so")
    assert escrow.run("plugins", "--json", "trim").json()[0]["path"] == str(folder / "trim.so")


@pytest.mark.parametrize("old, new, message", [
    ("ESCROW_PLUGIN_HEAD", ".abi_major = 2", "built for plugin ABI 2.0, but this escrow has 1."),
    ("ESCROW_PLUGIN_HEAD", ".abi_major = 1, .abi_minor = 99", "built for plugin ABI 1.99"),
    ("ESCROW_PLUGIN_HEAD", ".abi_major = 1", "start it with ESCROW_PLUGIN_HEAD"),
    ("escrow_plugin escrow_plugin", "escrow_plugin other", "does not export the symbol"),
    ('.name = "mask"', '.name = "veil"', 'calls itself "veil"'),
])
def test_a_wrongly_built_plugin_is_refused_at_start(build_example, escrow, old, new, message):
    build_example(old, new)
    refusal = escrow.run("check", expect=2).stderr
    assert "mine/mask.so" in refusal and message in refusal
    listing = escrow.run("plugins", expect=1)
    assert message in listing.stderr and "convert, filter" in listing.stdout


def test_a_file_that_is_no_shared_object_is_refused_at_start(build_example, escrow):
    (build_example() / "mask.so").write_text("junk")
    assert "cannot load" in escrow.run("check", expect=2).stderr


def test_the_bundled_plugins_are_listed_with_their_options(escrow):
    plugins = {plugin["name"]: plugin for plugin in escrow.invoke("plugins", "--json").json()}
    assert {name for name in plugins if plugins[name]["role"] == "filter"} >= set(FILTERS)
    assert plugins["debezium"]["role"] == "decoder"
    options = {option["name"]: option for option in plugins["convert"]["options"]}
    assert options["field"]["required"] and options["ignore_missing"]["default"] is False


def test_a_bundled_plugin_exports_only_its_descriptor(escrow):
    for plugin in escrow.invoke("plugins", "--json").json():
        symbols = call("nm", "-Dj", "--defined-only", plugin["path"]).split()
        assert [name for name in symbols if not name.startswith("_")] == ["escrow_plugin"]


@pytest.mark.parametrize("flow, message", [
    ({"format": "debezum"}, 'no decoder is named "debezum" (the nearest is "debezium"'),
    ({"format": "trim"}, '"trim" is no decoder'),
    ({"decoder": {"strict": True}}, 'unknown option "strict"'),
    ({"filters": [["upercase"]]}, 'filters[1]: no filter is named "upercase" (the nearest is "upp'),
    ({"filters": [["../plugins/drop"]]}, "no filter is named"),
    ({"filters": ("trim", {"field": "a"})}, "must be a list of filters"),
    ({"filters": [("trim", "a")]}, 'write a filter as { "name", option = value'),
    ({"filters": [["trim"]]}, 'trim: the option "field" is required'),
    ({"filters": [("trim", {"feild": "a"})]}, 'unknown option "feild" (the nearest is "field")'),
    ({"filters": [("trim", {"field": 1})]}, "field: must be a string, not a number"),
    ({"on_failure": [["drop"], ("drop", {"on_failure": [("drop", {"ignore_failure": "yes"})]})]},
     "on_failure[2]: on_failure[1]: drop: ignore_failure: must be true or false"),
])
def test_a_mistake_in_a_flow_says_where_and_what(escrow, flow, message):
    escrow.flow.update(file=escrow.write("events.ndjson", json.dumps({})), id="position", **flow)
    refusal = escrow.run("check", expect=2).stderr
    assert "main" in refusal and message in refusal
