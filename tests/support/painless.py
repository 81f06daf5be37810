"""Random Painless programs that the cluster compiles, and documents for them.

A program declares a variable of each type from its document, and then runs statements that each
note a value, or that they threw. docs/painless.md lists the differences that these keep clear of.
"""
import random
import re

INTS = [0, 1, -1, 2, 3, 7, 10, 31, 33, 255, -128, 1000, 65536, 2 ** 31 - 1, -2 ** 31]
LONGS = [2 ** 31, -2 ** 31 - 1, 5 * 10 ** 9, 1711846800123, 2 ** 53 + 1, 2 ** 63 - 1, -2 ** 63]
DOUBLES = [0.0, -0.0, 0.5, 1.5, -2.5, 0.1, 2.675, 1e7, 1e-4, 123456.789, 1e21, 3e9, 1 / 3, 1e308]
STRINGS = ["", "a", "abc", "a,b,,c,", " Hello World ", "Straße", "日本語", "x€y", "12", "-7", "0x1F",
           "010", "1.5", "1e3", "true", "k1=v1 k2=v2", "aXbXc", "2147483648", "AaBB", "$1\\"]
TIMES = ["2024-03-31T01:30:00+01:00[Europe/Paris]", "2024-10-27T02:30:00.5+02:00[Europe/Paris]",
         "2020-02-29T23:59:59.999999999Z", "1969-12-31T12:00:00.001-08:00",
         "2031-01-31T00:00Z[UTC]", "2023-11-05T01:15:30-05:00[America/New_York]",
         "1999-08-15T07:08:09.000123+05:30"]

PRELUDE = """
int twice(int n) { n * 2 }
long total(List items) { long n = 0; for (def item : items) { n += item.hashCode() } return n }
int i = ctx.i; int j = ctx.j; long l = ctx.l; double d = ctx.d;
float f = (float)d; byte y = (byte)i;
boolean b = ctx.b; String s = ctx.s; String t = ctx.t; char c = (t + 'q').charAt(0); def v = ctx.v;
List a = ctx.a; Map m = [:]; for (def e : a) { m['' + e] = e }
ZonedDateTime z = ZonedDateTime.parse(ctx.z); List r = []; ctx.r = r;
"""

# For each type, its leaves and then what is made of other expressions, which stand as <type>.
LEAVES = {
    "int": ["i", "j", "y", "j", "s.length()", "a.size()"],
    "small": ["0", "1", "2", "3", "j", "(i % 4)"],
    "long": ["l", "((long)i)", "(l % 100000)"],
    "double": ["d", "f", "((double)j)"],
    "bool": ["b", "(i < j)", "(v == null)"],
    "str": ["s", "t", "s", "t", "'a'", "','", "''", '"b"', "'X'"],
    "num": ["ctx.i", "ctx.j", "ctx.l", "ctx.d", "((def)f)", "((def)y)", "((def)c)"],
    "def": ["v", "ctx.v", "ctx.s", "ctx.i", "ctx.d", "ctx.a", "ctx.none", "ctx.o?.x", "ctx.o"],
    "list": ["a", "[i, j, 3]", "[s, t]", "new ArrayList(m.keySet())"],
    "map": ["m", "[s: i, t: j, 'k': l]", "[i: s, l: t, d: j]"],
    "time": ["z", "Instant.ofEpochMilli(l % 4000000000000L).atZone(ZoneId.of('Australia/Sydney'))"],
    "op": ["+", "-", "*", "/", "%"],
    "bits": ["&", "|", "^", "<<", ">>", ">>>"],
    "order": ["<", "<=", ">", ">=", "==", "!="],
    "unit": [f"ChronoUnit.{unit}" for unit in
             "NANOS MILLIS SECONDS MINUTES HOURS DAYS WEEKS MONTHS YEARS".split()],
    "regex": ["/,/", "/[a-c]+/", r"/(\w)(\d)?/", r"/\s+/", "/^.|.$/", "/x/i", r"/\p{Alpha}/"],
    "format": [f"DateTimeFormatter.{name}" for name in [
        "ISO_INSTANT", "ISO_OFFSET_DATE_TIME", "ISO_ZONED_DATE_TIME", "ISO_LOCAL_DATE_TIME",
        "ISO_DATE_TIME", "RFC_1123_DATE_TIME", "ofPattern('yyyyMMddHHmmssSSSXX')",
        "ofPattern('EEE, d MMMM uuuu hh:mm[:ss] a VV')", "ofPattern('yy-D k:m x')",
        "ofPattern('dd/MMM/y:HH:mm:ss.n ZZZZZ').withZone(ZoneId.of('Asia/Tokyo'))"]],
}
FORMS = {
    "int": ["(<int> <op> <int>)", "(<int> <bits> <int>)", "(<int> << <long>)", "(- <int>)",
            "~<int>", "((int)<double>)", "((short)<long>)", "((int)<num>)", "(c + <int>)",
            "twice(<int>)", "(<bool> ? <int> : <int> + 0)", "<str>.indexOf(<str>)",
            "<str>.lastIndexOf(<str>, <small>)", "<str>.indexOf(<str>, <small>)",
            "<str>.compareTo(<str>)", "<str>.hashCode()", "Integer.parseInt(<str>)",
            "<list>.indexOf(<def>)", "<list>.hashCode()", "<map>.hashCode()",
            "<time>.getDayOfYear()", "<time>.getDayOfWeek().getValue()",
            "((int)<str>.charAt(<small>))", "Long.compare(<long>, <long>)", "(i += <double>)",
            "(j++)"],
    "long": ["(<long> <op> <int>)", "(<long> <op> <long>)", "(<long> <bits> <int>)",
             "((long)<double>)", "Math.round(<double>)", "Long.decode(<str>).longValue()",
             "total(<list>)", "<unit>.between(<time>, <time>)", "<time>.toEpochSecond()",
             "Duration.between(<time>, <time>).toMillis()", "<list>.stream().distinct().count()"],
    "double": ["(<double> <op> <double>)", "(<double> <op> <long>)", "(f <op> <int>)",
               "(- <double>)", "((float)<double>)", "Math.floor(<double>)",
               "Math.max(<double>, <int>)", "Math.sqrt(<double>)", "Double.parseDouble(<str>)",
               "(<bool> ? <int> : <double>)"],
    "bool": ["(<bool> && <bool>)", "(<bool> || <bool>)", "(<bool> ^ <bool>)", "!<bool>",
             "(<int> <order> <long>)", "(<double> <order> <long>)", "(<num> <order> <num>)",
             "(<def> == <def>)", "(<str> != <def>)", "<str>.contains(<str>)",
             "<str>.endsWith(<str>)", "<str>.equalsIgnoreCase(<str>)", "(<str> =~ <regex>)",
             "(<str> ==~ <regex>)", "<list>.contains(<def>)", "<map>.containsKey(<def>)",
             "<list>.equals(<list>)", "(<def> instanceof Number)", "(<def> instanceof List)",
             "<time>.isAfter(<time>)", "<list>.stream().anyMatch(e -> e == v)"],
    "str": ["(<str> + <def>)", "(<double> + <str>)", "(<str> + <num> + c)", "<str>.trim()",
            "<str>.toUpperCase()", "<str>.toLowerCase()", "<str>.substring(<small>)",
            "<str>.substring(<small>, <small>)", "<str>.replace(<str>, <str>)", "<map>.toString()",
            "String.join(<str>, <list>.collect(e -> '' + e))", "Long.toHexString(<long>)",
            "Integer.toString(<int>, 36)", "(<regex>).matcher(<str>).replaceAll('[$0]')",
            "(<regex>).matcher(<str>).replaceFirst(<str>)",
            "new StringBuilder(<str>).append(<def>).insert(<small>, <int>).reverse().toString()",
            "String.format('%5d|%x|%-4s', new def[] {<int>, <long>, <def>})",
            "String.format('%.2f|%,.1f|%.3e', new def[] {<double>, f, d})", "<time>.toString()",
            "<time>.format(<format>)", "<time>.toInstant().toString()",
            "Duration.between(<time>, <time>).toString()"],
    "num": ["(<num> <op> <num>)", "(<num> <op> <int>)", "(<double> <op> <num>)", "(- <num>)",
            "(ctx.i <bits> <num>)", "(ctx.l <bits> ctx.j)", "(ctx.j += <num>)", "(ctx.d--)"],
    "def": ["<num>", "((def)<str>)", "((def)<list>)", "((def)<map>)", "(<def> + <def>)",
            "(<def> ?: <def>)", "<list>[<small>]", "<list>[-1]", "<map>[<def>]", "<def>?.x",
            "<def>.length()", "<def>.size()", "<def>.isEmpty().toString()", "<def>[0]",
            "<def>.toString()", "<map>.getOrDefault(<str>, <int>)", "m.put(<str>, <int>)",
            "m.remove(<str>)"],
    "list": ["[<def>, <def>]", "Arrays.asList(<str>.splitOnToken(<str>))",
             "Arrays.asList((<regex>).split(<str>, <small> - 1))",
             "new ArrayList(new HashSet(<list>))", "new ArrayList(<map>.values())",
             "<list>.subList(<small>, <small>)", "<list>.findAll(e -> e instanceof String)",
             "<list>.collect(e -> e + v)",
             "((List)<list>.stream().map(e -> '' + e).sorted().collect(Collectors.toList()))"],
    "map": ["[<def>: <def>, <str>: <int>]", "new HashMap(<map>)", "new LinkedHashMap(<map>)",
            "((Map)<list>.stream().collect(Collectors.groupingBy(e -> ('' + e).length())))",
            "((Map)<list>.stream().collect(Collectors.toMap(e -> e, e -> 1, (p, q) -> p + q)))"],
    "time": ["<time>.plus(<int> % 2000, <unit>)", "<time>.minusHours(<small>)",
             "<time>.withHour(2)", "<time>.withDayOfMonth(<int>)", "<time>.withMonth(<small>)",
             "<time>.truncatedTo(<unit>)", "<time>.withZoneSameLocal(ZoneId.of('Europe/London'))",
             "<time>.plusNanos(<long>)", "<time>.withZoneSameInstant(ZoneOffset.ofHours(<small>))",
             "ZonedDateTime.parse(<time>.format(<format>), <format>)",
             "<time>.toLocalDate().atStartOfDay(ZoneId.of('America/Sao_Paulo'))"],
}
STATEMENTS = ["r.add('' + <int>)", "r.add('' + <long>)", "r.add('' + <double>)", "r.add(<bool>)",
              "r.add(<str>.hashCode())", "r.add(('' + <def>).hashCode())", "r.add('' + <num>)",
              "r.add(('' + <list>).hashCode())", "r.add(('' + <map>).hashCode())",
              "r.add('' + <time>)", "r.add(<int>)", "r.add(<long>)", "r.add(<double>)",
              "r.add(<num> + 0)", "y <op>= <double>; r.add(y)", "l <bits>= <int>; r.add(l)",
              "v += <num>; r.add('' + v)",
              "for (int k = 0; k < j && k < 9; k++) { if (<bool>) continue; r.add(k * <int>) }",
              "for (def g : <map>.entrySet()) { r.add(('' + g).hashCode()); if (<bool>) break; }",
              "if (<bool>) { r.add(1) } else if (<bool>) { r.add(2) } else { r.add(3) }",
              "a.removeIf(e -> e == ctx.v); a.add(<int>); r.add(a.size())"]


class Writer(random.Random):
    def expression(self, kind, depth):
        grows = kind in FORMS and self.random() < depth * 0.4
        return self.fill(self.choice((FORMS if grows else LEAVES)[kind]), depth - 1)

    def fill(self, form, depth):
        return re.sub(r"<([a-z]+)>", lambda hole: self.expression(hole[1], depth), form)

    def statements(self, count):
        return [self.fill(self.choice(STATEMENTS), 3) for _ in range(count)]

    def value(self, depth=1):
        kind = self.randrange(5 + depth)
        return [self.value(0) for _ in range(self.randrange(4))] if kind == 5 \
            else self.choice([INTS, LONGS + DOUBLES, STRINGS, STRINGS, [None, 1, 2]][kind])

    def doc(self):
        return {"i": self.choice(INTS), "j": self.choice(INTS[:7]), "l": self.choice(LONGS),
                "d": self.choice(DOUBLES), "b": self.random() < 0.5, "s": self.choice(STRINGS),
                "t": self.choice(STRINGS), "v": self.value(), "o": {"x": self.value()},
                "a": [self.value() for _ in range(self.randrange(6))], "z": self.choice(TIMES)}


def program(statements):
    """Each statement leaves its notes in ctx.r, and then its number."""
    return PRELUDE + "".join(
        f"try {{ {statement} }} catch (Exception x) {{ r.add('threw') }} r.add('#{number}');\n"
        for number, statement in enumerate(statements))
