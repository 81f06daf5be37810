"""Made-up lines of some products, under the names of the grok patterns for them."""

PRODUCTS = ("NAGIOS", "BACULA", "BRO_", "EXIM_", "MONGO_SLOW", "NETSCREEN", "SHOREWALL", "SFW2")


def cells(text):
    return text.replace(" ", "\t")


NAGIOS = ["Warning: no contacts", "TIMEPERIOD TRANSITION: 24x7;-1;1"] + [
    line.format(kind=kind, what=what, short=short)
    for kind, short, what in [("HOST", "HOST", "web1"), ("SERVICE", "SVC", "web1;Disk /")]
    for line in [
        "CURRENT {kind} STATE: {what};OK;HARD;1;fine; really",
        "{kind} NOTIFICATION: ada;{what};DOWN;by-mail;no answer",
        "{kind} ALERT: {what};DOWN;SOFT;2;no answer", "{kind} FLAPPING ALERT: {what};STARTED; 24%",
        "{kind} DOWNTIME ALERT: {what};STOPPED; done", "PASSIVE {kind} CHECK: {what};0;fine",
        "{kind} EVENT HANDLER: {what};DOWN;SOFT;1;restart",
        "EXTERNAL COMMAND: PROCESS_{kind}_CHECK_RESULT;{what};0;fine",
        "EXTERNAL COMMAND: ENABLE_{short}_CHECK;{what}",
        "EXTERNAL COMMAND: DISABLE_{short}_NOTIFICATIONS;{what}"]] + [
    "EXTERNAL COMMAND: ENABLE_HOST_SVC_NOTIFICATIONS;web1",
    "EXTERNAL COMMAND: SCHEDULE_HOST_DOWNTIME;web1;1700000000;1700003600;1;0;3600;ada;patch"]
ON_DEVICE = 'on device "Disk1" (/srv/backup)'
BACULA = [
    'Created new Volume "Inc-7" in catalog.', f'Labeled new Volume "Inc-7" {ON_DEVICE}.',
    f'Wrote label to prelabeled Volume "Inc-7" {ON_DEVICE}', 'Using Device "Disk1"',
    f'New volume "Inc-7" mounted {ON_DEVICE} at 03-Mar-2024 23:05.',
    'Volume "Inc-7" previously written, moving to end of data.',
    'Ready to append to end of Volume "Inc-7" size=4096',
    f"User defined maximum volume capacity 5,368,709,120 exceeded {ON_DEVICE}",
    'End of medium on Volume "Inc-7" Bytes=5,368,688,871 Blocks=83,220 at 03-Mar-2024 23:05.',
    "Begin pruning Files.", "Begin pruning Jobs older than 6 month 2 days .", "End auto prune.",
    "No Files found to prune.", "No Jobs found to prune.",
    "Pruned 3 Jobs for client web-fd from catalog.",
    "Pruned Files from 1 Job for client web-fd from catalog.",
    'There are no more Jobs associated with Volume "Inc-7". Marking it purged.',
    'All records pruned from Volume "Inc-7"; marking it "Purged"',
    "No prior Full backup Job record found.", "Start Restore Job Back.2024-03-03_23.05.00_03",
    "No prior or suitable Full backup found in catalog. Doing FULL backup.",
    "Start Backup JobId 12, Job=Web.2024-03-03_23.05.00_03", "Generate VSS snapshots.",
    'shell command: run ClientRunBeforeJob "/usr/local/bin/dump -q"',
    "   /run is a different filesystem. Will not descend from /var into it.",
    "Job write elapsed time = 00:01:02, Transfer rate = 3.5 M Bytes/second",
    "Bacula main-dir 9.6.7 (10Dec20):", "Cancelling duplicate JobId=11.",
    "JobId 11, Job Web.1 marked to be canceled.", "   Cannot open /a: ERR=Denied.",
    "   Could not open directory /a: ERR=Denied.", "   Could not stat /a: ERR=No such file",
    "Fatal error: Job canceled because max start delay time exceeded.",
    "Fatal error: JobId 11 already running. Duplicate job not allowed.",
    "Fatal error: No Job status returned from FD.",
    "Fatal error: bsock.c:133 Unable to connect to Client: web-fd on web.example:9102. ERR=Refused",
    "Warning: bsock.c:127 Could not connect to Storage daemon on sd.example:9103. ERR=Refused",
    "Fatal error: Unable to authenticate with File daemon at web.example. Possible causes:"]
SESSION = "1700000000.25 CAb1 10.0.0.1 50123 192.0.2.9"
PACKET = ("IN=eth0 OUT= MAC=00:1a:2b:3c:4d:5e:00:1a:2b:3c:4d:5f:08:00 SRC=192.0.2.9 DST=10.0.0.1 "
          "LEN=60 TOS=0x00 PREC=0x00 TTL=53 ID=4242 DF PROTO=TCP SPT=50123 DPT=22 WINDOW=29200 "
          "RES=0x00 SYN URGP=0")

PRODUCT_LINES = {
    "NAGIOSLOGLINE NAGIOS_HOST_ALERT NAGIOS_EC_LINE_ENABLE_SVC_CHECK NAGIOSTIME":
        [f"[1700000000] {line}" for line in NAGIOS],
    "BACULA_LOGLINE BACULA_LOG_NEW_MOUNT BACULA_JOB":
        [f"03-Mar 23:05 main-dir JobId 12: {line}" for line in BACULA] + ["?"],
    "BRO_HTTP": [cells(f"{SESSION} 80 1 GET example.org /a - curl/8 0 512 200 OK - - - (empty) "
                       "- - - - - Fx1 text/html"), "?"],
    "BRO_DNS": [cells(f"{SESSION} 53 udp 77 example.org 1 C_INTERNET 1 A 0 NOERROR F F T T 0 "
                      "192.0.2.1 60.0 F"), "?"],
    "BRO_CONN": [cells(f"{SESSION} 443 tcp ssl 1.5 700 9000 SF - 0 ShADad 9 1100 8 9400 (empty)"),
                 "?"],
    "BRO_FILES": [cells("1700000000.25 Fx1 192.0.2.9 10.0.0.1 CAb1 HTTP 0 MD5 text/html - 0.5 - F "
                        "512 512 0 0 F - 0123abcd - - -"), "?"],
    "EXIM_DATE EXIM_PID EXIM_QT EXIM_EXCLUDE_TERMS EXIM_REMOTE_HOST EXIM_INTERFACE EXIM_PROTOCOL "
    "EXIM_MSG_SIZE EXIM_HEADER_ID EXIM_SUBJECT":
        ["2024-03-03 23:05:09 [812] 1a2B3c-000AbC-Zz <= ada@example.org H=mx.example.org (mx) "
         '[192.0.2.9]:50123 I=[10.0.0.1]:25 P=esmtps S=2048 id=7@mx T="Hi" for bo@example.net',
         "Start queue run: pid=9", "1d4h30s"],
    "MONGO_SLOWQUERY":
        ["query shop.items query: { a: { $gt: 1 } } ntoreturn:0 ntoskip:0 nscanned:90 "
         "keyUpdates:0 nreturned:3 reslen:120 140ms", "?"],
    "NETSCREENSESSIONLOG SHOREWALL SFW2":
        ["Mar  3 23:05:09 10.0.0.254 fw1: NetScreen device_id=fw1 [Root]system-notification-00257"
         '(traffic): start_time="2024-03-03 23:05:01" duration=8 policy_id=4 service=https proto=6 '
         "src zone=Trust dst zone=Untrust action=Permit sent=700 rcvd=9000 src=10.0.0.1 "
         "dst=192.0.2.9 src_port=50123 dst_port=443 src-xlated ip=198.51.100.1 port=1024 "
         "dst-xlated ip=192.0.2.9 port=443 session_id=77 reason=Close - TCP FIN",
         f"Mar  3 23:05:09 gate kernel: Shorewall:net2fw:DROP:{PACKET}",
         f"Mar  3 23:05:09 gate kernel: [1234.5] SFW2-INext-DROP-DEFLT {PACKET}"],
}
