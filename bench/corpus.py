"""Finds the pipelines in a folder of Elastic integrations or Filebeat modules, and their samples.

A sample is what a shipper would send, with the document that is expected of it. Only the second is
on file, so the first is put together from it, the test log and the shipper's settings.
"""
import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

Doc = dict[str, Any]

# What the shipper adds to each event.
SHIPPED = ("agent", "cloud", "container", "data_stream", "ecs", "elastic_agent", "input", "tags",
           "log.file", "log.offset", "log.source", "log.flags", "event.dataset", "event.module",
           "event.timezone", "fileset", "service.type", "awscloudwatch", "aws.s3")
# Signs that the shipper has parsed the line itself, so that what it sent cannot be put together.
PARSED_BY_SHIPPER = {"rsa", "cef", "winlog"}


@dataclasses.dataclass(frozen=True)
class Sample:
    sent: Doc
    expected: Doc | None  # None when it is to be dropped
    path: Path | None = None  # when it is not for the fileset's default pipeline


@dataclasses.dataclass(frozen=True)
class Pipeline:
    name: str
    kind: str
    path: Path
    samples: list[Sample]


def flatten(value: Any, prefix: str = "") -> Doc:
    """With a dotted name for each value that is no object."""
    if not isinstance(value, dict):
        return {prefix: value}
    return {path: leaf for name, member in value.items()
            for path, leaf in flatten(member, f"{prefix}.{name}" if prefix else name).items()}


def put(doc: Doc, path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for parent in parents:
        doc = doc.setdefault(parent, {})
    doc[last] = value


def take(doc: Any, path: str) -> Any:
    """Removes a field, whose names may have dots in them, and gives its value or None."""
    if not isinstance(doc, dict) or path in doc:
        return doc.pop(path) if isinstance(doc, dict) else None
    first, _, rest = path.partition(".")
    return take(doc.get(first), rest) if rest else None


def is_under(path: str, prefixes: tuple[str, ...]) -> bool:
    return any(path == prefix or path.startswith(prefix + ".") for prefix in prefixes)


def shipped_fields(expected: Doc, prefixes: tuple[str, ...] = SHIPPED) -> Doc:
    flat = flatten(expected)
    sent = {"@timestamp": flat.get("event.created") or flat.get("@timestamp")
            or "2020-01-01T00:00:00.000Z"}
    for path, value in flat.items():
        if is_under(path, prefixes):
            put(sent, path, value)
    return sent


def read_yaml(text: str) -> Any:
    """As the cluster reads it: `=`, dates, times of day and words such as NO are text."""
    loader = yaml.CSafeLoader(text)
    loader.yaml_implicit_resolvers = {
        first: [(tag, re.compile(r"(?!.*:)" + shape.pattern, shape.flags)) for tag, shape in rules
                if not tag.endswith(("value", "timestamp"))
                and not (tag.endswith("bool") and first in "yYnNoO")]
        for first, rules in loader.yaml_implicit_resolvers.items()}
    return loader.get_single_data()


# ---- Integrations ----

def sample_event(stream: Path) -> Iterator[Sample]:
    """The published example, if it has kept the line that it came from."""
    path = stream / "sample_event.json"
    expected = json.loads(path.read_text()) if path.exists() else {}
    flat = flatten(expected)
    if isinstance(flat.get("event.original"), str) and not PARSED_BY_SHIPPER & expected.keys():
        own_host = flat.get("host.name") == flat.get("agent.name")
        sent = shipped_fields(expected, SHIPPED + (("host",) if own_host else ()))
        if "httpjson" == flat.get("input.type") and "event.created" in flat:
            put(sent, "event.created", flat["event.created"])
        yield Sample({**sent, "message": flat["event.original"]}, expected)


def pipeline_tests(stream: Path) -> Iterator[Sample]:
    """The cases in an integration's source tree."""
    for results in sorted(stream.glob("_dev/test/pipeline/*-expected.json")):
        source = Path(str(results).removesuffix("-expected.json"))
        config: Doc = {}
        for path in (source.with_name("test-common-config.yml"), Path(f"{source}-config.yml")):
            config |= (read_yaml(path.read_text()) or {}) if path.exists() else {}
        if not source.exists():
            continue
        text = source.read_text(errors="replace")
        if source.suffix == ".json":
            events = json.loads(text)["events"]
        else:
            first = (config.get("multiline") or {}).get("first_line_pattern", "")
            events = [{"message": entry} for _, entry in join_lines(text, first, True)]
        expected = json.loads(results.read_text())["expected"]
        fields = json.dumps(config.get("fields") or {})
        for event, doc in zip(events, expected if len(expected) == len(events) else []):
            for name, value in json.loads(fields).items():
                put(event, name, value)
            yield Sample(event, doc)


def integrations(folder: Path) -> Iterator[Pipeline]:
    for home in sorted(folder.rglob("elasticsearch/ingest_pipeline")):
        stream = home.parents[1]
        mains = sorted(home.glob("default.*"), reverse=True)
        if mains and stream.parent.name == "data_stream":
            package = next(part for part in reversed(stream.parts[:-2])
                           if not re.match(r"\d+\.", part))
            yield Pipeline(f"{package}/{stream.name}", "data streams", mains[0],
                           list(pipeline_tests(stream)) or list(sample_event(stream)))


# ---- Filebeat's modules ----

def join_lines(text: str, pattern: str, starts: bool) -> list[tuple[int, str]]:
    """Each entry with its offset. `pattern` fits the first lines, or else the others."""
    entries: list[tuple[int, str]] = []
    offset = 0
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        content = line.removesuffix("\n").removesuffix("\r")
        if entries and pattern and bool(re.search(pattern, content)) != starts:
            entries[-1] = entries[-1][0], f"{entries[-1][1]}\n{content}"
        else:
            entries.append((offset, content))
        offset += len(line.encode())
    return entries


def input_settings(fileset: Path) -> Doc:
    """Without the parts that depend on variables."""
    paths = sorted(fileset.glob("config/*.yml"))
    text = paths[0].read_text() if paths else ""
    text = re.sub(r"{{-? *(if (?!eq)|range ).*?{{-? *end *-?}}", "", text, flags=re.DOTALL)
    try:
        return dict(read_yaml(re.sub(r"(?m)^.*{{.*$", "", text)) or {})
    except yaml.YAMLError:
        return {}


def as_shipped(line: str, settings: Doc, sent: Doc) -> Doc:
    if any(name.startswith("json") for name in settings):
        sent["json"] = json.loads(line)
    else:
        sent["message"] = line
    for name, value in flatten(settings.get("fields") or {}).items():
        put(sent, name, value)
    for processor in settings.get("processors") or []:
        for name in processor.get("drop_fields", {}).get("fields", []):
            take(sent, name)
        for move in processor.get("rename", {}).get("fields", []):
            if (value := take(sent, move["from"])) is not None:
                put(sent, move["to"], value)
    return sent


def test_logs(fileset: Path, for_json: Path | None) -> Iterator[Sample]:
    """`for_json` is the pipeline of a fileset whose `format` is json, if it has that variable."""
    settings = input_settings(fileset)
    multiline = settings.get("multiline") or {}
    hashes = any("community_id" in path.read_text() for path in fileset.glob("config/*.yml"))
    shipped = SHIPPED + (("network.community_id",) if hashes else ())
    for results in sorted(fileset.glob("test/*-expected.json")):
        text = Path(str(results).removesuffix("-expected.json")).read_bytes().decode()
        path = for_json if "-json" in results.name else None
        pattern = "" if path else multiline.get("pattern", "")
        lines = dict(join_lines(text, pattern, bool(multiline.get("negate"))))
        for expected in json.loads(results.read_text()):
            if (line := lines.get(expected.get("log.offset"))) is not None:
                sent = as_shipped(line, settings, shipped_fields(expected, shipped))
                yield Sample(sent, expected, path)


def filesets(folder: Path) -> Iterator[Pipeline]:
    for home in sorted(folder.rglob("ingest")):
        fileset = home.parent
        if not (fileset / "manifest.yml").exists():
            continue
        manifest = read_yaml((fileset / "manifest.yml").read_text())
        defaults = {var["name"]: var.get("default") for var in manifest.get("var") or []}
        names = manifest["ingest_pipeline"]
        name = re.sub(r"{{ *\.(\w+) *}}", r"{\1}", names[0] if isinstance(names, list) else names)
        for_json = fileset / name.format(format="json") if "{format}" in name else None
        yield Pipeline(f"{fileset.parent.name}/{fileset.name}", "Beats filesets",
                       fileset / name.format(**defaults), list(test_logs(fileset, for_json)))


def find(folder: Path) -> list[Pipeline]:
    return [*integrations(folder), *filesets(folder)]


# ---- What OpenSearch can run ----

# It lacks the first three, and has other options and results for the rest.
LACKED = ("uri_parts", "registered_domain", "network_direction", "community_id", "fingerprint")


def as_copy(options: Doc) -> Doc:
    """OpenSearch's `copy` options for a `set` with `copy_from`."""
    if options.pop("override", True):
        options["override_target"] = True
    else:
        options["ignore_failure"] = True
    options["ignore_missing"] = options.pop("ignore_empty_value", False)
    options["source_field"] = options.pop("copy_from")
    options["target_field"] = options.pop("field")
    return options


def reduced(processors: list[Doc]) -> list[Doc]:
    kept = []
    for processor in processors:
        [(name, given)] = processor.items()
        options = {option: value for option, value in (given or {}).items()
                   if option != "ecs_compatibility"}
        if "copy_from" in options:
            name, options = "copy", as_copy(options)
        if handlers := reduced(options.pop("on_failure", None) or []):
            options["on_failure"] = handlers
        if name == "foreach":
            options["processor"] = next(iter(reduced([options["processor"]])), None)
        if name not in LACKED and options.get("processor", True):
            kept.append({name: options})
    return kept


def for_opensearch(main: Path, folder: Path) -> Path:
    """Writes JSON copies of a YAML pipeline and those beside it, without what OpenSearch lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in main.parent.glob("*.yml"):
        text = re.sub(r"""{{ *IngestPipeline ["']([^"']+)["'] *}}""", r"\1", path.read_text())
        body = {part: reduced(steps) for part, steps in read_yaml(text).items()
                if part in ("processors", "on_failure")}
        (folder / f"{path.stem}.json").write_text(json.dumps(body))
    return folder / f"{main.stem}.json"
