"""Every example in the manual is loaded or run. test_runbooks.py follows the walk-throughs."""
import re
import shlex
import shutil
import subprocess

import pytest

from support import ROOT, dead_letters
from support.escrow import BINARY, Escrow
from support.manual import PAGES, Reader, blocks

pytestmark = pytest.mark.full_cluster
BLOCKS = [block for page in PAGES for block in blocks(page)]
WALK_THROUGHS = ("docs/getting-started.md", "docs/operations.md", "docs/logstash.md")
# test_site_search.py takes that example's steps, and test_install.py those of installing.
ELSEWHERE = ("docs/rebuild.md",
             *WALK_THROUGHS, "examples/site-search/README.md", "docs/install.md")
# These install, build, or run the tests themselves. Only their syntax and their files are checked.
NOT_TYPED = re.compile(r"\b(scripts/|bench/|pytest|make\b)")


def written_in(language):
    return [block for block in BLOCKS if block.language == language]


def typed(block):
    return [command for command, _ in block.commands() if not NOT_TYPED.search(command)]


def test_no_block_escapes_these_tests():
    runbooks = (ROOT / "tests/scenario/test_runbooks.py").read_text()
    for block in BLOCKS:
        assert block.language in ("lua", "sh", "console", "json", "c", "python", "text", ""), block
        if block.language in ("text", ""):
            assert not re.search(r"(?m)^(\$ |escrow |return \{|rule\()", block.text), \
                f"{block}: name the block's language"
        if block.page in WALK_THROUGHS[1:] and block.commands():
            assert f'"{block.heading}"' in runbooks, f"{block}: follow it in test_runbooks.py"


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)",
                                       (ROOT / page).read_text()):
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), f"{page}: no {path}"
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"(?m)^#+ (.*)", target.read_text())], \
                f"{page}: no {path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in readme] == []


def test_every_flag_that_is_named_exists(tmp_path):
    """In the text too, and in the lines that no test can type."""
    reference = Escrow(tmp_path, {}).invoke("--reference").stdout
    flags = {command: {"--help", *re.findall(r"(?m)^\| `(--[\w-]+)", section)} for command, section
             in re.findall(r"(?ms)^### `escrow (\w+)(.*?)(?=^#)", reference)}
    for page in PAGES:
        text = (ROOT / page).read_text().replace("\\\n", "")
        for command, rest in re.findall(rf"\bescrow ({'|'.join(flags)}) ([^`|#\n]*)", text):
            assert set(re.findall(r"(?<!\S)--[\w-]+", rest)) <= flags[command], (page, rest)


def test_every_shell_example_parses_and_names_real_scripts():
    for block in written_in("sh") + written_in("console"):
        for command, _ in block.commands():
            subprocess.run(["bash", "-nc", command], check=True)
            for script in re.findall(r"\b(?:scripts|tests|examples)/[\w./-]+|\bbench/run", command):
                assert (ROOT / script).exists(), block


@pytest.mark.parametrize("language, sources", [("c", "examples/plugin/*.c"),
                                               ("python", "tests/scenario/*.py")])
def test_code_is_quoted_from_files_that_the_tests_run(language, sources):
    files = [{line.strip() for line in path.read_text().split("\n")} for path in ROOT.glob(sources)]
    for block in written_in(language):
        lines = {line.strip() for line in block.text.split("\n")}
        assert any(lines <= file for file in files), block


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    """A folder that is as if escrow were installed, with the example plugin built in it."""
    folder = tmp_path_factory.mktemp("mask")
    shutil.copy(ROOT / "examples/plugin/mask.c", folder)
    (folder / "escrow.pc").write_text(
        f"Name: escrow\nDescription:\nVersion: 0\nCflags: -I{shlex.quote(str(ROOT / 'src/abi'))}\n")
    build, = (command for block in blocks("docs/plugins.md") for command in typed(block)
              if command.startswith("cc "))
    subprocess.run(["bash", "-c", f"export PKG_CONFIG_LIBDIR=.; {build}"], cwd=folder, check=True)
    return folder


def as_config(text):
    """The whole config that a Lua example is a part of."""
    first = re.match(r"(?:--.*\n)*(\w+|\{)", text)[1]
    part = text.rstrip() + "\n"
    if first == "return":
        return text
    if first == "rule":
        part = 'rules = "rules.lua"'
    elif first in ("filters", "decoder", "kafka", "sql", "verify"):
        source = "" if first in ("kafka", "sql") else \
            'kafka = { brokers = "127.0.0.1:9092", topics = "tweets" },'
        kind = {"decoder": 'format = "debezium",', "sql": ""}.get(first, 'id = "key",')
        part = f'flows = {{ {{ name = "tweets", {source} {kind} {part} }} }}'
    elif first == "{":
        part = f"flows = {{ {part} }}"
    elastic = "" if first == "elastic" else 'elastic = { urls = "http://127.0.0.1:9200" },'
    return f"return {{ {elastic} {part} }}"


@pytest.mark.parametrize("block", written_in("lua"), ids=str)
def test_a_lua_example_is_valid(block, mask, kafka_server, tmp_path):
    escrow = Escrow(tmp_path, {})
    escrow.env.update(dict.fromkeys(re.findall(r'env\("(\w+)"', block.text), "secret"),
                      DATABASE_URL="postgresql://127.0.0.1:1/none")
    shutil.copy(mask / "mask.so", tmp_path)
    escrow.write("rules.lua", block.text if "rule(" in block.text else "")
    for name in re.findall(r'"([\w-]+\.json)"', block.text):
        escrow.write(name, "{}")
    for name in re.findall(r'"([\w-]+\.yml)"', block.text):
        escrow.write(name, "processors: []")
    config = re.sub(r'brokers = ".*?"', f'brokers = "{kafka_server}"', as_config(block.text))
    escrow.write("escrow.lua", re.sub(r'"/[\w/]+\.pem"', '"/etc/ssl/certs/ca-certificates.crt"',
                                      config))
    assert escrow.invoke("check").stdout.startswith("config: ")


def test_the_cases_pass_with_the_config_and_rules_of_getting_started(kafka, elastic, escrow):
    reader = Reader(escrow, kafka, elastic)
    for block in blocks("docs/getting-started.md"):
        if block.file_name:
            reader.write(block.file_name, block.text)
    assert {block.page for block in written_in("json")} == {"docs/rules.md"}
    for block in written_in("json"):
        assert ", 0 failed" in escrow.invoke("test", input=block.text).stdout


def a_dead_letter(reader, elastic, request):
    (reader.escrow.folder / "dead_letter_queue/main").mkdir(parents=True)
    reader.escrow.write("dead_letter_queue/main/1.log", dead_letters.segment([dead_letters.entry(
        {"n": 1}, dead_letters.reason(elastic.index, {"n": 1}, id="dead"))]))


def a_pipeline(reader, elastic, request):
    elastic.pipeline({"uppercase": {"field": "lang"}})
    reader.escrow.flow["filters"] = reader.localise("tweets.json")
    reader.escrow.write_config()


def a_monitor(reader, elastic, request):
    reader.escrow.config["monitor"] = {"listen": "127.0.0.1:0"}
    reader.escrow.start()
    address = reader.escrow.wait_for_log(r"monitor.*?(127\.0\.0\.1:\d+)")[1]
    reader.places = {r"127\.0\.0\.1:9202": address, **reader.places}


def a_plugin(reader, elastic, request):
    shutil.copytree(request.getfixturevalue("mask"), reader.escrow.folder, dirs_exist_ok=True)
    reader.escrow.env["PKG_CONFIG_LIBDIR"] = "."


def a_table(reader, elastic, request):
    postgres = request.getfixturevalue("postgres")
    postgres.execute(f"CREATE TABLE {elastic.index} AS SELECT 42 AS id, now() AS updated_at")
    postgres.execute("CREATE TABLE items (id int PRIMARY KEY)")
    reader.places.update({r"postgresql://\S+": postgres.url, r"\bposts\b": elastic.index})
    flow = reader.escrow.flow
    kafka = {**flow["kafka"], "topics": [reader.kafka.create_topic("-items")],
             "group": elastic.index + "-items"}
    reader.escrow.config["flows"].append({**flow, "name": "items", "kafka": kafka,
                                          "format": "debezium",
                                          "index": elastic.create(suffix="-items")})
    reader.escrow.write_config()


PROPS = {"docs/import.md": a_dead_letter, "docs/pipelines.md": a_pipeline,
         "docs/verify.md": a_table, "docs/monitoring.md": a_monitor, "docs/plugins.md": a_plugin}


@pytest.mark.parametrize("page", sorted({block.page for block in BLOCKS
                                         if typed(block) and block.page not in ELSEWHERE}))
def test_a_pages_commands_do_their_job(page, kafka, elastic, escrow, request):
    """On a flow `tweets` that has delivered one document. None may end with status 2."""
    reader = Reader(escrow, kafka, elastic)
    escrow.flow["name"] = kafka.topic
    kafka.send("42", {"lang": "en"})
    escrow.run_once()
    for name in "tweets", "events", "cases":
        escrow.write(reader.localise(f"{name}.ndjson"), '{"id": 42, "lang": "en"}\n')
    (escrow.folder / "escrow").symlink_to(BINARY)
    if page in PROPS:
        PROPS[page](reader, elastic, request)
    for block in blocks(page):
        for command in typed(block):
            reader.type(command)
