"""What test_processors_differential.py cannot ask OpenSearch: other processors, files, limits."""
import base64
import hashlib
import ipaddress
import json
import random
import shutil
import struct

import pytest
import yaml

from support.product_lines import PACKET, SESSION, cells
from test_filters import changes, offline, results
from test_filters_differential import by_escrow
from test_processors_differential import SEED, UAP_TESTS, module

LINE = ('10.1.2.3 - bo [10/Oct/2020:13:55:36 -0700] "GET /a?b=1 HTTP/1.1" 200 5000000000 "-" '
        '"curl/8.0"')
FOX = "The quick brown fox jumps over the lazy dog"
FLOW = {"source": {"ip": "123.124.125.126", "port": 12345},
        "destination": {"ip": "55.56.57.58", "port": "80"}}


def in_base64(digest):
    return base64.b64encode(digest).decode()


def added(escrow, cases):
    """For each processor and document, the fields that it adds, or else why it fails."""
    changes = by_escrow(escrow, [({"processors": [processor]}, [doc]) for processor, doc in cases])
    return [{name: value for name, value in change["doc"].items() if doc.get(name) != value}
            if change["outcome"] == "index" else change["error"]["reason"]
            for change, (_, doc) in zip(changes, cases)]


def check_table(escrow, name, options, table):
    """`table` has what the processor adds for each value of the field `a`."""
    assert dict(zip(table, added(escrow, [({name: {"field": "a", **options}}, {"a": text})
                                          for text in table]))) == table


def test_uri_parts(escrow):
    def url(**parts):
        return {"url": parts}
    check_table(escrow, "uri_parts", {"keep_original": False}, {
        "http://me:pw@www.example.com:80/foo.gif?k=v%20w&l=2#top": url(
            scheme="http", user_info="me:pw", username="me", password="pw", port=80,
            query="k=v w&l=2",
            domain="www.example.com", path="/foo.gif", extension="gif", fragment="top"),
        "/v1.2/caf%C3%A9": url(path="/v1.2/café"),
        "ldap://[2001:db8::7]/c=GB?one": url(scheme="ldap", domain="[2001:db8::7]", path="/c=GB",
                                             query="one"),
        "mailto:bo@example.com": url(scheme="mailto"),
        "https://under_score.example/": url(scheme="https", path="/"),
        "HTTP://h.example:81/a b%20.txt?x={}": url(scheme="http", domain="h.example", port=81,
                                                   path="/a b%20.txt", extension="txt",
                                                   query="x={}"),
        "/a b": "unable to parse URI [/a b]", "/100%": "unable to parse URI [/100%]"})


def test_uri_parts_can_replace_its_field(escrow):
    offline(escrow, [("uri_parts", {"field": "a", "remove_if_successful": True})])
    assert results(escrow, {"a": "/"}) == [{"url": {"path": "/", "original": "/"}}]


def test_registered_domain(escrow):
    def parts(domain, registered, top, sub=None):
        found = {"domain": domain, "registered_domain": registered, "top_level_domain": top,
                 "subdomain": sub}
        return {"d": {name: text for name, text in found.items() if text}}
    unknown = "unable to set domain information for document"
    check_table(escrow, "registered_domain", {"target_field": "d", "ignore_missing": False}, {
        "a.b.example.ac.uk": parts("a.b.example.ac.uk", "example.ac.uk", "ac.uk", "a.b"),
        "example.com": parts("example.com", "example.com", "com"), "com": parts("com", None, "com"),
        "bo.github.io": parts("bo.github.io", "github.io", "io", "bo"),
        "WWW.example.org": parts("WWW.example.org", "example.org", "org", "WWW"),
        "www.bücher.de": parts("www.bücher.de", "bücher.de", "de", "www"),
        "host.nosuchsuffix": unknown, "10.0.0.1": unknown, ".com": unknown, "": unknown})
    check_table(escrow, "registered_domain", {},
                {"example.com": parts("example.com", "example.com", "com")["d"], "localhost": {}})


def test_network_direction_agrees_with_pythons_networks(escrow):
    dice = random.Random(SEED)
    named = {"loopback": ["127.0.0.0/8", "::1"], "multicast": ["224.0.0.0/4", "ff00::/8"],
             "private": ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8"],
             "link_local_unicast": ["169.254.0.0/16", "fe80::/10"],
             "unspecified": ["0.0.0.0", "::"],
             **{cidr: [cidr]
                for cidr in ["172.32.0.0/11", "2001:db8::/33", "8.8.8.8", "0.0.0.0/0"]}}
    networks = [ipaddress.ip_network(cidr) for ranges in named.values() for cidr in ranges]
    edges = [address for network in networks if network.prefixlen
             for address in (network[0], network[-1], max(network[0], network[0].__class__(1)) - 1)]
    docs, wanted = [], []
    for _ in range(400):
        inside, ends = dice.sample(sorted(named), 2), dice.choices(edges, k=2)
        docs.append({"source": {"ip": str(ends[0])}, "destination": {"ip": str(ends[1])},
                     "n": inside})
        internal = tuple(any(end in ipaddress.ip_network(cidr) for name in inside
                             for cidr in named[name]) for end in ends)
        wanted.append({(True, True): "internal", (True, False): "outbound",
                       (False, True): "inbound",
                       (False, False): "external"}[internal])
    offline(escrow, [("network_direction", {"internal_networks_field": "n"})])
    assert [doc["network"]["direction"] for doc in results(escrow, *docs)] == wanted
    assert len(set(wanted)) == 4


def test_the_results_in_elasticsearchs_documentation(escrow):
    user = {"last_name": "Smith", "first_name": "John", "date_of_birth": "1980-01-15",
            "is_active": True}
    hashed = {"community_id": "1:9qr9Z1LViXcNwtLVOHZ3CL8MlyM="}
    assert added(escrow, [
        ({"fingerprint": {"fields": ["user"]}}, {"user": user}),
        ({"community_id": {}}, {**FLOW, "network": {"transport": "TCP"}}),
        ({"community_id": {}}, {**FLOW, "network": {"iana_number": "6"}}),
        ({"community_id": {}}, FLOW),
        ({"network_direction": {"internal_networks": ["public", "{{b}}"]}}, FLOW),
        ({"bytes": {"field": "a"}}, {"a": "1.5kb"}),
        ({"dot_expander": {"field": "*", "override": True}}, {"a.b": 1, "a": {"b": 2}, "c.d.e": 3}),
    ]) == [{"fingerprint": "WbSUPW4zY1PBPehh2AA/sSxiRjw="},
           {"network": {"transport": "TCP", **hashed}}, {"network": {"iana_number": "6", **hashed}},
           {}, {"network": {"direction": "internal"}}, {"a": 1536},
           {"a": {"b": 1}, "c": {"d": {"e": 3}}}]


def test_append_copies_and_leaves_out_empty_values(escrow):
    doc = {"a": ["x", "", None], "b": 1}
    assert added(escrow, [({"append": {"field": "b", **options}}, doc) for options in [
        {"copy_from": "a"}, {"copy_from": "a", "ignore_empty_values": True}, {"copy_from": "c"},
        {"copy_from": "c", "ignore_empty_values": True}]]) == [
        {"b": [1, "x", "", None]}, {"b": [1, "x"]}, "field [c] not present as part of path [c]", {}]


def test_keeping_only_some_fields_keeps_the_id_that_a_filter_set(escrow):
    offline(escrow, [("set", {"field": "_id", "copy_from": "a"}), ("remove", {"keep": "b"})])
    change, = changes(escrow, {"a": "mine", "b": 1})
    assert (change["id"], change["doc"]) == ("mine", {"b": 1})


def test_fingerprint_hashes_javas_bytes_of_each_value(escrow):
    doc = {"a": [7, 2 ** 40, 0.5, None], "b": {"z": False, "é": "x"}, "none": []}
    raw = b"pepper\0" + b"\0".join([struct.pack("<i", 7), struct.pack("<q", 2 ** 40),
                                    struct.pack("<d", 0.5), b"", b"z", b"\2", "é".encode(), b"x"])
    options = {"fields": ["b", "gone", "a"], "salt": "pepper", "ignore_missing": True}
    methods = ["MD5", "SHA-1", "SHA-256", "SHA-512"]
    assert added(escrow,
                 [({"fingerprint": {**options, "method": method}}, doc) for method in methods]
                 + [({"fingerprint": {"fields": "none", "salt": FOX, "method": "MurmurHash3"}},
                     doc),
                    ({"fingerprint": {"fields": ["gone"]}}, doc)]) == [
        *({"fingerprint": in_base64(hashlib.new(method.replace("-", ""), raw).digest())}
          for method in methods),
        {"fingerprint": in_base64(bytes.fromhex("e34bbc7bbc071b6c7a433ca9c49a9347"))},
        "missing field [gone] when calculating fingerprint"]


def test_user_agent_passes_the_tests_of_uap_core(escrow):
    def cases(name):
        return yaml.load((UAP_TESTS / f"test_{name}.yaml").read_text(),
                         yaml.CSafeLoader)["test_cases"]
    offline(escrow, [("user_agent", {"field": "a"})])
    browsers, systems = cases("ua"), cases("os")
    found = [doc["user_agent"] for doc in results(
        escrow, *({"a": case["user_agent_string"]} for case in browsers + systems))]
    assert [agent["name"] for agent in found[:len(browsers)]] == [c["family"] for c in browsers]
    assert [agent.get("os", {"name": "Other"})["name"] for agent in found[len(browsers):]] == \
        [case["family"] for case in systems]


def test_user_agent_tells_the_type_of_device(escrow):
    webkit = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.0 Mobile/15E148 Safari/604.1"
    types = {"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0": "Desktop",
             f"Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) {webkit}": "Phone",
             f"Mozilla/5.0 (iPad; CPU OS 17_0 like Mac OS X) {webkit}": "Tablet",
             "Mozilla/5.0 (compatible; Googlebot/2.1)": "Robot", "curl/8.5.0": "Other"}
    offline(escrow, [("user_agent", {"field": "a", "properties": "device",
                                     "extract_device_type": True})])
    found = [doc["user_agent"] for doc in results(escrow, *({"a": text} for text in types))]
    assert [agent.pop("device")["type"] for agent in found] == list(types.values())
    assert not any(found)


def test_grok_fills_ecs_fields(escrow):
    check_table(escrow, "grok", {"patterns": "%{HTTPD_COMBINEDLOG}", "ecs_compatibility": "v1"}, {
        LINE: {"source": {"address": "10.1.2.3"}, "user": {"name": "bo"},
               "url": {"original": "/a?b=1"},
               "timestamp": "10/Oct/2020:13:55:36 -0700", "user_agent": {"original": "curl/8.0"},
               "http": {"request": {"method": "GET"}, "version": "1.1",
                        "response": {"status_code": 200, "body": {"bytes": 5000000000}}}}})


@pytest.mark.parametrize("name, line, fields", [
    ("NAGIOSLOGLINE", "[1700000000] SERVICE ALERT: web1;Disk;DOWN;SOFT;2;full",
     {"service": {"name": "Disk", "state": "DOWN"}, "message": "full"}),
    ("BACULA_LOG", "03-Mar 23:05 dir JobId 12: Start Backup JobId 12, Job=Web",
     {"bacula": {"job": {"id": "12", "name": "Web"}}}),
    ("EXIM", "2024-03-03 23:05:09 1a2B3c-000AbC-Zz <= a@example.org H=[192.0.2.9]:50 P=esmtp",
     {"source": {"ip": "192.0.2.9", "port": 50}, "network": {"protocol": "esmtp"}}),
    ("IPTABLES", PACKET, {"destination": {"ip": "10.0.0.1", "port": 22,
                                          "mac": "00:1a:2b:3c:4d:5e"}}),
    ("ZEEK_CONN", cells(f"{SESSION} 443 tcp - 1.5 7 9 SF T F 0 Dd 9 5000000000 8 9400 -"),
     {"source": {"ip": "10.0.0.1", "port": 50123, "packets": 9, "bytes": 5000000000},
      "network": {"transport": "tcp"}}),
    ("ZEEK_DNS", cells(f"{SESSION} 53 udp 7 0.1 a.org 1 IN 1 A - - F F T T 0 - - F"),
     {"dns": {"id": 7, "question": {"name": "a.org", "type": "A"}}}),
    ("ZEEK_HTTP", cells(f"{SESSION} 80 1 GET a.org /b - 1.1 curl - 0 5 200 OK - - (empty) "
                        "- - - - - - Fx1 - text/html"),
     {"url": {"domain": "a.org", "original": "/b"}, "user_agent": {"original": "curl"}}),
    ("ZEEK_FILES", cells("1.5 Fx1 192.0.2.9,192.0.2.8 - CAb1 HTTP 0 MD5 - a.txt 0.5 - F 5 5 0 0 F "
                         "- 01ab - - -"),
     {"server": {"ip": "192.0.2.9"},
      "file": {"name": "a.txt", "size": 5, "hash": {"md5": "01ab"}}}),
    ("CLOUDFRONT_ACCESS_LOG", cells("2024-03-03 23:05:09 LHR62-C2 512 192.0.2.9 GET a.org /b 000 - "
                                    "curl x=1 - Hit Ab1 a.org https 70 0.002 - TLSv1.3 AES Hit"),
     {"url": {"domain": "a.org", "path": "/b", "query": "x=1"},
      "http": {"request": {"method": "GET"}}})])
def test_grok_fills_the_ecs_fields_of_products(escrow, name, line, fields):
    [found] = added(escrow, [({"grok": {"field": "a", "patterns": [f"%{{{name}}}"],
                                        "ecs_compatibility": "v1"}}, {"a": line})])
    assert {field: found[field] for field in fields} == fields


def test_grok_reads_files_of_patterns_and_tells_which_pattern_matched(escrow):
    escrow.write("first",
                 "\ufeff# ours\r\n\r\nID  [a-z]+\r\nPAIR %{ID:[x][key]}=%{INT:[x][n]:int}\r\n")
    escrow.write("second", "ID\t[a-z]{2}\nWHO (?<[x][who]>\\w+)")
    offline(escrow, [("grok", {"field": "a", "patterns": ["^%{PAIR}$", "^by %{WHO}"],
                               "pattern_files": ["first", "second"], "trace_match": True}),
                     ("set", {"field": "a", "copy_from": "_ingest._grok_match_index"})])
    assert results(escrow, {"a": "ab=1"}, {"a": "by bo"}, {"a": "abc=1"}) == [
        {"a": "0", "x": {"key": "ab", "n": 1}}, {"a": "1", "x": {"who": "bo"}},
        "Provided Grok expressions do not match field value: [abc=1]"]


@pytest.mark.parametrize("pattern, text", [
    ("^(?:a+)+$", "a" * 60 + "!"), ("%{DATA:a} %{DATA:b} %{DATA:c} \\d", "w " * 3000),
    ("[a-z]++(?<!w)", "w" * 2_000_000)], ids=["exponential", "polynomial", "quadratic"])
def test_a_runaway_pattern_fails_to_its_handler(escrow, pattern, text):
    told = ("set", {"field": "a", "value": "{{_ingest.on_failure_message}}"})
    offline(escrow, [("grok", {"field": "a", "patterns": pattern, "on_failure": [told]})])
    assert "too costly" in results(escrow, {"a": text})[0]["a"]


def test_a_runaway_of_many_matches_fails_too(escrow):
    offline(escrow, [("gsub", {"field": "a", "pattern": "[a-z]++\\d|w", "replacement": ""})])
    assert "too costly" in results(escrow, {"a": "w" * 2_000_000})[0]


def test_a_long_line_is_no_runaway(escrow):
    words = 'say "hi" é ' * 100_000
    offline(escrow, [("grok", {"field": "a", "patterns": ["%{IP:ip} %{QS:quoted} %{DATA:a}end$"]})])
    quoted = json.dumps(words, ensure_ascii=False)
    assert results(escrow, {"a": f"{words}::1 {quoted} {words}end"}) == [
        {"a": words, "ip": "::1", "quoted": quoted}]


TABLES = {
    "plain.csv": 'code,name,note\n200,OK,\n404,"Not, ""found""","two\nlines"\n',
    "excel.CSV": '\ufeff\r\ncode;name;note;;\r\n200; OK ;;;\r\n;;;;\r\n'
                 '"404";"Not, ""found""";"two\nlines";;\r\n200;OK\r\n\r\n',
    "tabs.tsv": 'name\tnote\tcode\nOK\t\t200\nNot, "found"\t"two\nlines"\t404',
    "rows.json": '\ufeff[{"code": 200, "name": "OK"},\r\n'
                 '{"name": "Not, \\"found\\"", "code": "404", "note": "two\\nlines"}]',
    "rows.yml": '- {code: 200, name: OK}\r\n- code: 404\r\n  name: Not, "found"\r\n'
                '  note: "two\\nlines"\r\n'}


@pytest.mark.parametrize("name", TABLES)
def test_lookup_reads_a_table_however_it_was_saved(escrow, name):
    escrow.write(name, TABLES[name])
    options = {"field": "a", "file": name, "key": "code"}
    missing = {"name": 'Not, "found"', "note": "two\nlines"}
    assert added(escrow, [({"lookup": {**options, **more}}, {"a": key}) for more, key in [
        ({"target_field": "t"}, 200), ({"target_field": "t"}, "404"), ({"target_field": "t"}, 500),
        ({"value": "name"}, [200, 500]), ({"value": "name", "target_field": "t"}, [500, "200"]),
        ({"value": "name", "default": 0}, 500)]]) == [
        {"t": {"name": "OK"}}, {"t": missing}, {}, {"a": ["OK", 500]}, {"t": [None, "OK"]},
        {"a": 0}]


def test_lookup_takes_a_large_map_of_any_values(escrow):
    escrow.write("map.json", json.dumps({f"k{n}": [n] for n in range(200_000)}))
    escrow.write("map.yaml", "en: English\n7: {days: 7}\n")
    assert added(escrow, [({"lookup": {"field": "a", "file": file}}, {"a": key}) for file, key in [
        ("map.json", "k199999"), ("map.yaml", "en"), ("map.yaml", 7)]]) == [
        {"a": [199999]}, {"a": "English"}, {"a": {"days": 7}}]


def test_bad_options_and_files_are_refused_with_their_cause(escrow):
    def lookup(name, content, **options):
        escrow.write(name, content)
        return {"lookup": {"field": "a", "file": name, **options}}

    def grok(pattern, **options):
        return {"grok": {"field": "a", "patterns": ["a", pattern], **options}}
    escrow.write("bad.mmdb", "text")
    escrow.write("bad-patterns", "GOOD a\nBAD\n")
    escrow.config["geoip_dirs"] = [str(escrow.folder)]
    refusals = {
        "patterns[2]: there is no pattern NOPE": grok("%{NOPE}"),
        "contains itself": grok("%{A}", pattern_definitions={"A": "%{B}", "B": "x%{A}"}),
        "expands to more than": grok("%{A0}", pattern_definitions={
            **{f"A{n}": f"%{{A{n + 1}}}" * 9 for n in range(30)}, "A30": "a"}),
        "(?m) lets a dot": grok("(?s)."), "a ( is never closed": grok("(a"),
        "bad-patterns: line 2": grok("a", pattern_files="bad-patterns"),
        "there is no file": grok("a", pattern_files="absent"),
        "one %{*a} and one %{&a}": {"dissect": {"field": "a", "pattern": "%{*a} %{b}"}},
        "not a MaxMind database": {"geoip": {"field": "a", "database_file": "bad.mmdb"}},
        'no property "town"': {"geoip": {"field": "a", "properties": "town"}},
        "[10.0.0.0/33] is no address": {"network_direction": {"internal_networks": "10.0.0.0/33"}},
        "[basic_t_time] is not supported": {"date": {"field": "a", "formats": "basic_t_time"}},
        "section [a] is never closed": {"set": {"field": "a", "value": "{{#a}}"}},
        "{{> part}} is not supported": {"set": {"field": "a", "value": "{{> part}}"}},
        'row 3: the key "x" has two values': lookup("twice.csv", "k,v\nx,1\nx,2\n"),
        "row 2: it has 3 cells": lookup("wide.csv", "k,v\nx,1,2\n"),
        "row 1: the first row must name": lookup("titled.csv", "Our table\nk,v\n"),
        'no column "id"': lookup("keyless.csv", "k,v\n", key="id"),
        "not text in UTF-8": lookup("wide-characters.csv", "k,v\n".encode("utf-16")),
        'with the option "key"': lookup("rows.json", "[]"),
        "must end in .csv": lookup("table.xlsx", "")}
    offline(escrow, escrow.write("all.json", json.dumps({"processors": list(refusals.values())})))
    refusal = escrow.run("check", expect=2).stdout
    assert [cause for cause in refusals if cause not in refusal] == [], refusal


def test_a_date_format_that_can_read_nothing_is_passed_over_with_a_warning(escrow):
    offline(escrow, [("date", {"field": "a", "formats": [
        "ISO_INSTANT", "yyyy-mm-dd HH:mm", "MM/dd/YY",
        "d MMM yyyy H:mm zzzz"]})])
    assert escrow.run("check").stderr.count("It will match no date") == 2
    dates = results(escrow, {"a": "2020-05-06 11:05"}, {"a": "09/04/21"},
                    {"a": "1 Jul 2020 12:00 Pacific Daylight Time"})
    assert [dates[0]] + [doc["@timestamp"] for doc in dates[1:]] == [
        "unable to parse date [2020-05-06 11:05]", "2021-09-04T00:00:00.000Z",
        "2020-07-01T19:00:00.000Z"]


def deliver(kafka, elastic, escrow, id, doc):
    kafka.send_all([(id, doc)])
    return escrow.wait_until(lambda: elastic.docs().get(id))


def test_changed_files_are_used_without_a_restart_and_bad_ones_are_not(kafka, elastic, escrow):
    def change(name, content, logged):
        before = escrow.log.count(logged)
        escrow.write(name, content)
        escrow.wait_until(lambda: escrow.log.count(logged) > before)
    escrow.write("teams.csv", "user,team\nbo,red\n")
    escrow.write("patterns", "WHO %{WORD:user}")
    escrow.flow["filters"] = [
        ("grok", {"field": "a", "patterns": "%{WHO}", "pattern_files": "patterns"}),
        ("lookup", {"field": "user", "file": "teams.csv", "value": "team", "target_field": "team"})]
    escrow.start()
    assert deliver(kafka, elastic, escrow, "1", {"a": "bo al"})["team"] == "red"
    change("teams.csv", "user,team\nbo,blue\nal,green\n", "loaded ")
    change("teams.csv", 'user,team\nbo,"cut', "teams.csv: row 2: Unmatched quote")
    change("patterns", "WHO (", "loaded ")
    assert deliver(kafka, elastic, escrow, "2", {"a": "bo al"})["team"] == "blue"
    change("patterns", "WHO %{WORD:user}$", "loaded ")
    assert deliver(kafka, elastic, escrow, "3", {"a": "bo al"})["team"] == "green"
    assert "the changed pattern file is not used" in escrow.log


@pytest.mark.full_cluster
def test_geoip_fails_until_its_database_comes_and_survives_an_overwrite(kafka, elastic, escrow):
    told = ("set", {"field": "why", "value": "{{_ingest.on_failure_message}}"})
    escrow.config["geoip_dirs"] = ["/nonexistent", str(escrow.folder)]
    escrow.flow["filters"] = [("geoip",
                               {"field": "a", "database_file": "ip.mmdb", "on_failure": [told]})]
    escrow.start()
    assert "there is no file /nonexistent/ip.mmdb or " in \
        deliver(kafka, elastic, escrow, "1", {"a": "8.8.8.8"})["why"]
    for count, (kind, name, value) in enumerate([("ASN", "asn", 15169),
                                                 ("Country", "country_iso_code", "US")], 1):
        shutil.copyfile(module(elastic, "ingest-geoip") / f"GeoLite2-{kind}.mmdb",
                        escrow.folder / "ip.mmdb")
        escrow.wait_until(lambda: escrow.log.count("loaded ") == count)
        assert deliver(kafka, elastic, escrow, kind, {"a": "8.8.8.8"})["geoip"][name] == value
    (escrow.folder / "ip.mmdb").write_bytes(b"")
    assert deliver(kafka, elastic, escrow, "2",
                   {"a": "8.8.4.4"})["geoip"]["country_iso_code"] == "US"
