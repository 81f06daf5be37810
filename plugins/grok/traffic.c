/* The standard patterns for logs of network traffic: Zeek, CloudFront, iptables and NetScreen. */
#include "grok/standard.h"

/* The next cell of a line with tabs. Its `fields` are those of a reference. */
#define CELL(pattern, fields) "\\t%{" pattern ":" fields "}"
#define TEXT(fields) CELL("ZEEK_DATA", fields)
#define COUNT(fields) CELL("ZEEK_COUNT", fields)
#define FLAG(fields) CELL("ZEEK_FLAG", fields)
#define SET(fields) "\\t(?:%{ZEEK_EMPTY}|%{ZEEK_DATA:" fields "})"
/* One of iptables's NAME=value, whose value may be missing. */
#define PAIR(name, value) name "=(?:" value ")?\\s+"

/* clang-format off */
const struct standard traffic_patterns[] = {
    /* Zeek, which was called Bro while its logs had fewer columns */
    {"ZEEK_BOOL", .text = "[FT]"},
    {"ZEEK_DATA", .text = "[^\\t]+", .legacy = "[^\\t]*"},
    {"ZEEK_COUNT", .text = "%{INT}", .legacy = "%{ZEEK_DATA}"},
    {"ZEEK_SECONDS", .text = "%{NUMBER}", .legacy = "%{ZEEK_DATA}"},
    {"ZEEK_FLAG", .text = "%{ZEEK_BOOL}", .legacy = "%{ZEEK_DATA}"},
    {"ZEEK_EMPTY", .text = "\\(empty\\)", .legacy = "(?!)"},
    {"BRO_BOOL", .text = "%{ZEEK_BOOL}"},
    {"BRO_DATA", .text = "%{ZEEK_DATA}"},
    {"ZEEK_PEERS", .text = "%{NUMBER:ts|timestamp}" CELL("NOTSPACE", "uid|zeek.session_id")
         CELL("IP", "orig_h|source.ip") CELL("INT", "orig_p|source.port:int")
         CELL("IP", "resp_h|destination.ip") CELL("INT", "resp_p|destination.port:int")},

    {"ZEEK_REQUEST", .text = "%{ZEEK_PEERS}" CELL("INT", "trans_depth|zeek.http.trans_depth:int")
         TEXT("method|?http.request.method") TEXT("domain|?url.domain") TEXT("uri|?url.original")
         TEXT("referrer|?http.request.referrer")},
    {"ZEEK_AGENT", .text = TEXT("user_agent|?user_agent.original")},
    {"ZEEK_RESPONSE", .text = COUNT("request_body_len|?http.request.body.bytes:long")
         COUNT("response_body_len|?http.response.body.bytes:long")
         COUNT("status_code|?http.response.status_code:int")
         TEXT("status_msg|?zeek.http.status_msg") COUNT("info_code|?zeek.http.info_code:int")
         TEXT("info_msg|?zeek.http.info_msg")},
    {"ZEEK_SENDER", .text = SET("bro_tags|zeek.http.tags") TEXT("username|?url.username")
         TEXT("password|?url.password") TEXT("proxied|?zeek.http.proxied")
         TEXT("orig_fuids|?zeek.http.orig_fuids")},
    {"ZEEK_SENT", .text = TEXT("orig_mime_types|?http.request.mime_type")
         TEXT("resp_fuids|?zeek.http.resp_fuids")},
    {"ZEEK_RECEIVED", .text = TEXT("resp_mime_types|?http.response.mime_type")},
    {"BRO_HTTP", .text = "%{ZEEK_REQUEST}%{ZEEK_AGENT}%{ZEEK_RESPONSE}"
         TEXT("filename|?zeek.http.filename") "%{ZEEK_SENDER}%{ZEEK_SENT}%{ZEEK_RECEIVED}"},
    {"ZEEK_HTTP", .text = "%{ZEEK_REQUEST}" CELL("NUMBER", "?http.version") "%{ZEEK_AGENT}"
         TEXT("?zeek.http.origin") "%{ZEEK_RESPONSE}%{ZEEK_SENDER}"
         TEXT("?zeek.http.orig_filenames") "%{ZEEK_SENT}" TEXT("?zeek.http.resp_filenames")
         "%{ZEEK_RECEIVED}"},

    {"ZEEK_TRANSPORT", .text = "%{ZEEK_PEERS}" CELL("WORD", "proto|network.transport")},
    {"ZEEK_QUERY", .text = "%{ZEEK_TRANSPORT}" CELL("INT", "trans_id|?dns.id:int")},
    {"ZEEK_ANSWER", .text = TEXT("query|?dns.question.name") COUNT("qclass|?zeek.dns.qclass:int")
         TEXT("qclass_name|?zeek.dns.qclass_name") COUNT("qtype|?zeek.dns.qtype:int")
         TEXT("qtype_name|?dns.question.type") COUNT("rcode|?zeek.dns.rcode:int")
         TEXT("rcode_name|?dns.response_code") FLAG("AA|?zeek.dns.AA") FLAG("TC|?zeek.dns.TC")
         FLAG("RD|?zeek.dns.RD") FLAG("RA|?zeek.dns.RA") COUNT("Z|?zeek.dns.Z:int")
         TEXT("answers|?zeek.dns.answers") TEXT("TTLs|?zeek.dns.TTLs")
         FLAG("rejected|?zeek.dns.rejected")},
    {"BRO_DNS", .text = "%{ZEEK_QUERY}%{ZEEK_ANSWER}"},
    {"ZEEK_DNS", .text = "%{ZEEK_QUERY}" CELL("NUMBER", "?zeek.dns.rtt:float") "%{ZEEK_ANSWER}"},

    {"ZEEK_SESSION", .text = "%{ZEEK_TRANSPORT}" TEXT("service|?network.protocol")
         CELL("NUMBER", "duration|?zeek.connection.duration:float")
         CELL("INT", "orig_bytes|?zeek.connection.orig_bytes:long")
         CELL("INT", "resp_bytes|?zeek.connection.resp_bytes:long")
         TEXT("conn_state|?zeek.connection.state") FLAG("local_orig|?zeek.connection.local_orig")},
    {"ZEEK_LOCAL_RESP", .text = FLAG("?zeek.connection.local_resp"), .legacy = "(?!)"},
    {"ZEEK_PACKETS", .text = COUNT("missed_bytes|?zeek.connection.missed_bytes:long")
         TEXT("history|?zeek.connection.history") COUNT("orig_pkts|?source.packets:long")
         COUNT("orig_ip_bytes|?source.bytes:long") COUNT("resp_pkts|?destination.packets:long")
         COUNT("resp_ip_bytes|?destination.bytes:long")},
    {"BRO_CONN", .text = "%{ZEEK_SESSION}%{ZEEK_LOCAL_RESP}?%{ZEEK_PACKETS}"
         SET("tunnel_parents|zeek.connection.tunnel_parents")},
    {"ZEEK_CONN", .text = "%{ZEEK_SESSION}" FLAG("?zeek.connection.local_resp") "%{ZEEK_PACKETS}"
         TEXT("?zeek.connection.tunnel_parents")
         "(?:" CELL("COMMONMAC", "?source.mac") CELL("COMMONMAC", "?destination.mac") ")?"},

    {"ZEEK_FILE_ID", .text = "%{NUMBER:ts|timestamp}" CELL("NOTSPACE", "fuid|zeek.files.fuid")},
    {"ZEEK_FILE", .text = TEXT("conn_uids|?zeek.files.session_ids")
         TEXT("source|?zeek.files.source") COUNT("depth|?zeek.files.depth:int")
         TEXT("analyzers|?zeek.files.analyzers") TEXT("mime_type|?file.mime_type")
         TEXT("filename|?file.name") CELL("ZEEK_SECONDS", "duration|?zeek.files.duration:float")
         TEXT("local_orig|?zeek.files.local_orig") FLAG("is_orig|?zeek.files.is_orig")
         COUNT("seen_bytes|?zeek.files.seen_bytes:long") COUNT("total_bytes|?file.size:long")
         COUNT("missing_bytes|?zeek.files.missing_bytes:long")
         COUNT("overflow_bytes|?zeek.files.overflow_bytes:long")
         FLAG("timedout|?zeek.files.timedout") TEXT("parent_fuid|?zeek.files.parent_fuid")
         TEXT("md5|?file.hash.md5") TEXT("sha1|?file.hash.sha1") TEXT("sha256|?file.hash.sha256")
         TEXT("extracted|?zeek.files.extracted")},
    {"ZEEK_MORE_HOSTS", .text = "(?:[,\\s]%{IP})+"},
    {"ZEEK_FILES_TX_HOSTS",
     .text = "%{IP:?server.ip}|(?<zeek.files.tx_hosts>%{IP:server.ip}%{ZEEK_MORE_HOSTS})"},
    {"ZEEK_FILES_RX_HOSTS",
     .text = "%{IP:?client.ip}|(?<zeek.files.rx_hosts>%{IP:client.ip}%{ZEEK_MORE_HOSTS})"},
    {"BRO_FILES", .text = "%{ZEEK_FILE_ID}" CELL("IP", "tx_hosts|?server.ip")
         CELL("IP", "rx_hosts|?client.ip") "%{ZEEK_FILE}"},
    {"ZEEK_FILES",
     .text = "%{ZEEK_FILE_ID}\\t%{ZEEK_FILES_TX_HOSTS}\\t%{ZEEK_FILES_RX_HOSTS}%{ZEEK_FILE}"
         "(?:" FLAG("?zeek.files.extracted_cutoff") COUNT("?zeek.files.extracted_size:long") ")?"},

    /* CloudFront */
    {"CLOUDFRONT_NO_STATUS", .text = "000", .legacy = "(?!)"},
    {"CLOUDFRONT_REQUEST", .text = "(?<timestamp>%{DATE_ISO}\\t%{TIME})"
         CELL("NOTSPACE", "x_edge_location|aws.cloudfront.x_edge_location")
         CELL("INT", "?sc_bytes:int|?destination.bytes:long") CELL("IPORHOST", "clientip|source.ip")
         CELL("WORD", "cs_method|http.request.method") CELL("HOSTNAME", "cs_host|url.domain")
         CELL("NOTSPACE", "cs_uri_stem|url.path")
         "\\t(?:%{CLOUDFRONT_NO_STATUS}|%{INT:sc_status:int|http.response.status_code:int})"
         TEXT("referrer|?http.request.referrer") TEXT("agent|user_agent.original")
         TEXT("cs_uri_query|?url.query") TEXT("cookies|?aws.cloudfront.http.request.cookie")},
    {"CLOUDFRONT_EDGE", .text = TEXT("x_edge_result_type|aws.cloudfront.x_edge_result_type")
         TEXT("x_edge_request_id|aws.cloudfront.x_edge_request_id")
         TEXT("x_host_header|aws.cloudfront.http.request.host") TEXT("cs_protocol|network.protocol")
         CELL("INT", "cs_bytes:int|?source.bytes:long")
         CELL("NUMBER", "time_taken:float|aws.cloudfront.time_taken:float")
         TEXT("x_forwarded_for|?network.forwarded_ip")
         TEXT("ssl_protocol|?aws.cloudfront.ssl_protocol") TEXT("ssl_cipher|?tls.cipher")
         TEXT("x_edge_response_result_type|aws.cloudfront.x_edge_response_result_type")},
    {"CLOUDFRONT_NEWER", .text = "\\t(?:-|HTTP/%{NUMBER:http.version})"
         TEXT("?aws.cloudfront.fle_status") TEXT("?aws.cloudfront.fle_encrypted_fields")
         COUNT("source.port:int") CELL("NUMBER", "aws.cloudfront.time_to_first_byte:float")
         TEXT("?aws.cloudfront.x_edge_detailed_result_type") TEXT("?http.request.mime_type")
         COUNT("?aws.cloudfront.http.request.size:long")
         COUNT("?aws.cloudfront.http.request.range.start:long")
         COUNT("?aws.cloudfront.http.request.range.end:long"),
     .legacy = "(?!)"},
    {"CLOUDFRONT_ACCESS_LOG",
     .text = "%{CLOUDFRONT_REQUEST}%{CLOUDFRONT_EDGE}%{CLOUDFRONT_NEWER}?"},

    /* The kernel's packet filter, and two firewalls on top of it */
    {"IPTABLES_TCP_FLAGS", .text = "(?:(?:ACK|CWR|ECE|FIN|PSH|RST|SYN|URG) )*"},
    {"IPTABLES_TCP_PART", .text = "(?:SEQ=%{INT:iptables.tcp.seq:long}\\s+)?"
         "(?:ACK=%{INT:iptables.tcp.ack:long}\\s+)?"
         PAIR("WINDOW", "%{INT:iptables.tcp.window:int}")
         PAIR("RES", "0x%{BASE16NUM:iptables.tcp_reserved_bits}")
         "%{IPTABLES_TCP_FLAGS:iptables.tcp.flags}"},
    {"IPTABLES_PEERS",
     .text = "SRC=%{IP:nf_src_ip|source.ip}\\s+DST=%{IP:nf_dst_ip|destination.ip}"},
    {"IPTABLES_HEAD",
     .text = "%{IPTABLES_PEERS}\\s+" PAIR("LEN", "%{INT:nf_len|iptables.length:int}")},
    {"IPTABLES_CLASS", .text = "0|0x%{BASE16NUM:iptables.tos}", .legacy = "%{WORD:nf_tos}"},
    {"IPTABLES_PRECEDENCE", .text = "0x%{BASE16NUM:iptables.precedence_bits}",
     .legacy = "%{WORD:nf_prec}"},
    {"IPTABLES4_FRAG", .text = "(?:(?<= )(?:DF|MF|CE))*"},
    {"IPTABLES4_PART", .text = "%{IPTABLES_HEAD}" PAIR("TOS", "%{IPTABLES_CLASS}")
         PAIR("PREC", "%{IPTABLES_PRECEDENCE}") PAIR("TTL", "%{INT:nf_ttl|iptables.ttl:int}")
         PAIR("ID", "%{INT:nf_id|iptables.id}") "%{IPTABLES4_FRAG:|iptables.fragment_flags}"
         "(?:\\s+FRAG: %{INT:|iptables.fragment_offset:int})?"},
    {"IPTABLES6_PART", .text = "%{IPTABLES_HEAD}" PAIR("TC", "%{IPTABLES_CLASS}")
         PAIR("HOPLIMIT", "%{INT:iptables.ttl:int}") "FLOWLBL=%{INT:iptables.flow_label}?"},
    {"IPTABLES_LINK",
     .text = PAIR("IN", "%{NOTSPACE:nf_in_interface|observer.ingress.interface.name}")
         PAIR("OUT", "%{NOTSPACE:nf_out_interface|observer.egress.interface.name}")
         "(?:MAC=%{COMMONMAC:nf_dst_mac|destination.mac}?(?::%{COMMONMAC:nf_src_mac|source.mac})?"
         "(?::\\h\\h)*\\s+)?"},
    {"IPTABLES_PROTOCOL", .text = ".*?PROTO=%{WORD:nf_protocol|network.transport}?"},
    {"IPTABLES_PORTS", .text = "\\s+" PAIR("SPT", "%{INT:nf_src_port|source.port:int}")
         "DPT=%{INT:nf_dst_port|destination.port:int}?"},
    {"IPTABLES_REST", .text = "\\s+%{IPTABLES_TCP_PART}?", .legacy = ".*"},
    {"IPTABLES", .text = "%{IPTABLES_LINK}(?:%{IPTABLES4_PART}|%{IPTABLES6_PART})"
         "%{IPTABLES_PROTOCOL}%{IPTABLES_PORTS}%{IPTABLES_REST}"},
    {"SHOREWALL", .text = "%{SYSLOGTIMESTAMP:timestamp} %{WORD:nf_host|observer.hostname} .*"
         "Shorewall:%{WORD:nf_action1|shorewall.firewall.type}?:"
         "%{WORD:nf_action2|shorewall.firewall.action}?.*%{IPTABLES}"},
    {"SFW2_LOG_PREFIX", .text = "SFW2-INext-%{NOTSPACE:nf_action|suse.firewall.action}"},
    {"SFW2_TIME", .text = "%{SYSLOGTIMESTAMP}|%{TIMESTAMP_ISO8601}"},
    {"SFW2_HOST", .text = "%{SFW2_TIME:|timestamp}\\s*%{HOSTNAME:|observer.hostname}"},
    {"SFW2", .text = "%{SFW2_HOST}.*?%{SFW2_LOG_PREFIX:suse.firewall.log_prefix}\\s*%{IPTABLES}",
     .legacy = "%{SFW2_HOST}\\s*kernel\\S+\\s*%{NAGIOSTIME}?\\s*%{SFW2_LOG_PREFIX}\\s*"
         "%{IPTABLES_LINK}%{IPTABLES_PEERS}%{IPTABLES_PROTOCOL}(?:%{IPTABLES_PORTS}.*)?"},

    /* NetScreen */
    {"NETSCREEN_DEVICE", .text = "%{SYSLOGTIMESTAMP:date|timestamp} "
         "%{IPORHOST:device|observer.hostname} %{NOTSPACE:|observer.name}: "
         "%{NETSCREEN_PRODUCT:|observer.product} device_id=%{WORD:device_id|netscreen.device_id}"},
    {"NETSCREEN_PRODUCT", .text = "NetScreen"},
    {"NETSCREEN_EVENT", .text = ".*?(?:system-\\w+-%{NONNEGINT:|event.code}"
         "\\(%{WORD:|netscreen.session.type}\\))?:"},
    {"NETSCREEN_START", .text = "\"%{DATA:netscreen.session.start_time}\"",
     .legacy = "%{QS:start_time}"},
    {"NETSCREEN_POLICY", .text = "duration=%{INT:duration|netscreen.session.duration:int} "
         "policy_id=%{INT:policy_id|netscreen.policy_id} service=%{DATA:service|netscreen.service} "
         "proto=%{INT:proto|netscreen.protocol_number:int} "
         "src zone=%{WORD:src_zone|observer.ingress.zone} "
         "dst zone=%{WORD:dst_zone|observer.egress.zone} action=%{WORD:action|event.action}"},
    {"NETSCREEN_PEERS", .text = "sent=%{INT:sent|source.bytes:long} "
         "rcvd=%{INT:rcvd|destination.bytes:long} src=%{IPORHOST:src_ip|source.address} "
         "dst=%{IPORHOST:dst_ip|destination.address}(?: src_port=%{INT:src_port|source.port:int} "
         "dst_port=%{INT:dst_port|destination.port:int})?"},
    {"NETSCREEN_NAT", .text = " src-xlated ip=%{IP:src_xlated_ip|source.nat.ip} "
         "port=%{INT:src_xlated_port|source.nat.port:int} "
         "dst-xlated ip=%{IP:dst_xlated_ip|destination.nat.ip} "
         "port=%{INT:dst_xlated_port|destination.nat.port:int}"},
    {"NETSCREEN_END", .text = " session_id=%{INT:session_id|netscreen.session.id} "
         "reason=%{GREEDYDATA:reason|netscreen.session.reason}"},
    {"NETSCREENSESSIONLOG", .text = "%{NETSCREEN_DEVICE}%{NETSCREEN_EVENT} "
         "start_time=%{NETSCREEN_START} %{NETSCREEN_POLICY} %{NETSCREEN_PEERS}%{NETSCREEN_NAT}?"
         "%{NETSCREEN_END}?"},
    {0},
};
