"""Seeded, made-up log lines in ten common formats.

Addresses, names and paths recur as they do in real logs: a few often, most rarely.
"""
import datetime
import json
import random
import uuid

from support import ROOT

# The project's own pipelines, by the lines that they take.
PIPELINES = {"nginx": ROOT / "examples/nginx/pipeline.yml",
             "fortigate": ROOT / "bench/pipelines/firewall.yml",
             "okta": ROOT / "bench/pipelines/sign-ins.yml"}
WORDS = ("account admin api assets blog cart catalog checkout docs download feed help images items "
         "login news orders profile reports search settings static status store upload").split()
DOMAINS = ("example.com", "example.org", "example.net", "shop.example.co.uk")
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/{0}.0.{1}.{2} Safari/537.36",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/{0}.0.{1}.{2} Safari/537.36",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 15_{3} like Mac OS X) AppleWebKit/605.1.15 (KHTML, like "
    "Gecko) Version/15.{3} Mobile/15E148 Safari/604.1",
    "curl/7.{0}.{3}",
]


class Logs(random.Random):
    """Each public method without arguments gives one line."""

    def __init__(self, seed):
        super().__init__(seed)
        self.now = datetime.datetime(2026, 3, 14, 9, tzinfo=datetime.timezone.utc)
        first_bytes = [n for n in range(11, 223) if n not in (100, 127, 169, 172, 192, 198, 203)]
        self.addresses = [".".join(map(str, [self.choice(first_bytes), *self.randbytes(3)]))
                          for _ in range(50_000)]
        self.agents = [self.choice(AGENTS).format(self.randint(70, 99), self.randint(3000, 5000),
                                                  self.randrange(200), self.randrange(7))
                       for _ in range(2000)]

    def lines(self, kind, count):
        return [getattr(self, kind)() for _ in range(count)]

    def _popular(self, items):
        """Zipf's law, with the exponent 1."""
        return items[int(len(items) ** self.random()) - 1]

    def _time(self):
        self.now += datetime.timedelta(microseconds=self.randrange(400_000))
        return self.now

    def _outside(self):
        return self._popular(self.addresses)

    def _inside(self):
        return f"10.{self.randrange(4)}.{self.randrange(16)}.{self.randrange(1, 255)}"

    def _port(self):
        return self.randrange(1024, 65536)

    def _service(self):
        return self.choice([443, 443, 443, 80, 53, 22, 8080])

    def _user(self):
        return f"user{self._popular(range(3000))}"

    def _host(self):
        return f"{self.choice(WORDS)}.{self.choice(DOMAINS)}"

    def _path(self):
        return "/" + "/".join(self.sample(WORDS, self.randint(1, 3))) + self.choice(
            ["", f"/{self.randrange(10 ** 6)}", ".html", ".png", f"?q={self.choice(WORDS)}%20x"])

    def _status(self):
        return self.choice([200] * 12 + [301, 304, 403, 404, 500])

    def _method(self):
        return self.choice(["GET"] * 6 + ["POST", "PUT"])

    def _token(self, length):
        return "".join(self.choices("ABCDEFGHJKLMNPQRSTUVWXYZ0123456789", k=length))

    def _uuid(self):
        return str(uuid.UUID(bytes=self.randbytes(16)))

    def nginx(self):
        referrer = self.choice(["-", f"https://{self._host()}{self._path()}"])
        return (f"{self._outside()} - {self.choice(['-'] * 4 + [self._user()])} "
                f'[{self._time():%d/%b/%Y:%T +0000}] "{self._method()} {self._path()} HTTP/1.1" '
                f'{self._status()} {self.randrange(90_000)} "{referrer}" '
                f'"{self._popular(self.agents)}"')

    def haproxy(self):
        time, timers = self._time(), "/".join(str(self.randrange(90)) for _ in range(5))
        return (f"{time:%b %d %T} lb{self.randrange(4)} haproxy[{self.randint(900, 909)}]: "
                f"{self._outside()}:{self._port()} "
                f"[{time:%d/%b/%Y:%T}.{time.microsecond // 1000:03}] "
                f"www~ {self.choice(WORDS)}/web{self.randrange(9)} {timers} {self._status()} "
                f"{self.randrange(90_000)} - - ---- {self.randrange(99)}/9/1/1/0 "
                f'0/0 {{{self._host()}}} {{|}} "{self._method()} {self._path()} HTTP/1.1"')

    def auth(self):
        user, origin = self._user(), f"from {self._outside()} port {self._port()}"
        program, text = self.choice([
            ("sshd", f"Accepted publickey for {user} {origin} ssh2: RSA SHA256:{self._token(43)}"),
            ("sshd", f"Failed password for invalid user {user} {origin} ssh2"),
            ("sshd", f"Invalid user {user} from {self._outside()}"),
            ("sshd", f"pam_unix(sshd:session): session opened for user {user} by (uid=0)"),
            ("CRON", "pam_unix(cron:session): session closed for user root"),
            ("sudo", f"{user} : TTY=pts/{self.randrange(9)} ; PWD=/home/{user} ; USER=root ; "
                     f"COMMAND=/usr/bin/systemctl restart {self.choice(WORDS)}")])
        return f"{self._time():%b %d %T} host{self.randrange(50)} {program}[{self._port()}]: {text}"

    def vpcflow(self):
        start = int(self._time().timestamp())
        ends = self.sample([self._outside(), self._inside()], 2)
        return (f"2 123456789012 eni-{self.randrange(200):017x} {ends[0]} {ends[1]} {self._port()} "
                f"{self._service()} {self.choice([6, 6, 17])} {self.randint(1, 900)} "
                f"{self.randrange(10 ** 6)} {start} {start + 60} "
                f"{self.choice(['ACCEPT', 'ACCEPT', 'REJECT'])} OK")

    def fortigate(self):
        time = self._time()
        head = (f'<189>date={time:%F} time={time:%T} devname="fw{self.randrange(4)}" '
                f'devid="FG100E{self.randrange(4):010}" vd="root" '
                f'eventtime={int(time.timestamp() * 1e6)}000 tz="+0000"')
        ends = (f'srcip={self._inside()} srcport={self._port()} srcintf="port1" srcintfrole="lan" '
                f'dstip={self._outside()} dstport={self._service()} dstintf="wan1" '
                f'dstintfrole="wan" sessionid={self.randrange(10 ** 8)} '
                f'proto={self.choice([6, 17])} '
                f'policyid={self.randrange(40)} service="HTTPS" sentbyte={self.randrange(10 ** 5)} '
                f"rcvdbyte={self.randrange(10 ** 6)}")
        return self.choice([
            f'{head} logid="0000000013" type="traffic" subtype="forward" level="notice" {ends} '
            f'action="{self.choice(["accept", "close", "deny"])}" policytype="policy" '
            f'poluuid="{self._uuid()}" dstcountry="United States" srccountry="Reserved" '
            f'trandisp="snat" transip={self._outside()} transport={self._port()} '
            f"duration={self.randrange(600)} sentpkt={self.randrange(99)} "
            f'rcvdpkt={self.randrange(999)} appcat="unscanned"'] * 3 + [
            f'{head} logid="0316013056" type="utm" subtype="webfilter" eventtype="ftgd_blk" '
            f'level="warning" user="{self._user()}" {ends} hostname="{self._host()}" '
            f'profile="default" action="blocked" reqtype="direct" url="{self._path()}" '
            'direction="outgoing" msg="URL belongs to a denied category" cat=26 catdesc="Other"'])

    def asa(self):
        far, near = f"{self._outside()}/{self._service()}", f"{self._inside()}/{self._port()}"
        number, protocol = self.randrange(10 ** 8), self.choice(["TCP", "TCP", "UDP"])
        text = self.choice([
            f"6-{302013 if protocol == 'TCP' else 302015}: Built outbound {protocol} connection "
            f"{number} for outside:{far} ({far}) to inside:{near} ({near})",
            f"6-302014: Teardown TCP connection {number} for outside:{far} to inside:{near} "
            f"duration 0:{self.randrange(60):02}:{self.randrange(60):02} "
            f"bytes {self.randrange(10 ** 6)} TCP FINs",
            f"6-305011: Built dynamic {protocol} translation from inside:{near} to outside:{far}",
            f"4-106023: Deny {protocol.lower()} src outside:{far} dst inside:{near} by "
            'access-group "outside_in" [0x0, 0x0]'])
        return f"{self._time():%b %d %Y %T} asa{self.randrange(4)} : %ASA-{text}"

    def zeek(self):
        return compact({
            "ts": self._time().timestamp(), "uid": "C" + self._token(17),
            "id.orig_h": self._inside(), "id.orig_p": self._port(), "id.resp_h": self._outside(),
            "id.resp_p": self._service(), "proto": self.choice(["tcp", "tcp", "udp"]),
            "service": self.choice(["ssl", "http", "dns"]), "duration": round(self.random() * 9, 6),
            "orig_bytes": self.randrange(9000), "resp_bytes": self.randrange(10 ** 6),
            "conn_state": self.choice(["SF", "SF", "S0", "REJ", "RSTO"]), "local_orig": True,
            "local_resp": False, "missed_bytes": 0, "history": self.choice(["ShADadFf", "Dd", "S"]),
            "orig_pkts": self.randrange(99), "orig_ip_bytes": self.randrange(9000),
            "resp_pkts": self.randrange(999), "resp_ip_bytes": self.randrange(10 ** 6),
            "tunnel_parents": []})

    def suricata(self):
        time = f"{self._time():%FT%T.%f+0000}"
        flow = {"pkts_toserver": self.randrange(99), "pkts_toclient": self.randrange(99),
                "bytes_toserver": self.randrange(9000), "bytes_toclient": self.randrange(10 ** 6),
                "start": time}
        http = {"hostname": self._host(), "url": self._path(), "http_method": self._method(),
                "http_user_agent": self._popular(self.agents), "http_content_type": "text/html",
                "protocol": "HTTP/1.1", "status": self._status(), "length": self.randrange(9000)}
        kind, details = self.choice([
            ("flow", {"flow": {**flow, "end": time, "age": 0, "state": "closed",
                               "reason": "timeout", "alerted": False}}),
            ("http", {"http": http}),
            ("dns", {"dns": {"type": "query", "id": self._port(), "rrname": self._host(),
                             "rrtype": self.choice(["A", "AAAA"]), "tx_id": 0}}),
            ("alert", {"http": http, "flow": flow, "app_proto": "http", "alert": {
                "action": "allowed", "gid": 1, "signature_id": 2_000_000 + self.randrange(300),
                "rev": 4, "signature": f"POLICY unusual {self.choice(WORDS)} request",
                "category": "Potentially Bad Traffic", "severity": self.randint(1, 3)}})])
        return compact({
            "timestamp": time, "flow_id": self.randrange(10 ** 15), "in_iface": "eth0",
            "event_type": kind, "src_ip": self._inside(), "src_port": self._port(),
            "dest_ip": self._outside(), "dest_port": self._service(),
            "proto": "UDP" if kind == "dns" else "TCP", **details})

    def okta(self):
        def person():
            name = self._user()
            return {"id": "00u" + self._token(17), "type": "User", "displayName": name.title(),
                    "alternateId": f"{name}@example.com", "detailEntry": None}
        address, request, failed = self._outside(), self._token(27), self.random() < 0.2
        place = {"city": self.choice(["Dublin", "Lyon", "Osaka"]), "state": None,
                 "country": "Other", "postalCode": str(self._port()),
                 "geolocation": {"lat": round(self.uniform(-60, 60), 4),
                                 "lon": round(self.uniform(-170, 170), 4)}}
        kind = self.choice(["user.session.start", "user.authentication.sso", "user.session.end",
                            "policy.evaluate_sign_on", "group.user_membership.add"])
        return compact({
            "actor": person(),
            "client": {"userAgent": {"rawUserAgent": self._popular(self.agents), "os": "Other",
                                     "browser": "OTHER"},
                       "zone": "null", "device": "Computer", "id": None, "ipAddress": address,
                       "geographicalContext": place},
            "authenticationContext": {"authenticationProvider": None, "credentialProvider": None,
                                      "credentialType": None, "issuer": None, "interface": None,
                                      "authenticationStep": 0,
                                      "externalSessionId": self._token(25)},
            "displayMessage": kind.replace(".", " "), "eventType": kind,
            "outcome": {"result": "FAILURE" if failed else "SUCCESS",
                        "reason": "INVALID_CREDENTIALS" if failed else None},
            "published": f"{self._time():%FT%T.%f}"[:-3] + "Z",
            "securityContext": dict.fromkeys(["asNumber", "asOrg", "isp", "domain", "isProxy"]),
            "severity": "INFO",
            "debugContext": {"debugData": {"requestId": request, "requestUri": "/api/v1/authn",
                                           "threatSuspected": "false", "url": "/api/v1/authn?"}},
            "legacyEventType": None, "transaction": {"type": "WEB", "id": request, "detail": {}},
            "uuid": self._uuid(), "version": "0",
            "request": {"ipChain": [{"ip": address, "geographicalContext": place, "version": "V4",
                                     "source": None}]},
            "target": [person() for _ in range(self.randrange(3))] or None})

    def cloudtrail(self):
        user, time, key = self._user(), f"{self._time():%FT%TZ}", self._token(16)
        service, action, asked, answered = self.choice([
            ("s3", "GetObject", {"bucketName": self.choice(WORDS), "key": self._path()[1:]}, None),
            ("ec2", "DescribeInstances", {"instancesSet": {"items": [
                {"instanceId": f"i-{self.randrange(16 ** 17):017x}"}]}, "filterSet": {}}, None),
            ("iam", "CreateUser", {"userName": self._user()},
             {"user": {"createDate": time, "userName": self._user(), "path": "/", "userId": key}}),
            ("signin", "ConsoleLogin", None, {"ConsoleLogin": "Success"})])
        return compact({
            "eventVersion": "1.08",
            "userIdentity": {"type": "IAMUser", "principalId": "EXAMPLE" + key, "userName": user,
                             "arn": f"arn:aws:iam::123456789012:user/{user}",
                             "accountId": "123456789012", "accessKeyId": "EXAMPLE" + key[::-1],
                             "sessionContext": {"attributes": {"mfaAuthenticated": "true",
                                                               "creationDate": time}}},
            "eventTime": time, "eventSource": f"{service}.amazonaws.com", "eventName": action,
            "awsRegion": self.choice(["us-east-1", "eu-west-1"]),
            "sourceIPAddress": self._outside(), "userAgent": self._popular(self.agents),
            "requestParameters": asked,
            "responseElements": answered, "requestID": self._uuid(), "eventID": self._uuid(),
            "readOnly": answered is None, "eventType": "AwsApiCall", "managementEvent": True,
            "recipientAccountId": "123456789012"})


def geoip_dir(elastic):
    """The cluster's own databases, so that both sides find the same places."""
    [node] = elastic.call("GET", "/_nodes/settings")["nodes"].values()
    return node["settings"]["path"]["home"] + "/modules/ingest-geoip"


def compact(value):
    return json.dumps(value, separators=(",", ":"))
