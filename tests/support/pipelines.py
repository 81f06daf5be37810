"""Random ingest pipelines and documents, within what escrow and the cluster should agree on.

docs/filters.md lists the differences that these keep clear of. Inner objects have the one member
"x", for instance, since Java writes a map's members in the order of their hashes.
"""
import datetime
import json
import random

PATHS = ["a"] * 6 + ["b", "b", "c", "c", "a.x", "b.x", "c.x.x", "_source.a", "d"]
WORDS = ["", "en", "Hello World", " padded\t", "\x01 x\u00a0", "a,b,,c,,", ",", ",a", "a.b|c",
         "Straße", "ΟΔΟΣ Σ", "İi", "ǆ ŉ", "日本 語", 'q"\\/\n', "foo bar  baz", "aaa", "12-34 ab",
         "x\r\ny\n", "true", "FALSE", "null", "a", "b", "x"]
NUMERALS = ["0", "-0", "+5", "010", "42", " 5", "0x1F", "-0x1f", "0X1F", "0x", "0x-1", "--1", "1_0",
            "2147483647", "2147483648", "-2147483648", "-2147483649", "0x80000000", "1.0", "1.",
            ".5", ".", "1e3", "1e", "1.5f", "2D", "0x1p3", "NaN", "-Infinity", "inf", "1e400",
            "9223372036854775807", "-9223372036854775808", "9223372036854775808", "1.23456789",
            "0.001", "0.0001", "1e-42", "10.0.0.1", "10.0.0.256", "::1", "1:2", "::ffff:1.2.3.4"]
SCALARS = [None, True, False, 0, 1, 1.0, -7, 42, 2 ** 31, 2 ** 53 + 1, 1.5, -0.25, 1e7, 1e-4, 19.99]
TEXTS_OF_JSON = ['{"x":1}', '{"b":{"x":[1,2.5]},"c":null}', "[1, true]", ' "s" ', "12", "", " ",
                 "{", '{"x":1,"x":2}', '[{"x":{"x":1,"\\u0078":2}}]', "nul", "{x:1}", "[1,]",
                 "01", "{}"]
REGEXES = [",", "\\s+", "\\.", ".", "", "a", "a*", "[,|.]", "(\\w)(\\w)", "^", "$", "^.", "\\d+",
           "(?i)HELLO", "(a)|(b)", "(?<=a),", "\\p{Alpha}+", "[^\\p{Lower} ]", "\\u00df", "\\Q.\\E",
           "\\p{L}", "(?<w>\\S+) ", "o+?", "[]a]", "\\W"]
TEMPLATES = ["{{a}}", "{{{a}}}", "<{{ b }}|{{{c}}}>", "{{a.x}}", "{{a.size}}", "{{d}}",
             "{{_source.b}}", "{ {{a}} }"]
ZONES = ["UTC", "+02:00", "-0330", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe",
         "Asia/Kolkata", "GMT+1", "America/Sao_Paulo"]
DATE_FORMATS = {
    "ISO8601": ["%Y", "%Y-%m", "%F", "%FT%H", "%FT%R", "%FT%T", "%FT%T.%fZ", "%FT%T,5+0130",
                "%FT%T-08:00", "%FT%R+01", "%F %T", "%FT%TEurope/Paris"],
    "UNIX": ["%s", "%s.%f", "-%s.5"], "UNIX_MS": ["%s123", "-%s", "%s.0"],
    "yyyy-MM-dd HH:mm:ss": ["%F %T"], "yyyyMMddHHmm": ["%Y%m%d%H%M"],
    "d/M/yy H:m": ["%-d/%m/%y %R"],
    "dd/MMM/yyyy:HH:mm:ss Z": ["%d/%b/%Y:%T +0530", "%d/%b/%Y:%T -0000"],
    "EEE, d MMMM uuuu hh:mm a": ["%a, %-d %B %Y %I:%M %p", "Mon, %d %B %Y %I:%M %p"],
    "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX": ["%FT%T.%fZ", "%FT%T.%f-03:00"],
    "MMM d HH:mm": ["%b %-d %R"],
    "yyyy-MM-dd[ HH:mm]||dd.MM.yyyy": ["%F", "%F %R", "%d.%m.%Y"], "yyyy-DDD Hmm": ["%Y-%j %-H%M"]}
WORDY_DATE_FORMATS = [format for format in DATE_FORMATS if " " in format]
OUTPUT_FORMATS = ["yyyy-MM-dd", "uuuu/M/d k:mm:ss.SSSSSS Z", "EEE MMM dd yy h a x 'o''clock' D XX",
                  "strict_date_optional_time"]


class Dice(random.Random):
    def maybe(self, chance=0.3, **options):
        """Some of the options, each with one of its listed values."""
        return {name: self.choice(values) for name, values in options.items()
                if self.random() < chance}

    def value(self, strings=WORDS + NUMERALS, depth=2):
        kind = self.random()
        if kind < 0.55:
            return self.choice(strings)
        if kind < 0.75 or not depth:
            return self.choice(SCALARS)
        if kind < 0.9:
            return [self.value(strings, depth - 1) for _ in range(self.randrange(4))]
        return {"x": self.value(strings, depth - 1)}

    def doc(self, strings):
        return {name: self.value(strings) for name in "abc" if self.random() < 0.9}

    def date_text(self, formats):
        # Half of them in the small hours of the months in which clocks change.
        moment = datetime.datetime(1975, 1, 1) + datetime.timedelta(days=self.uniform(0, 27000))
        if self.random() < 0.5:
            moment = moment.replace(day=self.randint(22, 30), month=self.choice([3, 10]), hour=2)
        shape = self.choice(DATE_FORMATS[self.choice(formats)])
        seconds = int(moment.replace(tzinfo=datetime.timezone.utc).timestamp())
        text = moment.strftime(shape.replace("%s", str(seconds)))
        if self.random() < 0.2 and "%s" not in shape and "%Y" not in shape[-2:]:
            at = self.randrange(min(5, len(text) - 1), len(text))
            text = text[:at] + self.choice(["", "3", " ", "x"]) + text[at + 1:]
        return text

    def operand(self):
        return self.choice(["ctx.a", "ctx.a", "ctx.b", "ctx['c']", "ctx?.d", "ctx.a?.x", "ctx.b.x",
                            "ctx.a[0]", "ctx.b[-1]", "ctx.c?.x?.x"])

    def condition(self, depth=2):
        if depth and self.random() < 0.5:
            return self.choice(["{} && {}", "{} || {}", "!({})", "({} || {}) && ctx.a != null"]) \
                .format(self.condition(depth - 1), self.condition(depth - 1))
        literal = self.choice(["null", "null", "'en'", '"a"', "''", "1", "1.0", "42", "-7"])
        return self.choice([
            "{0} instanceof Boolean || {0} == {1}", "!({0} instanceof Boolean) && {0} != {1}",
            "{0} == null", "{0} != 'en'", "{0} < 1.5", "{0} >= 1", "{0} <= {2}", "{0}",
            "{0} instanceof {3}", "{0} instanceof String && {0}.startsWith('a')", "{0}.isEmpty()",
            "{0}.endsWith('z')", "{0}.contains('a')", "{0} instanceof List && {0}.contains({1})",
            "ctx.containsKey('b')", "{0}.containsKey('x')", "{0}.size() > 1", "{0}.length() == 2",
            "{0}.length == 2", "['en', 1, true].contains({0})", "{0}.equals({1})",
            "{0}?.size() == 1", "{0} instanceof Boolean && {0} != true",
            "{0} instanceof String && {0} == {2}",
        ]).format(self.operand(), literal, self.operand(),
                  self.choice(["String", "List", "Map", "Number", "Boolean", "Collection"]))

    def options(self, name):
        """A processor's own options."""
        field, either = {"field": self.choice(PATHS)}, [True, False]
        target = self.maybe(target_field=PATHS)
        edit = {**field, **target, **self.maybe(ignore_missing=either)}
        value = self.choice([self.choice(TEMPLATES), self.value(TEMPLATES + WORDS)])
        written = {"field": self.choice(PATHS + ["{{d}}e"]), "value": 0 if value is None else value}
        # No text fits two of the formats, and no pattern with an offset meets a timezone.
        formats = [self.choice(sorted(DATE_FORMATS)), self.choice(WORDY_DATE_FORMATS)]
        zoned = any(format.endswith((" Z", "XXX")) for format in formats)
        pattern = self.choice(REGEXES)
        groups = ["[$0]"] + ["$2$1", "$10"] * pattern.startswith(("(\\w", "(a")) * 3 \
            + ["${w}_"] * ("<w>" in pattern) * 3
        return {
            "set": {**written, **self.maybe(override=either, ignore_empty_value=either)},
            "append": {**written, **self.maybe(0.6, allow_duplicates=[False])},
            "remove": {"field": self.choice([self.choice(PATHS), self.sample(PATHS, 2), "{{c}}"]),
                       **self.maybe(ignore_missing=either)},
            "rename": {**edit, "target_field": self.choice(PATHS + ["d", "e", "e.x"] * 4)},
            "convert": {**edit, "type": self.choice(
                ["integer", "long", "float", "double", "boolean", "string", "auto", "ip"])},
            "uppercase": edit, "lowercase": edit, "trim": edit,
            "split": {**edit, "separator": pattern, **self.maybe(preserve_trailing=either)},
            "join": {**field, **target, "separator": self.choice(["", "-", ", "])},
            "gsub": {**edit, "pattern": pattern,
                     "replacement": self.choice(["", "-", "\\$\\\\é"] + groups)},
            "date": {"field": "a", **target, "formats": formats, "locale": "en",
                     **self.maybe(0 if zoned else 0.7, timezone=ZONES),
                     **self.maybe(output_format=OUTPUT_FORMATS)},
            "json": self.choice([{**field, **target}, {"field": "a", "add_to_root": True}]),
            "fail": {"message": "no: " + self.choice(TEMPLATES)},
            "drop": {},
        }[name]

    def processor(self, name, depth):
        options = self.options(name)
        if options.get("type") == "auto":
            options.pop("target_field", None)  # in the cluster, both fields would be one object
        if self.random() < (0.9 if name in ("drop", "fail") else 0.2):
            options["if"] = self.condition()
        if depth:
            options.update(self.maybe(0.15, ignore_failure=[True]), **self.maybe(tag=["t", "u"]))
            if self.random() < 0.4:
                options["on_failure"] = self.handlers(depth - 1)
        return {name: options}

    def handlers(self, depth):
        told = {"set": {"field": "why", "value": "{{_ingest.on_failure_processor_type}}/"
                                                 "{{_ingest.on_failure_processor_tag}}"}}
        return [self.processor(self.choice(FOLLOWERS), depth)] * self.randrange(2) + [told]

    def case(self, name, docs):
        """A pipeline that starts with that processor, and documents that suit it."""
        first = self.processor(name, 2)
        more = [self.processor(self.choice(FOLLOWERS), 1) for _ in range(self.choice([0, 0, 1, 2]))]
        if first[name].get("type") in ("float", "double", "auto"):
            more = []  # they would see a Java Float or a NaN, which JSON cannot tell them
        pipeline = {"processors": [first, *more], **self.maybe(0.2, on_failure=[self.handlers(1)])}
        if name == "date":
            return pipeline, [{**self.doc(WORDS), "a": self.date_text(first[name]["formats"])}
                              for _ in range(docs)]
        strings = {"convert": NUMERALS + WORDS[-6:], "json": TEXTS_OF_JSON}.get(name, WORDS)
        made = [self.doc(strings) for _ in range(docs)]
        if name == "json":
            for doc in made[::3]:
                doc["a"] = json.dumps({"c": self.value()})
        return pipeline, made


FOLLOWERS = ["set", "append", "remove", "rename", "convert", "uppercase", "lowercase", "trim",
             "split", "join", "gsub", "fail", "drop"]
FILTERS = FOLLOWERS + ["date", "json"]
