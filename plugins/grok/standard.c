#include "grok/standard.h"

static const struct standard general_patterns[] = {
    /* Text and numbers */
    {"DATA", .text = ".*?"},
    {"GREEDYDATA", .text = ".*"},
    {"NOTSPACE", .text = "\\S+"},
    {"SPACE", .text = "\\s*"},
    {"WORD", .text = "\\b\\w++\\b"},
    {"INT", .text = "[-+]?\\d+"},
    {"POSINT", .text = "\\b[1-9]\\d*+\\b"},
    {"NONNEGINT", .text = "\\b\\d++\\b"},
    {"NUMBER", .text = "(?<![-+.\\d])[-+]?+(?>\\d+(?:\\.\\d+)?|\\.\\d+)"},
    {"BASE10NUM", .text = "%{NUMBER}"},
    {"BASE16NUM", .text = "(?<!\\h)[-+]?(?:0x)?\\h+"},
    {"BASE16FLOAT", .text = "\\b(?<![.\\h])[-+]?(?:0x)?(?:\\h+(?:\\.\\h*)?|\\.\\h+)\\b"},
    {"QUOTEDSTRING",
     .text = "(?<!\\\\)(?>\"(?:[^\"\\\\]++|\\\\.)*+\"|'(?:[^'\\\\]++|\\\\.)*+'|`(?:[^`\\\\]+"
             "+|\\\\.)*+`)"},
    {"QS", .text = "%{QUOTEDSTRING}"},
    {"UUID", .text = "\\h{8}-\\h{4}-\\h{4}-\\h{4}-\\h{12}"},
    {"USERNAME", .text = "[-.\\w]+"},
    {"USER", .text = "%{USERNAME}"},
    {"EMAILLOCALPART", .text = "[\\w!#-'*+\\-/=?^`{-~]{1,64}(?:\\.[\\w!#-'*+\\-/=?^`{-~]{1,62})*",
     .legacy = "[A-Za-z][\\w+,\\-./:;<=]+"},
    {"EMAILADDRESS", .text = "%{EMAILLOCALPART}@%{HOSTNAME}"},
    {"LOGLEVEL", .text = "%{LEVELS_OTHER}|INFO?(?:RMATION)?|[Ii]nfo?(?:rmation)?",
     .legacy = "%{LEVELS_OTHER}|INFO|[Ii]nfo"},
    {"LEVELS_OTHER",
     .text = "TRACE|DEBUG|NOTICE|WARN?(?:ING)?|ERR?(?:OR)?|CRIT?(?:ICAL)?|SEVERE|FATAL|ALERT"
             "|EMERG(?:ENCY)?|[Tt]race|[Dd]ebug|[Nn]otice|[Ww]arn?(?:ing)?|[Ee]rr?(?:or)?|[C"
             "c]rit?(?:ical)?|[Ss]evere|[Ff]atal|[Aa]lert|[Ee]merg(?:ency)?"},

    /* Addresses. An IPv6 address is told by the number of groups before its "::" */
    {"CISCOMAC", .text = "\\h{4}\\.\\h{4}\\.\\h{4}"},
    {"COMMONMAC", .text = "\\h{2}(?::\\h{2}){5}"},
    {"WINDOWSMAC", .text = "\\h{2}(?:-\\h{2}){5}"},
    {"MAC", .text = "%{COMMONMAC}|%{WINDOWSMAC}|%{CISCOMAC}"},
    {"IPV4_OCTET", .text = "(?>[01]\\d\\d|2(?:5[0-5]|[0-4]\\d)|\\d\\d?)"},
    {"IPV4", .text = "(?<!\\d)%{IPV4_OCTET}(?:\\.%{IPV4_OCTET}){3}(?!\\d)"},
    {"IPV6_OCTET", .text = "1\\d\\d|2(?:5[0-5]|[0-4]\\d)|[1-9]?\\d"},
    {"_IPV6_DOTTED", .text = "%{IPV6_OCTET}(?:\\.%{IPV6_OCTET}){3}"},
    {"IPV6_GROUP", .text = ":\\h{1,4}"},
    {"_IPV6", .text =
                  "(?:\\h{1,4}%{IPV6_GROUP}{6}:(?:\\h{1,4}|:)|\\h{1,4}%{IPV6_GROUP}{5}:(?:"
                  "%{IPV6_GROUP}|%{_IPV6_DOTTED}|:)|\\h{1,4}%{IPV6_GROUP}{4}:(?:%{IPV6_GROUP}{1,2"
                  "}|:%{_IPV6_DOTTED}|:)|\\h{1,4}%{IPV6_GROUP}{3}:(?:%{IPV6_GROUP}{1,3}|"
                  "%{IPV6_GROUP}{0,1}:%{_IPV6_DOTTED}|:)|\\h{1,4}%{IPV6_GROUP}{2}:(?:"
                  "%{IPV6_GROUP}{1,4}|%{IPV6_GROUP}{0,2}:%{_IPV6_DOTTED}|:)|\\h{1,4}%{IPV6_GROUP}"
                  "{1}:(?:%{IPV6_GROUP}{1,5}|%{IPV6_GROUP}{0,3}:%{_IPV6_DOTTED}|:)|\\h{1,4}:(?:"
                  "%{IPV6_GROUP}{1,6}|%{IPV6_GROUP}{0,4}:%{_IPV6_DOTTED}|:)|:(?:%{IPV6_GROUP}{1,7"
                  "}|%{IPV6_GROUP}{0,5}:%{_IPV6_DOTTED}|:))(?:%.+)?"},
    {"IPV6", .text = "(?=\\h{0,4}:)%{_IPV6}"},
    {"IP", .text = "%{IPV6}|%{IPV4}"},
    {"HOST_LABEL", .text = "[A-Za-z\\d][-A-Za-z\\d]{0,62}"},
    {"HOSTNAME", .text = "\\b%{HOST_LABEL}(?:\\.%{HOST_LABEL})*\\.?"},
    {"IPORHOST", .text = "%{IPV6}|%{IPV4}|%{HOSTNAME}"},
    {"HOSTPORT", .text = "%{IPORHOST}:%{POSINT}"},

    /* Paths and URIs */
    {"UNIXPATH", .text = "/[-[:alnum:]_/!$%+,.:@~]*", .legacy = "/(?:[-\\w/!$%+,.:@~]|\\\\.)*"},
    {"WINPATH", .text = "(?:[A-Za-z]++:|\\\\)\\\\[^*?]*"},
    {"PATH", .text = "%{UNIXPATH}|%{WINPATH}"},
    {"TTY", .text = "/dev/(?:pts|tty)\\w*/?\\d+"},
    {"URN", .text = "urn:[A-Za-z\\d][-A-Za-z\\d]{0,31}:(?:[\\w!#$'-/:;=?@]|%\\h\\h)+"},
    {"URIPROTO", .text = "[A-Za-z][-+.A-Za-z\\d]+"},
    {"URIHOST", .text = "%{IPORHOST}(?::%{POSINT:port|})?"},
    {"URIPATH", .text = "/[\\w!#-/:;=@{}~]*"},
    {"URIQUERY", .text = "[\\w!#-/:-@\\[\\]{-~]*"},
    {"URIPARAM", .text = "\\?%{URIQUERY}"},
    {"URIPATHPARAM", .text = "%{URIPATH}%{URIPARAM}?"},
    {"URI_PASSWORD", .text = "(?::[^@]*)?@"},
    {"URI", .text = "%{URIPROTO}://(?:%{USER}%{URI_PASSWORD})?%{URIHOST}?%{URIPATHPARAM}?"},

    /* Dates and times. Months may be German */
    {"YEAR", .text = "\\d\\d(?:\\d\\d)?"},
    {"MONTH", .text =
                  "\\b(?:[Jj](?:an(?:uary?)?|u(?:n[ei]?|l[iy]?))|[Ff]eb(?:ruary?)?|[Mm](?:[aä]?r("
                  "?:ch|z)?|a[iy]?)|[Aa](?:pr(?:il)?|ug(?:ust)?)|[Ss]ep(?:tember)?|[Oo][ck]?t(?:o"
                  "ber)?|(?:[Nn]ov|[Dd]e[cz])(?:ember)?)\\b"},
    {"MONTHNUM", .text = "0[1-9]|[1-9]|1[012]"},
    {"MONTHNUM2", .text = "1[012]|0[1-9]"},
    {"MONTHDAY", .text = "[12]\\d|3[01]|0?[1-9]"},
    {"DAY", .text = "(?:Mon|Fri|Sun)(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Sat(?:urday)"
                    "?"},
    {"HOUR", .text = "[01]\\d|2[0-3]|\\d"},
    {"ISO8601_HOUR", .text = "[01]\\d|2[0-3]"},
    {"MINUTE", .text = "[0-5]\\d"},
    {"SECOND", .text = "(?:[0-5]?\\d|60)(?:[,.:]\\d+)?"},
    {"ISO8601_SECOND", .text = "%{SECOND}"},
    {"TIME", .text = "%{HOUR}:%{MINUTE}:%{SECOND}(?!\\d)"},
    {"TZ", .text = "UTC|[ACEMP][DS]T"},
    {"ISO8601_TIMEZONE", .text = "Z|[-+]%{HOUR}:?%{MINUTE}"},
    {"DATE_ISO", .text = "%{YEAR}-%{MONTHNUM}-%{MONTHDAY}"},
    {"AFTER_ISO_HOUR", .text = ":?%{MINUTE}(?::?%{SECOND})?%{ISO8601_TIMEZONE}?"},
    {"TIMESTAMP_ISO8601", .text = "%{DATE_ISO}[ T]%{HOUR}%{AFTER_ISO_HOUR}",
     .legacy = "%{DATE_ISO}[ T]%{ISO8601_HOUR}%{AFTER_ISO_HOUR}"},
    {"DATE_US", .text = "%{MONTHNUM}[-/]%{MONTHDAY}[-/]%{YEAR}"},
    {"DATE_EU", .text = "%{MONTHDAY}[-./]%{MONTHNUM}[-./]%{YEAR}"},
    {"DATE", .text = "%{DATE_US}|%{DATE_EU}"},
    {"DATE_WORDS", .text = "%{DAY} %{MONTH} %{MONTHDAY}"},
    {"DATESTAMP", .text = "%{DATE}[ -]%{TIME}"},
    {"DATESTAMP_RFC822", .text = "%{DATE_WORDS} %{YEAR} %{TIME} %{TZ}"},
    {"DATESTAMP_RFC2822",
     .text = "%{DAY}, %{MONTHDAY} %{MONTH} %{YEAR} %{TIME} %{ISO8601_TIMEZONE}"},
    {"DATESTAMP_OTHER", .text = "%{DATE_WORDS} %{TIME} %{TZ} %{YEAR}"},
    {"DATESTAMP_EVENTLOG", .text = "%{YEAR}%{MONTHNUM2}%{MONTHDAY}%{HOUR}%{MINUTE}%{SECOND}"},
    {"DATE_CLF", .text = "%{MONTHDAY}/%{MONTH}/%{YEAR}"},
    {"HTTPDATE", .text = "%{DATE_CLF}:%{TIME} [-+]?\\d+"},
    {"HTTPDERROR_DATE", .text = "%{DATE_WORDS} %{TIME} %{YEAR}"},
    {"SYSLOGTIMESTAMP", .text = "%{MONTH} ++%{MONTHDAY} %{TIME}"},

    /* Syslog */
    {"PROG", .text = "[!-Z\\\\^-~]+"},
    {"SYSLOGPROG", .text = "%{PROG:program|process.name}(?:\\[%{POSINT:pid|process.pid:int}\\])?"},
    {"SYSLOGHOST", .text = "%{IPORHOST}"},
    {"SYSLOGFACILITY", .text = "<%{NONNEGINT:facility|log.syslog.facility.code:int}."
                               "%{NONNEGINT:priority|log.syslog.priority:int}>"},
    {"SYSLOG_ANY_TIME",
     .text = "%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp8601|timestamp}"},
    {"SYSLOG_SENDER", .text = "(?:%{SYSLOGFACILITY} )?%{IPORHOST:logsource|host.hostname}"},
    {"SYSLOGBASE", .text = "%{SYSLOGTIMESTAMP:timestamp} %{SYSLOG_SENDER} %{SYSLOGPROG}:"},
    {"SYSLOGBASE2",
     .text = "%{SYSLOG_ANY_TIME}(?: %{SYSLOGFACILITY})?(?: %{IPORHOST:host.hostname})?(?: "
             "%{SYSLOGPROG}:)?",
     .legacy = "%{SYSLOG_ANY_TIME} %{SYSLOG_SENDER}%{IPORHOST:logsource}*(?: %{SYSLOGPROG}:)?"},
    {"MESSAGE_TO_END", .text = "(?<message>.*)"},
    {"SYSLOGLINE", .text = "%{SYSLOGBASE2} %{MESSAGE_TO_END}"},
    {"SYSLOGPAMSESSION",
     .text = "%{SYSLOGBASE} (?=%{MESSAGE_TO_END})%{WORD:pam_module|system.auth.pam.module}"
             "\\(%{DATA:pam_caller|system.auth.pam.origin}\\): session "
             "%{WORD:pam_session_state|system.auth.pam.session_state} for user "
             "%{USER:username|user.name}(?: by %{GREEDYDATA:pam_by|})?"},
    {"CRON_ACTION", .text = "[ A-Z]+"},
    {"CRONLOG", .text = "%{SYSLOGBASE} \\(%{USER:user|user.name}\\) "
                        "%{CRON_ACTION:action|system.cron.action} \\((?<message>.*?)\\)"},
    {"SYSLOG5424PRINTASCII", .text = "[\\x21-\\x7e]+"},
    {"SYSLOG5424PRI", .text = "<%{NONNEGINT:syslog5424_pri|log.syslog.priority:int}>"},
    {"SYSLOG5424SD", .text = "\\[.*?\\]+"},
    {"SYSLOG5424_PID", .text = "%{POSINT:?process.pid:int}",
     .legacy = "%{SYSLOG5424PRINTASCII:?syslog5424_proc}"},
    {"SYSLOG5424BASE",
     .text = "%{SYSLOG5424PRI}%{NONNEGINT:syslog5424_ver|system.syslog.version} +"
             "%{TIMESTAMP_ISO8601:?syslog5424_ts|?timestamp} +"
             "%{IPORHOST:?syslog5424_host|?host.hostname} +"
             "%{SYSLOG5424PRINTASCII:?syslog5424_app|?process.name} +%{SYSLOG5424_PID} +"
             "%{SYSLOG5424PRINTASCII:?syslog5424_msgid|?event.code} +"
             "%{SYSLOG5424SD:?syslog5424_sd|?system.syslog.structured_data}?"},
    {"SYSLOG5424LINE", .text = "%{SYSLOG5424BASE} +%{GREEDYDATA:syslog5424_msg|message}"},

    /* Web servers */
    {"HTTPDUSER", .text = "%{EMAILADDRESS}|%{USER}"},
    {"HTTP_METHOD", .text = "%{WORD:verb|http.request.method}"},
    {"HTTP_VERSION", .text = "(?: HTTP/%{NUMBER:httpversion|http.version})?"},
    {"HTTP_REQUEST", .text = "%{HTTP_METHOD} %{NOTSPACE:request|url.original}%{HTTP_VERSION}|"
                             "%{DATA:rawrequest|}"},
    {"HTTP_RESULT",
     .text = "%{INT:?http.response.status_code:int} %{INT:?http.response.body.bytes:long}",
     .legacy = "%{NUMBER:?response} %{NUMBER:?bytes}"},
    {"HTTP_BROWSER", .text = "\"%{DATA:?http.request.referrer}\" \"%{DATA:?user_agent.original}\"",
     .legacy = "%{QS:referrer} %{QS:agent}"},
    {"HTTPD_COMMONLOG",
     .text = "%{IPORHOST:clientip|source.address} "
             "%{HTTPDUSER:ident|?apache.access.user.identity} %{HTTPDUSER:auth|?user.name} "
             "\\[%{HTTPDATE:timestamp}\\] \"%{HTTP_REQUEST}\" %{HTTP_RESULT}"},
    {"HTTPD_COMBINEDLOG", .text = "%{HTTPD_COMMONLOG} %{HTTP_BROWSER}"},
    {"COMMONAPACHELOG", .text = "%{HTTPD_COMMONLOG}"},
    {"COMBINEDAPACHELOG", .text = "%{HTTPD_COMBINEDLOG}"},
    {"HTTPD_ERROR_TIME", .text = "\\[%{HTTPDERROR_DATE:timestamp}\\]"},
    {"LEVEL_FIELD", .text = "%{LOGLEVEL:loglevel|log.level}"},
    {"HTTPD20_ERRORLOG",
     .text = "%{HTTPD_ERROR_TIME} \\[%{LEVEL_FIELD}\\] (?:\\[client "
             "%{IPORHOST:clientip|source.address}\\] )?%{GREEDYDATA:errormsg|message}"},
    {"HTTPD24_PROCESS", .text = "\\[pid %{POSINT:pid|process.pid:long}(?::tid "
                                "%{NUMBER:tid|process.thread.id:long})?\\]"},
    {"HTTPD24_PROXY", .text = "\\(%{POSINT:proxy_errorcode|apache.error.proxy.error.code}\\)"
                              "%{DATA:proxy_errormessage|apache.error.proxy.error.message}:"},
    {"HTTPD24_CLIENT",
     .text = "\\[client %{IPORHOST:source.address}(?::%{POSINT:source.port:int})?\\]",
     .legacy = "\\[client %{IPORHOST:client}:%{POSINT:clientport}\\]"},
    {"HTTPD24_ERRORLOG",
     .text = "%{HTTPD_ERROR_TIME} \\[%{WORD:module|apache.error.module}?:%{LEVEL_FIELD}\\] "
             "%{HTTPD24_PROCESS}(?: %{HTTPD24_PROXY})?(?: %{HTTPD24_CLIENT})?(?: "
             "%{DATA:errorcode|error.code}:)? %{MESSAGE_TO_END}"},
    {"HTTPD_ERRORLOG", .text = "%{HTTPD20_ERRORLOG}|%{HTTPD24_ERRORLOG}"},
    {"SQUID3_STATUS", .text = "0(?:00)?|%{POSINT:http.response.status_code:int}",
     .legacy = "%{POSINT:status_code}"},
    {"SQUID3", .text =
                   "%{NUMBER:timestamp}\\s+%{NUMBER:duration|squid.request.duration:int}\\s"
                   "%{IP:client_address|source.ip}\\s%{WORD:cache_result|event.action}/"
                   "%{SQUID3_STATUS}\\s%{NUMBER:bytes|http.response.bytes:long}\\s"
                   "%{WORD:request_method|http.request.method}\\s%{NOTSPACE:url|url.original}\\s"
                   "%{NOTSPACE:user|?user.name}\\s%{WORD:hierarchy_code|squid.hierarchy_code}/"
                   "%{IPORHOST:server|?destination.address}\\s"
                   "%{NOTSPACE:content_type|?http.response.mime_type}"},

    /* HAProxy */
    {"HAPROXYTIME",
     .text = "%{HOUR:haproxy_hour|}:%{MINUTE:haproxy_minute|}:%{SECOND:haproxy_second|}(?!"
             "\\d)"},
    {"HAPROXYDATE",
     .text = "%{MONTHDAY:haproxy_monthday|}/%{MONTH:haproxy_month|}/%{YEAR:haproxy_year|}:"
             "%{HAPROXYTIME:haproxy_time|}.%{INT:haproxy_milliseconds|}"},
    {"HAPROXYCAPTUREDREQUESTHEADERS",
     .text = "%{DATA:captured_request_headers|haproxy.http.request.captured_headers}"},
    {"HAPROXYCAPTUREDRESPONSEHEADERS",
     .text = "%{DATA:captured_response_headers|haproxy.http.response.captured_headers}"},
    {"HAPROXY_SYSLOG", .text = "(?:%{SYSLOGTIMESTAMP:syslog_timestamp|timestamp}|"
                               "%{TIMESTAMP_ISO8601:timestamp8601|timestamp}) "
                               "%{IPORHOST:syslog_server|host.hostname} %{SYSLOGPROG}:"},
    {"HAPROXY_SERVER", .text = "<NOSRV>|%{NOTSPACE:haproxy.server_name}",
     .legacy = "%{NOTSPACE:server_name}"},
    {"HAPROXY_ROUTE", .text =
                          "%{IP:client_ip|source.address}:%{INT:client_port|source.port:int} \\["
                          "%{HAPROXYDATE:accept_date|haproxy.request_date}\\] "
                          "%{NOTSPACE:frontend_name|haproxy.frontend_name} "
                          "%{NOTSPACE:backend_name|haproxy.backend_name}/%{HAPROXY_SERVER}"},
    {"MINUS_ONE", .text = "-1", .legacy = "(?!)"},
    {"HAPROXY_WAITS", .text =
                          "(?:%{MINUS_ONE}|%{INT:time_queue|haproxy.total_waiting_time_ms:int})/(?:"
                          "%{MINUS_ONE}|"
                          "%{INT:time_backend_connect|haproxy.connection_wait_time_ms:int})"},
    {"HAPROXY_TOTAL", .text = "%{NOTSPACE:time_duration|haproxy.total_time_ms}"},
    {"HAPROXY_BYTES", .text = "%{NOTSPACE:bytes_read|source.bytes:long}"},
    {"HAPROXY_COUNTS", .text = "%{NOTSPACE:termination_state|haproxy.termination_state} "
                               "%{INT:actconn|haproxy.connections.active:int}/"
                               "%{INT:feconn|haproxy.connections.frontend:int}/"
                               "%{INT:beconn|haproxy.connections.backend:int}/"
                               "%{INT:srvconn|haproxy.connections.server:int}/"
                               "%{NOTSPACE:retries|haproxy.connections.retries:int} "
                               "%{INT:srv_queue|haproxy.server_queue:int}/"
                               "%{INT:backend_queue|haproxy.backend_queue:int}"},
    {"URI_HOST_FIELDS", .text = "%{IPORHOST:url.domain}(?::%{POSINT:url.port:int})?"},
    {"URI_PATH_FIELDS", .text = "%{URIPATH:url.path}(?:\\?%{URIQUERY:url.query})?"},
    {"HAPROXYURI",
     .text = "(?:%{URIPROTO:url.scheme}://)?(?:%{USER:url.username}%{URI_PASSWORD})?"
             "%{URI_HOST_FIELDS}?%{URI_PATH_FIELDS}?",
     .legacy = "(?:%{URIPROTO:http_proto}://)?(?:%{USER:http_user}%{URI_PASSWORD})?"
               "%{URIHOST:http_host}?%{URIPATHPARAM:http_request}?"},
    {"HAPROXYHTTPREQUESTLINE",
     .text = "<BADREQ>|%{WORD:http_verb|http.request.method} %{HAPROXYURI:|url.original}(?: "
             "HTTP/%{NUMBER:http_version|http.version})?"},
    {"HAPROXY_REQUEST",
     .text = "(?: \\{%{HAPROXYCAPTUREDREQUESTHEADERS}\\}(?: \\{"
             "%{HAPROXYCAPTUREDRESPONSEHEADERS}\\})?)?(?: \"%{HAPROXYHTTPREQUESTLINE}\"?)?",
     .legacy = " (?:\\{%{HAPROXYCAPTUREDREQUESTHEADERS}\\})? ?(?:\\{"
               "%{HAPROXYCAPTUREDRESPONSEHEADERS}\\})? ?\"%{HAPROXYHTTPREQUESTLINE}?\""},
    {"HAPROXYHTTPBASE",
     .text = "%{HAPROXY_ROUTE} (?:%{MINUS_ONE}|"
             "%{INT:time_request|haproxy.http.request.time_wait_ms:int})/%{HAPROXY_WAITS}/(?"
             ":%{MINUS_ONE}|"
             "%{INT:time_backend_response|haproxy.http.request.time_wait_without_data_ms:int}"
             ")/%{HAPROXY_TOTAL} %{INT:http_status_code|http.response.status_code:int} "
             "%{HAPROXY_BYTES} "
             "%{DATA:captured_request_cookie|?haproxy.http.request.captured_cookie} "
             "%{DATA:captured_response_cookie|?haproxy.http.response.captured_cookie} "
             "%{HAPROXY_COUNTS}%{HAPROXY_REQUEST}"},
    {"HAPROXYHTTP", .text = "%{HAPROXY_SYSLOG} %{HAPROXYHTTPBASE}"},
    {"HAPROXYTCP", .text = "%{HAPROXY_SYSLOG} %{HAPROXY_ROUTE} %{HAPROXY_WAITS}/%{HAPROXY_TOTAL} "
                           "%{HAPROXY_BYTES} %{HAPROXY_COUNTS}"},

    /* Java and Ruby */
    {"JAVA_NAME", .text = "[$A-Z_a-z][$\\w]*"},
    {"JAVACLASS", .text = "(?:%{JAVA_NAME}\\.)*%{JAVA_NAME}"},
    {"JAVAMETHOD", .text = "<init>|<clinit>|%{JAVA_NAME}"},
    {"JAVAFILE", .text = "[- $.\\w]+", .legacy = "[- .\\w]+"},
    {"JAVATHREAD", .text = "[A-Z][A-Z]-Processor\\d+"},
    {"JAVALOGMESSAGE", .text = ".*"},
    {"JAVA_CLASS_FIELD", .text = "%{JAVACLASS:class|java.log.origin.class.name}"},
    {"JAVA_METHOD_FIELD", .text = "%{JAVAMETHOD:method|log.origin.function}"},
    {"JAVASTACKTRACEPART",
     .text = "\\s*at %{JAVA_CLASS_FIELD}\\.%{JAVA_METHOD_FIELD}\\("
             "%{JAVAFILE:file|log.origin.file.name}(?::%{INT:line|log.origin.file.line:int})"
             "?\\)"},
    {"CATALINA7_DATESTAMP", .text = "%{MONTH} %{MONTHDAY}, %{YEAR} %{TIME} [AP]M"},
    {"CATALINA8_DATESTAMP", .text = "%{MONTHDAY}-%{MONTH}-%{YEAR} %{TIME}"},
    {"TOMCATLEGACY_DATESTAMP", .text = "%{DATE_ISO} %{TIME}(?: %{ISO8601_TIMEZONE})?"},
    {"CATALINA_DATESTAMP", .text = "%{CATALINA7_DATESTAMP}|%{CATALINA8_DATESTAMP}"},
    {"TOMCAT_DATESTAMP", .text = "%{TOMCATLEGACY_DATESTAMP}|%{CATALINA_DATESTAMP}"},
    {"CATALINA7_LOG",
     .text = "%{CATALINA7_DATESTAMP:timestamp} %{JAVA_CLASS_FIELD}(?: %{JAVA_METHOD_FIELD})?"
             "\\s*(?:%{LEVEL_FIELD}:)? %{MESSAGE_TO_END}"},
    {"CATALINA8_LOG", .text = "%{CATALINA8_DATESTAMP:timestamp} %{LEVEL_FIELD} \\["
                              "%{DATA:thread|java.log.origin.thread.name}\\] %{JAVA_CLASS_FIELD}\\."
                              "%{JAVA_METHOD_FIELD}? %{MESSAGE_TO_END}"},
    {"TOMCAT7_LOG", .text = "%{CATALINA7_LOG}"},
    {"TOMCAT8_LOG", .text = "%{CATALINA8_LOG}"},
    {"TOMCATLEGACY_LOG",
     .text = "%{TOMCATLEGACY_DATESTAMP:timestamp} \\| %{LOGLEVEL:level|log.level} \\| "
             "%{JAVA_CLASS_FIELD} - %{GREEDYDATA:logmessage|message}"},
    {"CATALINALOG", .text = "%{CATALINA7_LOG}|%{CATALINA8_LOG}",
     .legacy = "%{CATALINA7_DATESTAMP:timestamp} %{JAVA_CLASS_FIELD} (?<logmessage>.*)"},
    {"TOMCATLOG", .text = "%{CATALINALOG}|%{TOMCATLEGACY_LOG}", .legacy = "%{TOMCATLEGACY_LOG}"},
    {"MAVEN_VERSION", .text = "(?:\\d+\\.){0,2}(?:\\d+|\\*)(?:[-.](?:SNAPSHOT|RELEASE))?"},
    {"RUUID", .text = "\\h{32}"},
    {"RUBY_LOGLEVEL", .text = "INFO|WARN|ERROR|FATAL|DEBUG"},
    {"PID_FIELD", .text = "%{POSINT:pid|process.pid:int}"},
    {"RUBY_STAMP", .text = "\\[%{TIMESTAMP_ISO8601:timestamp} #%{PID_FIELD}\\]"},
    {"RUBY_LOGGER", .text = "[DEFIW], %{RUBY_STAMP} *%{RUBY_LOGLEVEL:loglevel|log.level} -- +"
                            "%{DATA:progname|process.name}: %{MESSAGE_TO_END}"},
    {"MCOLLECTIVE", .text = "., %{RUBY_STAMP}\\s*%{LOGLEVEL:event_level|log.level}"},
    {"MCOLLECTIVEAUDIT", .text = "%{TIMESTAMP_ISO8601:timestamp}:"},

    /* Databases */
    {"POSTGRESQL", .text = "%{DATESTAMP:timestamp} %{TZ:|event.timezone} %{DATA:user_id|user.name} "
                           "%{GREEDYDATA:connection_id|postgresql.log.connection_id} %{PID_FIELD}"},
    {"MONGO_WORDDASH", .text = "\\b[-\\w]+\\b"},
    {"MONGO_LOG", .text = "%{SYSLOGTIMESTAMP:timestamp} \\[%{WORD:component|mongodb.component}\\] "
                          "%{MESSAGE_TO_END}"},
    {"MONGO3_SEVERITY", .text = "\\w"},
    {"MONGO3_COMPONENT", .text = "%{WORD}", .legacy = "-|%{WORD}"},
    {"MONGO3_LOG", .text = "%{TIMESTAMP_ISO8601:timestamp} %{MONGO3_SEVERITY:severity|log.level} "
                           "%{MONGO3_COMPONENT:component|?mongodb.component}\\s*(?:\\["
                           "%{DATA:context|mongodb.context}\\])? %{MESSAGE_TO_END}"},
    {"REDISTIMESTAMP", .text = "%{MONTHDAY} %{MONTH} %{TIME}"},
    {"REDISLOG", .text = "\\[%{PID_FIELD}\\] %{REDISTIMESTAMP:timestamp} \\*"},
    {"REDISMONLOG", .text = "%{NUMBER:timestamp} \\[%{INT:database|redis.database.id} "
                            "%{IP:client|client.ip}:%{NUMBER:port|client.port:int}\\] \""
                            "%{WORD:command|redis.command.name}\"\\s?"
                            "%{GREEDYDATA:params|redis.command.args}"},

    /* Parts of the messages of network devices and mail servers */
    {"BIND9_TIMESTAMP", .text = "%{CATALINA8_DATESTAMP}"},
    {"CISCOTIMESTAMP", .text = "%{MONTH} ++%{MONTHDAY} (?:%{YEAR} )?%{TIME}"},
    {"CISCOTAG", .text = "[A-Z\\d]+-%{INT}-[A-Z\\d_]+"},
    {"CISCO_TAGGED_SYSLOG",
     .text = "^<%{POSINT:syslog_pri|log.syslog.priority:int}>%{CISCOTIMESTAMP:timestamp}(?: "
             "%{IPORHOST:sysloghost|host.hostname})? ?: %%{CISCOTAG:ciscotag|cisco.asa.tag}:"},
    {"CISCO_ACTION",
     .text = "Built|Teardown|Den(?:y|ied)|Dropping|created|deleted|denied(?: by ACL)?\?|disc"
             "arded|est-allowed|permitted|requested"},
    {"CISCO_DIRECTION", .text = "(?:[Ii]n|[Oo]ut)bound"},
    {"CISCO_INTERVAL", .text = "%{INT}-second interval|first hit"},
    {"CISCO_REASON",
     .text = "DNS (?:Query|Response)|Duplicate TCP SYN|Failed to locate egress interface|Inv"
             "alid transport field|No matching connection|(?:%{WORD}\\s*)*"},
    {"CISCO_XLATE_TYPE", .text = "dynamic|static"},
    {"EXIM_MSGID", .text = "[A-Za-z\\d]{6}-[A-Za-z\\d]{6}-[A-Za-z\\d]{2}"},
    {"EXIM_FLAGS", .text = "[-*=>]>|[<=]=|\\*\\*"},
    {0},
};

str standard_pattern(str name, bool ecs)
{
    const struct standard *const lists[] = {general_patterns, vendor_patterns, traffic_patterns,
                                            service_patterns};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct standard *pattern = lists[i]; pattern->name; pattern++)
            if (escrow_str_is(name, pattern->name))
                return str_of(!ecs && pattern->legacy ? pattern->legacy : pattern->text);
    return ESCROW_NONE;
}
