"""Random uses of the processors that read text, and texts that nearly suit them.

They keep clear of the differences that docs/processors.md lists.
"""
import datetime
import ipaddress

from support.pipelines import Dice, SCALARS, WORDS, ZONES
from support.product_lines import PRODUCTS, PRODUCT_LINES

EITHER = [True, False]
CLOCK = ["07:05:09", "23:59:60.123", "7:05:9", "24:00:00", "00:00:00,5"]
ACCESS = ('{} - {} [10/Oct/2020:13:55:36 -0700] "{}" 200 {}').format
SYSLOG = "Mar  7 04:02:16 gate.example.org "
PROXIED = ("10.0.1.2:33317 [06/Feb/2009:12:14:14.655] http-in static/srv1 10/0/30/69/109 200 2750 "
           '- - ---- 1/1/1/1/0 0/0 {1wt.eu} {} "GET http://u:p@h.org:81/a.html?x=1 HTTP/1.1"')
SESSION = "10.0.0.1/5->10.0.0.2/80 http 10.0.0.9/6->10.0.0.2/80 out None 6 web trust untrust 77"
PEERS = "from 10.0.0.1/5 to 10.0.0.2/80"
SIDES = "from in:10.0.0.1/5 to out:10.0.0.2/80"
HITS = "in/10.0.0.1(5) -> out/10.0.0.2(80) hit-cnt 1 first hit [0x1, 0x0]"
ASA = {
    "104001": "(Primary) Switching to ACTIVE - mate down",
    "104003": "(Primary) Switching to FAILED.",
    "105003": "(Secondary) Monitoring on interface out waiting", "302010": "5 in use, 9 most used",
    "105009": "(Primary) Testing on Interface out Passed",
    "106001": f"Inbound TCP connection denied {PEERS} flags SYN ACK on interface out",
    "106006_106007_106010": f"Deny inbound UDP {PEERS} due to DNS Query",
    "106014": "Deny inbound icmp src in:10.0.0.1(bo) dst out:10.0.0.2 (type 8, code 0)",
    "106015": f"Deny TCP (no connection) {PEERS} flags RST on interface out",
    "106021": "Deny UDP reverse path check from 10.0.0.1 to 10.0.0.2 on interface out",
    "106023": 'Deny tcp src in:10.0.0.1/5 dst out:www/80 by access-group "acl" [0x1, 0x0]',
    "106100": f"access-list acl permitted tcp {HITS}",
    "106100_2_3": f"access-list acl denied udp for user 'bo' {HITS}",
    "110002": "Failed to locate egress interface for TCP from in:10.0.0.1/5 to 10.0.0.2/80",
    "302013_302014_302015_302016": "Teardown TCP connection 7 for in:10.0.0.1/5 (10.0.0.9/6) to "
                                   "out:10.0.0.2/80 duration 0:00:30 bytes 12 TCP FINs (bo)",
    "302020_302021": "Built outbound ICMP connection for faddr 10.0.0.2/0 gaddr 10.0.0.9/8 laddr "
                     "10.0.0.1/8",
    "304001": "10.0.0.1 Accessed URL 10.0.0.2:/a",
    "305011": f"Built dynamic TCP translation {SIDES}",
    "313001_313004_313008": "Denied ICMP type=3, code=1 from 10.0.0.1 on interface out to 10.0.0.2",
    "313005": "No matching connection for ICMP error message: icmp src i:10.0.0.1 dst out:10.0.0.2 "
              "(type 3, code 3) on in interface.  Original IP payload: udp src 10.0.0.2/53 dst "
              "10.0.0.1/5.",
    "321001": "Resource 'conns' limit of 5 reached for system",
    "402117": "IPSEC: Received a non-IPSec packet (protocol= TCP) from 10.0.0.1 to 10.0.0.2.",
    "402119": "IPSEC: Received an ESP packet (SPI= 0x1, sequence number= 0x2) from 10.0.0.1 "
              "(user= bo) to 10.0.0.2 that failed anti-replay checking.",
    "419001": f"Dropping TCP packet {SIDES}, reason: MSS exceeded",
    "419002": f"Duplicate TCP SYN {SIDES} with different initial sequence number",
    "500004": f"Invalid transport field for protocol=UDP, {PEERS}",
    "602303_602304": "IPSEC: An outbound LAN-to-LAN SA (SPI= 0x1) between 10.0.0.1 and 10.0.0.2 "
                     "(user= bo) has been created.",
    "710001_710002_710003_710005_710006":
        "TCP access denied by ACL from 10.0.0.1/5 to out:10.0.0.2/22",
    "713172": "Group = g, IP = 10.0.0.1, Automatic NAT Detection Status: Remote end is behind a "
              "NAT device This end IS behind a NAT device",
    "733100": "[ Scan] drop rate-1 exceeded. Current burst rate is 1 per second, max configured "
              "rate is 2; Current average rate is 3 per second, max configured rate is 4; "
              "Cumulative total count is 5"}
# For each group of standard patterns, texts that some of them match.
STANDARD = {
    "WORD NOTSPACE SPACE DATA GREEDYDATA USER USERNAME PROG HTTPDUSER EMAILADDRESS EMAILLOCALPART "
    "MONGO_WORDDASH MONGO3_COMPONENT MONGO3_SEVERITY CRON_ACTION SYSLOG5424PRINTASCII":
        ["joe.b-2_x", "a+b=c@mail.example.org", "é b", "aé", "one two\nthree", "x[1]", "-",
         "CMD X"],
    "INT POSINT NONNEGINT NUMBER BASE10NUM BASE16NUM BASE16FLOAT MAVEN_VERSION":
        ["0", "-12", "+3.50", ".5", "1.2.3", "007", "0x1F", "-0xa.8", "1e3", "a12", "1.2-SNAPSHOT"],
    "QS QUOTEDSTRING SYSLOG5424SD": ['"a \\" b"', "'x'", "``", '""', '\\"a" "b"', '"a', "[a][b]]"],
    "UUID RUUID URN MAC CISCOMAC WINDOWSMAC COMMONMAC EXIM_MSGID EXIM_FLAGS":
        ["123e4567-e89b-12d3-a456-426614174000", "urn:isbn:0-48%2f6", "00:1a:2B:3c:4d:5e", "**",
         "00-1a-2B-3c-4d-5e", "001a.2b3c.4d5e", "0123456789abcdef" * 2, "1a2B3c-000AbC-Zz", "=>"],
    "IP IPV4 IPV6 IPORHOST HOSTNAME HOSTPORT SYSLOGHOST URIHOST":
        ["10.0.0.1", "255.249.199.09:80", "256.1.1.1", "::", "::1", "fe80::1%eth0",
         "1:2:3:4:5:6:7:8",
         "::ffff:1.2.3.4", "1:2:3:4:5:6:1.2.3.4", "2001:db8::8a2e:370:7334", "1:2:3:4:5:6:7::",
         "1:2:3:4:5::1.2.3.4", "1::2:3:4:5:6:7", "a:b:c:d::e:10.0.0.1", "a-b.example.org.:443",
         "0123456789abcdef" * 3],
    "PATH UNIXPATH WINPATH TTY URI URIPROTO URIPATH URIPARAM URIPATHPARAM":
        ["/usr/lib/a b", "/a\\ b//c.txt", "C:\\Users\\a b\\x?y", "\\\\host\\share", "/dev/pts/3",
         "/dev/ttyp12", "https://u:p@h.org:8/a/(b);c?x=[1]&y=<2>#z", "svn+ssh://h", "/é/^|`\""],
    "YEAR MONTH MONTHNUM MONTHNUM2 MONTHDAY DAY HOUR MINUTE SECOND TIME TZ ISO8601_TIMEZONE "
    "ISO8601_SECOND ISO8601_HOUR HAPROXYTIME":
        CLOCK + ["2024", "12", "31", "09", "March", "Mär", "mai", "Okt", "Dezember", "juli", "Sept",
                 "Januar", "Wednesday", "Sat", "PDT", "UTC", "+05:30", "-0800", "Z"],
    "TIMESTAMP_ISO8601 DATE DATE_US DATE_EU DATESTAMP DATESTAMP_EVENTLOG HTTPDATE SYSLOGTIMESTAMP "
    "DATESTAMP_RFC822 DATESTAMP_RFC2822 DATESTAMP_OTHER HTTPDERROR_DATE CISCOTIMESTAMP "
    "REDISTIMESTAMP BIND9_TIMESTAMP HAPROXYDATE":
        ["2024-02-29T13:05:09.5+01:00", "24-2-9 1305Z", "12/31/2024 7:05:09", "31.12.24-07:05:09",
         "20241231070509", "10/Oct/2020:13:55:36 -0700", "Mar  7 04:02:16", "7 Mar 04:02:16",
         "Mon Mar 7 2022 04:02:16 EST", "Mon, 7 Mar 2022 04:02:16 +0100", "07-Mar-2022 04:02:16.5",
         "Mon Mar 07 04:02:16 UTC 2022", "Mon Mar 07 04:02:16 2022", "06/Feb/2009:12:14:14.655"],
    "LOGLEVEL RUBY_LOGLEVEL JAVACLASS JAVAMETHOD JAVAFILE JAVATHREAD JAVALOGMESSAGE CISCOTAG "
    "CISCO_ACTION CISCO_DIRECTION CISCO_INTERVAL CISCO_REASON CISCO_XLATE_TYPE":
        ["WARNING", "warn", "Err", "crit", "EMERG", "Info", "org.a.B$1", "<init>", "TP-Processor3",
         "ASA-6-302013", "denied by ACL", "Outbound", "300-second interval", "DNS Query", "static"],
    "SYSLOGBASE SYSLOGBASE2 SYSLOGLINE SYSLOGPROG SYSLOGFACILITY SYSLOGPAMSESSION CRONLOG "
    "SYSLOG5424LINE SYSLOG5424BASE SYSLOG5424PRI CISCO_TAGGED_SYSLOG":
        [SYSLOG + "sshd[12]: pam_unix(sshd:session): session opened for user bo by (uid=0)",
         SYSLOG + "CRON[9]: (root) CMD (run-parts /etc)", "2024-02-29T13:05:09Z <4.6> h kernel: up",
         '<165>1 2003-10-11T22:14:15.003Z h.org evntslog - ID47 [a@1 b="3"] An event',
         "<34>1 - - su 77 - - failed", "<166>Mar 07 2022 04:02:16 fw : %ASA-6-302013: Built"],
    "COMMONAPACHELOG COMBINEDAPACHELOG HTTPD_ERRORLOG HTTPD24_ERRORLOG HAPROXYHTTP HAPROXYTCP "
    "HAPROXYHTTPBASE SQUID3":
        [ACCESS("10.1.2.3", "bo", "GET /a?b=1 HTTP/1.1", '512 "-" "curl/8.0"'),
         ACCESS("2001:db8::1", "-", "\\x16\\x03", "-"), SYSLOG + "haproxy[14]: " + PROXIED,
         "[Mon Mar 07 04:02:16 2022] [error] [client 10.0.0.1] File does not exist",
         "[Mon Mar 07 04:02:16.1 2022] [proxy:warn] [pid 4:tid 7] (111)Refused: "
         "[client 10.0.0.1:52] AH00957: down",
         SYSLOG + "haproxy[1]: 10.0.1.2:33313 [06/Feb/2009:12:12:51.443] fnt bck/srv1 0/0/5007 212 "
         "-- 0/0/0/0/3 0/0",
         "1286536308.779    180 10.0.0.2 TCP_MISS/200 411 GET http://h.org/ - DIRECT/10.1.1.1 a/b"],
    "MONGO_LOG MONGO3_LOG POSTGRESQL REDISMONLOG RUBY_LOGGER TOMCATLOG CATALINALOG MCOLLECTIVE":
        ["Mar  7 04:02:16 [conn4] end", "2014-11-03T18:28:32.450-0500 I NETWORK  [init] waiting",
         "03/07/2022 04:02:16 UTC bo 5f.1a 77", '1339518083.107 [0 127.0.0.1:60866] "keys" "*"',
         "I, [2022-03-07T04:02:16.5 #77]  INFO -- main: started",
         "2014-01-09 20:03:28,269 -0800 | ERROR | org.a.B - broke",
         "Jan 9, 2014 7:13:13 AM org.a.B started"],
    "S3_ACCESS_LOG ELB_ACCESS_LOG ELB_URI BIND9 RT_FLOW1 RT_FLOW2 RT_FLOW3 RAILS3 RCONTROLLER":
        ['79a5 box [06/Feb/2019:00:00:38 +0000] 192.0.2.3 79a5 3E57 REST.GET.OBJECT a.jpg '
         '"GET /box/a.jpg HTTP/1.1" 200 - 113 - 7 - "-" "S3Console/0.4" -',
         "2015-05-13T23:39:43.945958Z lb 192.168.1.39:2817 10.0.0.1:80 0.0073 -1 0.000057 200 200 "
         '0 29 "GET http://u@www.example.com:80/a?b HTTP/1.1" "curl/7.38.0" - -',
         "17-Feb-2018 23:06:56.326 queries: info: client 10.0.0.1#12345 (a.org): query: a.org IN A "
         "+E(0)K (10.0.0.3)",
         f"RT_FLOW_SESSION_CLOSE: session closed TCP FIN: {SESSION} 3(180) 2(120) 7 UNKNOWN",
         f"RT_FLOW_SESSION_CREATE: session created {SESSION} N/A",
         "RT_FLOW_SESSION_DENY: session denied 10.0.0.1/5->10.0.0.2/23 telnet 6(0) p in out x",
         'Started GET "/a?b" for 10.0.0.1 at 2022-03-07 04:02:16 +0100\nProcessing by A#show as '
         'HTML\n  Parameters: {"id"=>"1"}\n  Rendered x\nCompleted 200 OK in 9ms (Views: 1.5ms | '
         "ActiveRecord: 0.5ms)"],
    " ".join(f"CISCOFW{number}" for number in ASA): list(ASA.values()),
    **PRODUCT_LINES,
}
ATOMS = ["a", "b", "c", "é", "1", " ", "-", ".", "\\.", "\\d", "\\w", "\\s", "\\S", "\\W", "\\D",
         "\\h", "[ab]", "[^a]", "[a-c1]", "[^\\w ]", "[\\W1]", "[a[bé]]", "[^a[^b1]]", "[à-ÿ]",
         "[a-z&&[^b]]", "[\\w&&\\D]", "\\p{L}", "\\p{Alpha}", "\\P{Lower}", "\\x41", "\\n", "[]a]"]
ONIGURUMA_ATOMS = ["[[:alpha:]]", "[^[:digit:][:space:]]", "[[:^upper:]]", "\\p{^Alpha}", "\\i",
                   "{",
                   "a{,2}", "b{1,2}+", "a{2}?", "(?m:.)", "(?i:a)", "(?x: a b )", "%{INT}",
                   "(?~[ab])", "\\Q"]
JAVA_ATOMS = ["\\Qa.\\E", "\\u00e9", "(?s:.)", "(?i)a", "a{1,2}+", "(?x: a b )", "\\0101", "\\v"]
DATES = {
    "yyyy-MM-dd hh:mm:ss": ["%F %T"],
    "date_optional_time": ["%F", "%Y-%-m-%-dT%-H:%M", "%FT%T.%fZ"], "basic_date": ["%Y%m%d"],
    "strict_date_optional_time_nanos": ["%FT%T.%f123Z", "%F"], "year_month": ["%Y-%m"],
    "basic_date_time": ["%Y%m%dT%H%M%S.120Z"], "strict_date_hour_minute": ["%FT%R"],
    "date_hour_minute_second_millis": ["%FT%T.250"], "strict_ordinal_date": ["%Y-%j"],
    "date_time_no_millis": ["%FT%TZ", "%FT%T+00:00"], "8yyyy/LL/dd HH:mm:ss.n": ["%Y/%m/%d %T.%f"],
    "yyyy-MM-dd HH:mm:ss z": ["%F %T EST", "%F %T CET", "%F %T UTC", "%F %T -03:00",
                              "%F %T Asia/Tokyo", "%F %T EDT"],
    "yyyy-MM-dd HH:mm ZZZZ": ["%F %R GMT", "%F %R GMT-03:30", "%F %R +0100"],
    "yyyy-MM-dd HH:mmXXXX": ["%F %RZ", "%F %R+0130", "%F %R-013015"], "ISO_INSTANT": ["%FT%TZ"]}
DATE_OUTPUTS = ["epoch_millis", "epoch_second", "strict_date_optional_time_nanos", "basic_date",
                "iso8601", "yyyy-DDD EEE ZZZZ xxxxx XXXX", "ordinal_date"]
SECTIONS = ["{{#a}}<{{.}}>{{/a}}", "{{^a}}none{{/a}}", "{{#b}}{{x}}{{#c}}!{{/c}}{{/b}}",
            "{{! no }}",
            "{{#toJson}}a{{/toJson}}", "{{#url}}{{{a}}} {{b}}{{/url}}", "{{&a}}",
            "{{{#a}}}{{{/a}}}",
            "{{#join}}list{{/join}}", "{{#join delimiter='; '}}list{{/join delimiter='; '}}",
            "{{ # a.x }}{{a.x}}{{ / a.x }}", "{{d.e}}", "{{#list}}{{a}}{{/list}}",
            "\n{{#c}}\nx\n{{/c}}."]
HTML = ["<p>", "</p>", "<b>", "</B>", "<br/>", '<a href="x>y" id=z>', "</a>", "<!-- <i> -->",
        "text",
        "<script>if (a<b) x()</script>", "<style>p{}</style >", "&amp;", "&lt;", "&eacute;",
        "&#65;",
        "&#x1F600;", "&nbsp;", "&nope;", " 1 < 2 ", " & ", "<![CDATA[<x>]]>", "<!DOCTYPE html>",
        "é",
        "<img src='a' alt>", "<?xml v?>", "<h1 class=big>", " > ", "< div >"]


class ProcessorDice(Dice):
    def mutated(self, text, chance=0.4):
        while self.random() < chance:
            at = self.randint(0, len(text))
            text = text[:at] + self.choice(["", "",
                                            *"0a9F:./- é\n"]) + text[at + self.randrange(2):]
        return text

    def joined(self, parts, most=6):
        return "".join(self.choices(parts, k=self.randint(1, most)))

    def texts(self, count, make):
        """Documents whose field `a` is mostly such a text."""
        odd = [{}, {"a": None}, {"a": 5}, {"a": [make(), make()]}]
        return [{"a": make()} if self.random() < 0.9 else self.choice(odd) for _ in range(count)]

    def edit(self):
        return {"field": "a", **self.maybe(target_field=["t", "t.x"], ignore_missing=EITHER)}

    def regex(self, atoms, named, depth=2):
        def piece():
            if depth and self.random() < 0.3:
                opener = self.choice(["(", "(?:", "(?>", "(?=", "(?!", named()])
                inner = "|".join(self.regex(atoms, named, depth - 1)
                                 for _ in range(self.randint(1, 2)))
                return f"{opener}{inner})" + self.choice(["",
                                                          "?"] * (opener[-1] not in "=!") or [""])
            if self.random() < 0.1:
                return self.choice(["^", "$", "\\A", "\\z", "(?<!a)", "(?<=b|1)"])
            atom = self.choice(atoms)
            plain = atom[-1] not in "+?}E"
            return atom + self.choice(["", "", "*", "+", "?", "*?", "++", "{2}"] if plain else [""])
        return "".join(piece() for _ in range(self.randint(1, 3)))

    def subject(self):
        return self.joined("aaabbc11 -.éA\ni{Q", 8)

    def address(self):
        if self.random() < 0.7:
            return str(ipaddress.IPv4Address(self.getrandbits(32)))
        top = self.choice([0x20014860, 0x2a001450, 0x26064700, 0x2a020000 | self.getrandbits(16)])
        return str(ipaddress.IPv6Address(top << 96 | self.getrandbits(self.choice([8, 96]))))

    # Each of the rest gives a processor, and documents for it.

    def standard(self, name, samples, count):
        shapes = ["%{{{}:x}}", "^%{{{}:x}}$", "%{{{}:x}}%{{DATA:y}}[0-9a-f]$"]
        if name.startswith("CISCOFW"):
            shapes = shapes[:1]
        if name.startswith(("CISCOFW", "S3_", "ELB_", "BIND9", "RT_FLOW", "RAILS", *PRODUCTS)):
            count = 0  # these take some lines that the cluster's do not
        patterns = [shape.format(name) for shape in shapes]
        made = samples + [self.mutated(self.choice(samples), 0.6) for _ in range(count)]
        return [({"grok": {"field": "a", "patterns": [pattern]}}, [{"a": text} for text in made])
                for pattern in patterns]

    def grok(self, count):
        def named():
            return "(?<" + self.choice(["x", "y", "z.k", "N:n", "N:m:boolean"]) + ">"
        atoms = ATOMS + ONIGURUMA_ATOMS + ["\\b.", "%{OWN}", "%{OWN:o}"] + [
            f"%{{NUMBER:{kind}:{kind}}}" for kind in ["int", "long", "float", "double", "ip"]]
        patterns = [f"{named()}{self.regex(atoms, named)})" for _ in range(self.randint(1, 3))]
        options = {"field": "a", "patterns": patterns,
                   "pattern_definitions": {"OWN": self.regex(ATOMS, named, 0), "INT": "1+|c"},
                   **self.maybe(ignore_missing=EITHER, capture_all_matches=EITHER)}
        return {"grok": options}, self.texts(count, self.subject)

    def gsub(self, count):
        pattern = self.regex(ATOMS + JAVA_ATOMS, lambda: "(")
        return ({"gsub": {**self.edit(), "pattern": pattern, "replacement": "<$0>"}},
                self.texts(count, self.subject))

    def dissect(self, count):
        keys = self.choices(["x", "y", "z.k", "+x", "+x/2", "+y/1", "?s", "?", "", "y->", "->",
                             "+x->"],
                            k=self.randint(0, 4)) + self.choice([["w"], ["w"], ["*r", "&r"]])
        self.shuffle(keys)
        marks = [self.choice([" ", " ", ",", ", ", "→", "] ["]) for _ in keys]
        marks[-1] = self.choice(["", "", marks[-1]])
        prefix = self.choice(["", "", "[", "at "])
        pattern = prefix + "".join(f"%{{{key}}}{mark}" for key, mark in zip(keys, marks))

        def text():
            return self.mutated(prefix + "".join(
                self.choice(["p", "é1", "q r", "" if "*r" not in keys else "v"])
                + mark * self.choice([1, 1, 1, 2 - ("*r" in keys)]) for mark in marks),
                0.3 * ("*r" not in keys))
        options = self.maybe(append_separator=["-"], ignore_missing=EITHER)
        return {"dissect": {"field": "a", "pattern": pattern, **options}}, self.texts(count, text)

    def kv(self, count):
        between, field_split = self.choice([(" ", " "), (", ", ",\\s*"), ("|", "\\|"), ("; ", "; "),
                                            (" ", " (?=[a-z.]+=)"), ("\n", "\n")])
        within, value_split = self.choice([("=", "="), ("=", "="), (": ", ":"),
                                           ("=", "(?<!\\\\)=")])

        def text():
            return between.join(
                self.choice(["k", "k", "l", "m.n", " k", "é",
                             "b"]) + within * (self.random() < 0.97)
                + self.choice(["v", "", '"q"', "(é)", "[1]", "x=y", "'", "«w»", "v \n", "<"])
                for _ in range(self.randint(1, 4))) + self.choice(["", "", between])
        options = self.maybe(target_field=["t", "{{b}}"], prefix=["p_"], ignore_missing=EITHER,
                             include_keys=[["k", "é"]], exclude_keys=[["l"]], trim_key=[" ", "\\s"],
                             trim_value=['" ', "«»'", "a-v"], strip_brackets=EITHER)
        docs = [{**doc, **self.maybe(b=["old", ["old"]][:1 + ("target_field" not in options)])}
                for doc in self.texts(count, text)]
        return {"kv": {"field": "a", "field_split": field_split, "value_split": value_split,
                       **options}}, docs

    def csv(self, count):
        separator, quote = self.choice([",", ",", ";", "\t", "→"]), self.choice('""\'')
        cells = ["p", "é 1", "", "", " q ", "@a#b@", "@@", "@x@@y@", " @z@ ", "@l\nm@"] * 3 + [
            "@open", "in@side", "@a@b", "l\nm"]

        def text():
            return "#".join(self.choices(cells, k=self.randint(1, 5))) \
                .replace("#", separator).replace("@", quote)
        options = self.maybe(trim=EITHER, empty_value=["", 0], ignore_missing=EITHER)
        return {"csv": {"field": "a", "target_fields": ["w", "x.k", "y", "z"][:self.randint(1, 4)],
                        "separator": separator, "quote": quote, **options}}, self.texts(count, text)

    def dot_expander(self, count):
        def members():
            names = ["p.q", "p.q", "r.s.t", "p", "r", "u"]
            values = [1, "v", None, [2, 3], [], {"q": 4}, {"q": [5]}, {"s": {"t": None}}, {}]
            return {name: self.choice(values) for name in self.sample(names, 3)}
        options = {"field": self.choice(["p.q", "r.s.t"]), **self.maybe(path=["a", "b.c"])}
        return {"dot_expander": options}, [
            {**members(), **self.maybe(0.9, a=[members(), members(), 1], b=[{"c": members()}])}
            for _ in range(count)]

    def copy(self, count):
        names = ["a", "b", "c", "a.x", "d.x"]
        options = self.maybe(ignore_missing=EITHER, override_target=EITHER, remove_source=EITHER)
        return ({"copy": {"source_field": self.choice(names[:3]),
                          "target_field": self.choice(names),
                          **options}}, [self.doc(WORDS) for _ in range(count)])

    def remove(self, count):
        return ({"remove": {"exclude_field": self.sample(["a", "b", "c.x", "d"], 2)}},
                [self.doc(WORDS) for _ in range(count)])

    def urldecode(self, count):
        parts = ["a", "+", "%20", "%2b", "%C3%A9", "%E6%97%A5", "%F0%9F%98%80", "é", "%C3", "%80",
                 "%E6%97", "%ED%A0%80", "%F4%90%80%80", "%C0%AF", "%00", "%22"] * 3 + ["%", "%zz"]
        return {"urldecode": self.edit()}, self.texts(count, lambda: self.joined(parts))

    def bytes(self, count):
        def text():
            return self.choice(["1", "0", "-1", "-2", "15", " 7 ", "8191", "8192", "", "x", "+3"]) \
                + self.choice(["", "b", "B", "k", "kb", "MB", "g", "Tb", "pb", "p ", "kib"])
        return {"bytes": self.edit()}, self.texts(count, text)

    def html_strip(self, count):
        return {"html_strip": self.edit()}, self.texts(count, lambda: self.joined(HTML))

    def sort(self, count):
        kinds = [WORDS + ["\uffee", "😀"], [3, -7, 0, 42, 10], [1.5, -0.25, 1e7], EITHER,
                 [2 ** 53, 2 ** 53 + 1, -2 ** 62], ["a", 1, None, [1], {"x": 1}]]
        docs = [{"a": self.choices(self.choice(kinds), k=self.randrange(6))} for _ in range(count)]
        options = self.maybe(0.5, order=["asc", "desc"], target_field=["t"])
        return {"sort": {"field": "a", **options}}, docs[3:] + [{}, {"a": None}, {"a": "b"}]

    def fingerprint(self, count):
        names = self.choices(["a", "b", "c", "a.x", "é"], k=self.randint(1, 3))
        method = self.choice(["MD5", "SHA-1", "SHA-256", "SHA3-256"]) + "@2.16.0"
        options = self.choice([{"fields": names, "hash_method": method}, {"exclude_fields": names},
                               {"hash_method": method}])
        docs = [{**self.doc(WORDS + ["😀"]), **self.maybe(é=[{"z": 1, "y": {"x": 2}, "y-": 3}])}
                for _ in range(count)]
        return {"fingerprint": {**options, **self.maybe(0.6, ignore_missing=[True]),
                                **self.maybe(target_field=["t"])}}, docs

    def community_id(self, count):
        def flow():
            six = self.random() < 0.3
            addresses = ["::1", "fe80::2", "2001:db8::7"] if six else ["10.0.0.1", "200.1.2.3"]
            ports = [0, 53, 443, 50000]
            return self.maybe(0.97, s=addresses, d=addresses,
                              sp=ports, dp=ports, t=[0, 3, 8, 13, 17, 128, 135, 1], c=[0, 1, 4],
                              p=["tcp", "UDP", "sctp", "icmp", "icmp_v6"]) \
                | self.maybe(n=[6, 17, 1, 58])
        options = {"source_ip_field": "s", "destination_ip_field": "d", "source_port_field": "sp",
                   "destination_port_field": "dp", "protocol_field": "p", "icmp_type_field": "t",
                   "icmp_code_field": "c", **self.maybe(0.5, iana_protocol_number_field=["n"]),
                   **self.maybe(seed=[1, 300], target_field=["id"], ignore_missing=EITHER)}
        return {"community_id": options}, [flow() for _ in range(count)]

    def geoip(self, count):
        kind, properties = self.choice([
            ("City", ["ip", "timezone", "location", "region_iso_code", "city_name"]),
            ("Country", ["ip", "country_name", "continent_name"]),
            ("ASN", ["asn", "organization_name", "network"])])
        options = {**self.edit(), "database_file": f"GeoLite2-{kind}.mmdb",
                   **self.maybe(properties=[self.sample(properties, 2)], first_only=EITHER)}
        odd = ["10.0.0.1", "::1", "::ffff:8.8.8.8", "example.org", "1.2.3", ""]
        return {"geoip": options}, self.texts(
            count, lambda: self.address() if self.random() < 0.9 else self.choice(odd))

    def date(self, count):
        format = self.choice(sorted(DATES))

        def text():
            moment = datetime.datetime(1980, 1, 1) + datetime.timedelta(days=self.uniform(0, 19000))
            return moment.strftime(self.choice(DATES[format]))
        zoned = any(shape[-1].isupper() and shape[-2] != "%" for shape in DATES[format])
        options = self.maybe(0.7, output_format=DATE_OUTPUTS)
        if not zoned and options.get("output_format") not in ("basic_date", "ordinal_date"):
            options.update(self.maybe(0.5, timezone=ZONES))
        return ({"date": {"field": "a", "formats": [format], "locale": "en", **options}},
                [{"a": text()} for _ in range(count)])

    def set(self, count):
        def value():
            return self.choice([*SCALARS[:8], *WORDS, [], [1, "a"], {"x": "in"},
                                [{"x": 1}, {"x": 2}]])
        docs = [{"list": self.choices(WORDS, k=self.randrange(3)), "d.e": "dotted",
                 **{name: value() for name in "abc" if self.random() < 0.9}} for _ in range(count)]
        # Always the same template, since the cluster compiles only 75 new ones in five minutes.
        return {"set": {"field": "t", "value": "|".join(SECTIONS)}}, docs


PROCESSORS = ["grok", "gsub", "dissect", "kv", "csv", "dot_expander", "urldecode", "bytes", "sort",
              "html_strip", "fingerprint", "community_id", "geoip", "date", "set", "copy", "remove"]
