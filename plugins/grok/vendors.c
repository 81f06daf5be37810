/* The standard patterns for the messages of particular products. */
#include "grok/standard.h"

const struct standard vendor_patterns[] = {
    /* Amazon's access logs */
    {"S3_REQUEST_LINE", .text = "%{HTTP_METHOD} %{NOTSPACE:url.original}%{HTTP_VERSION}",
     .legacy = "%{HTTP_REQUEST}"},
    {"S3_WHO", .text =
                   "%{WORD:owner|aws.s3access.bucket_owner} %{NOTSPACE:bucket|aws.s3access.bucket}"
                   " \\[%{HTTPDATE:timestamp}\\] %{IP:clientip|?client.ip} "
                   "%{NOTSPACE:requester|?client.user.id}"},
    {"S3_WHAT", .text =
                    "%{NOTSPACE:request_id|aws.s3access.request_id} "
                    "%{NOTSPACE:operation|aws.s3access.operation} %{NOTSPACE:key|?aws.s3access.key}"
                    " (?:-|\"%{S3_REQUEST_LINE:|aws.s3access.request_uri}\")"},
    {"S3_RESULT", .text = "%{INT:?response:int|?http.response.status_code:int} "
                          "%{NOTSPACE:?error_code|?aws.s3access.error_code} "
                          "%{INT:?bytes:int|?aws.s3access.bytes_sent:long} "
                          "%{INT:?object_size:int|?aws.s3access.object_size:long} "
                          "%{INT:?request_time_ms:int|?aws.s3access.total_time:int} "
                          "%{INT:?turnaround_time_ms:int|?aws.s3access.turn_around_time:int}"},
    {"S3_CLIENT",
     .text = "%{HTTP_BROWSER} %{NOTSPACE:?aws.s3access.version_id}(?: "
             "%{NOTSPACE:?aws.s3access.host_id} %{NOTSPACE:?aws.s3access.signature_version} "
             "%{NOTSPACE:?tls.cipher} %{NOTSPACE:?aws.s3access.authentication_type} "
             "%{NOTSPACE:?aws.s3access.host_header} %{NOTSPACE:?aws.s3access.tls_version})?",
     .legacy = "%{QS:?referrer} (?:-|\"?%{QS:agent}\"?) %{NOTSPACE:?version_id}"},
    {"S3_ACCESS_LOG", .text = "%{S3_WHO} %{S3_WHAT} %{S3_RESULT} %{S3_CLIENT}"},
    {"ELB_URIHOST", .text = "%{URI_HOST_FIELDS}", .legacy = "%{URIHOST:urihost}"},
    {"ELB_URIPATHQUERY", .text = "%{URI_PATH_FIELDS}"},
    {"ELB_URIPATHPARAM", .text = "%{URI_PATH_FIELDS}",
     .legacy = "%{URIPATH:path}%{URIPARAM:params}?"},
    {"ELB_URI", .text = "%{URIPROTO:proto|url.scheme}://(?:%{USER:|url.username}%{URI_PASSWORD})?"
                        "%{ELB_URIHOST}?%{ELB_URIPATHPARAM}?"},
    {"ELB_REQUEST_LINE", .text = "%{HTTP_METHOD} %{ELB_URI:url.original}%{HTTP_VERSION}",
     .legacy = "%{HTTP_METHOD} %{ELB_URI:request}%{HTTP_VERSION}|%{DATA:rawrequest}"},
    {"ELB_PEERS", .text = "%{IP:clientip|source.ip}:%{INT:clientport:int|source.port:int} (?:-|"
                          "%{IP:backendip|aws.elb.backend.ip}::?"
                          "%{INT:backendport:int|aws.elb.backend.port:int})"},
    {"ELB_TIMES",
     .text = "(?:%{MINUS_ONE}|"
             "%{NUMBER:request_processing_time:float|aws.elb.request_processing_time.sec:float}"
             ") (?:%{MINUS_ONE}|"
             "%{NUMBER:backend_processing_time:float|aws.elb.backend_processing_time.sec:float}"
             ") (?:%{MINUS_ONE}|"
             "%{NUMBER:response_processing_time:float|aws.elb.response_processing_time.sec:float}"
             ")"},
    {"ELB_RESULT", .text =
                       "%{INT:response:int|http.response.status_code:int} "
                       "%{INT:backend_response:int|?aws.elb.backend.http.response.status_code:int} "
                       "%{INT:received_bytes:int|http.request.body.bytes:long} "
                       "%{INT:bytes:int|http.response.body.bytes:long}"},
    {"ELB_CLIENT",
     .text = " \"%{DATA:?user_agent.original}\" %{NOTSPACE:?tls.cipher} "
             "%{NOTSPACE:?aws.elb.ssl_protocol}",
     .legacy = "(?!)"},
    {"ELB_ACCESS_LOG",
     .text = "%{TIMESTAMP_ISO8601:timestamp} %{NOTSPACE:elb|aws.elb.name} %{ELB_PEERS} "
             "%{ELB_TIMES} %{ELB_RESULT} \"%{ELB_REQUEST_LINE}\"%{ELB_CLIENT}?"},
    {"ELB_V1_HTTP_LOG", .text = "%{ELB_ACCESS_LOG}"},

    /* BIND */
    {"BIND9_CATEGORY", .text = "queries"},
    {"BIND9_DNSTYPE", .text = "[A-Z][A-Z\\d]*+"},
    {"BIND9_QUESTION",
     .text = "%{GREEDYDATA:dns.question.name} (?<dns.question.class>IN) "
             "%{BIND9_DNSTYPE:dns.question.type}(?: %{DATA:bind.log.question.flags})?",
     .legacy = "%{GREEDYDATA:query} IN %{GREEDYDATA:querytype}"},
    {"BIND9_QUERYLOGBASE",
     .text = "client(?: @0x\\h+)? %{IP:clientip|client.ip}#"
             "%{POSINT:clientport|client.port:int} \\("
             "%{GREEDYDATA:query|bind.log.question.name}\\): query: %{BIND9_QUESTION} \\("
             "%{IP:dns|server.ip}\\)"},
    {"BIND9_QUERYLOG", .text = "%{BIND9_TIMESTAMP:timestamp} %{BIND9_CATEGORY:|bind.log.category}: "
                               "%{LEVEL_FIELD}: %{BIND9_QUERYLOGBASE}"},
    {"BIND9", .text = "%{BIND9_QUERYLOG}"},

    /* The parts of Cisco ASA's messages */
    {"ASA_UNIT", .text = "\\((?:Prim|Second)ary\\)"},
    {"ASA_ACTION", .text = "%{CISCO_ACTION:action|cisco.asa.outcome}"},
    {"ASA_DIRECTION", .text = "%{CISCO_DIRECTION:direction|cisco.asa.network.direction}"},
    {"ASA_PROTOCOL", .text = "%{WORD:protocol|cisco.asa.network.transport}"},
    {"ASA_REASON", .text = "%{CISCO_REASON:reason|event.reason}"},
    {"ASA_FROM", .text = "%{IP:src_ip|source.ip}"},
    {"ASA_FROM_PORT", .text = "%{INT:src_port|source.port:int}"},
    {"ASA_FROM_SIDE", .text = "%{DATA:src_interface|observer.ingress.interface.name}"},
    {"ASA_FROM_USER", .text = "(?:\\(%{DATA:src_fwuser|source.user.name}\\))?"},
    {"ASA_TO", .text = "%{IP:dst_ip|destination.ip}"},
    {"ASA_TO_PORT", .text = "%{INT:dst_port|destination.port:int}"},
    {"ASA_TO_SIDE", .text = "%{DATA:dst_interface|observer.egress.interface.name}"},
    {"ASA_TO_USER", .text = "(?:\\(%{DATA:dst_fwuser|destination.user.name}\\))?"},
    {"ASA_SOURCE", .text = "%{ASA_FROM}/%{ASA_FROM_PORT}"},
    {"ASA_TARGET", .text = "%{ASA_TO}/%{ASA_TO_PORT}"},
    {"ASA_PEERS", .text = "from %{ASA_SOURCE} to %{ASA_TARGET}"},
    {"ASA_SIDES", .text = "from %{ASA_FROM_SIDE}:%{ASA_SOURCE} to %{ASA_TO_SIDE}:%{ASA_TARGET}"},
    {"ASA_NAME_TO_END", .text = "\\S+", .legacy = ".*"},
    {"ASA_INTERFACE",
     .text = "on interface %{ASA_NAME_TO_END:interface|observer.egress.interface.name}"},
    {"ASA_SHORT_INTERFACE", .text = "%{ASA_INTERFACE}", .legacy = "on interface (?<interface>.*?)"},
    {"ASA_LINK", .text = "[Ii]nterface %{ASA_NAME_TO_END:interface_name|network.interface.name}"},
    {"ASA_FLAGS", .text = "flags %{DATA:tcp_flags|cisco.asa.tcp_flags} %{ASA_INTERFACE}"},
    {"ASA_ICMP_TYPE", .text = "%{INT:icmp_type|cisco.asa.icmp_type:int}"},
    {"ASA_ICMP_CODE", .text = "%{INT:icmp_code|cisco.asa.icmp_code:int}"},
    {"ASA_ICMP", .text = "\\(type %{ASA_ICMP_TYPE}, code %{ASA_ICMP_CODE}\\)"},
    {"ASA_HASHES", .text = "\\[%{DATA:hashcode1|@metadata.cisco.asa.hashcode1}, "
                           "%{DATA:hashcode2|@metadata.cisco.asa.hashcode2}\\]"},
    {"ASA_LIST", .text = "access-list %{NOTSPACE:policy_id|cisco.asa.rule_name} %{ASA_ACTION} "
                         "%{ASA_PROTOCOL}"},
    {"ASA_LIST_FROM", .text = "%{ASA_FROM_SIDE}/%{ASA_FROM}\\(%{ASA_FROM_PORT}\\)"},
    {"ASA_LIST_TO", .text = "%{ASA_TO_SIDE}/%{ASA_TO}\\(%{ASA_TO_PORT}\\)"},
    {"ASA_HITS", .text = "hit-cnt %{INT:hit_count|cisco.asa.hit_count:int}"},
    {"CISCO_HITCOUNT_INTERVAL",
     .text = "%{ASA_HITS} (?:%{INT:cisco.asa.interval:int}-second interval|first hit)",
     .legacy = "%{ASA_HITS} %{CISCO_INTERVAL:interval}"},
    {"CISCO_SRC_IP_USER", .text = "%{ASA_FROM_SIDE}:%{ASA_FROM}%{ASA_FROM_USER}"},
    {"CISCO_DST_IP_USER", .text = "%{ASA_TO_SIDE}:%{ASA_TO}%{ASA_TO_USER}"},
    {"ASA_FROM_HOST", .text = "%{ASA_FROM}|%{HOSTNAME:source.address}", .legacy = "(?<src_ip>.*?)"},
    {"ASA_TO_HOST", .text = "%{ASA_TO}|%{HOSTNAME:destination.address}",
     .legacy = "(?<dst_ip>.*?)"},
    {"CISCO_SRC_HOST_PORT_USER",
     .text = "%{ASA_FROM_SIDE}:%{ASA_FROM_HOST}(?:/%{ASA_FROM_PORT})?%{ASA_FROM_USER}"},
    {"CISCO_DST_HOST_PORT_USER",
     .text = "%{ASA_TO_SIDE}:%{ASA_TO_HOST}(?:/%{ASA_TO_PORT})?%{ASA_TO_USER}"},
    {"ASA_CONNECTION", .text = "%{ASA_ACTION}(?: %{ASA_DIRECTION})? %{ASA_PROTOCOL} connection"},
    {"ASA_FROM_MAPPED", .text = "(?: \\(%{IP:src_mapped_ip|source.nat.ip}/"
                                "%{INT:src_mapped_port|source.nat.port:int}\\))?"},
    {"ASA_TO_MAPPED", .text = "(?: \\(%{IP:dst_mapped_ip|destination.nat.ip}/"
                              "%{INT:dst_mapped_port|destination.nat.port:int}\\))?"},
    {"ASA_TRANSLATED", .text = "%{DATA:src_xlated_interface|observer.egress.interface.name}:"
                               "%{IP:src_xlated_ip|destination.ip}/%{ASA_TRANSLATED_PORT}"},
    {"ASA_TRANSLATED_PORT", .text = "%{ASA_TO_PORT}", .legacy = "(?<src_xlated_port>.*?)"},
    {"ASA_TUNNEL", .text = "%{WORD:protocol|cisco.asa.network.type}:"},
    {"ASA_SPI", .text = "SPI= ?%{DATA:spi|cisco.asa.ipsec.spi}"},
    {"ASA_TUNNEL_USER", .text = "\\(user= ?%{DATA:user|source.user.name}\\)"},
    {"ASA_SWITCH_REASON", .text = "- %{GREEDYDATA:switch_reason|event.reason}"},
    {"ASA_RATE", .text = "per second, max configured rate is"},

    /* Cisco ASA's messages, by their numbers */
    {"CISCOFW104001", .text = "%{ASA_UNIT} Switching to ACTIVE %{ASA_SWITCH_REASON}"},
    {"CISCOFW104002", .text = "%{ASA_UNIT} Switching to STANDBY %{ASA_SWITCH_REASON}"},
    {"CISCOFW104003", .text = "%{ASA_UNIT} Switching to FAILED\\."},
    {"CISCOFW104004", .text = "%{ASA_UNIT} Switching to OK\\."},
    {"CISCOFW105003", .text = "%{ASA_UNIT} Monitoring on %{ASA_LINK} waiting"},
    {"CISCOFW105004", .text = "%{ASA_UNIT} Monitoring on %{ASA_LINK} normal"},
    {"CISCOFW105005", .text = "%{ASA_UNIT} Lost Failover communications with mate on %{ASA_LINK}"},
    {"CISCOFW105008", .text = "%{ASA_UNIT} Testing %{ASA_LINK}"},
    {"CISCOFW105009", .text = "%{ASA_UNIT} Testing on %{ASA_LINK} (?:Fail|Pass)ed"},
    {"CISCOFW106001", .text =
                          "%{ASA_DIRECTION} %{ASA_PROTOCOL} connection %{ASA_ACTION} %{ASA_PEERS} "
                          "%{ASA_FLAGS}"},
    {"CISCOFW106006_106007_106010",
     .text = "%{ASA_ACTION} %{ASA_DIRECTION} %{ASA_PROTOCOL} (?:src|from) %{ASA_SOURCE}"
             "%{ASA_FROM_USER} (?:dst|to) %{ASA_TARGET}%{ASA_TO_USER} (?:due to "
             "%{ASA_REASON}|%{ASA_SHORT_INTERFACE})"},
    {"CISCOFW106014",
     .text = "%{ASA_ACTION} %{ASA_DIRECTION} %{ASA_PROTOCOL} src %{CISCO_SRC_IP_USER} dst "
             "%{CISCO_DST_IP_USER} ?%{ASA_ICMP}"},
    {"CISCOFW106015",
     .text = "%{ASA_ACTION} %{ASA_PROTOCOL} \\(%{DATA:policy_id|cisco.asa.rule_name}\\) "
             "%{ASA_PEERS} %{ASA_FLAGS}"},
    {"CISCOFW106021",
     .text = "%{ASA_ACTION} %{ASA_PROTOCOL} reverse path check from %{ASA_FROM} to %{ASA_TO}"
             " %{ASA_INTERFACE}"},
    {"CISCOFW106023",
     .text = "%{ASA_ACTION} (?:protocol )?%{ASA_PROTOCOL} src %{CISCO_SRC_HOST_PORT_USER} ds"
             "t %{CISCO_DST_HOST_PORT_USER} (?:%{ASA_ICMP} )?by access-group \"?"
             "%{DATA:policy_id|cisco.asa.rule_name}\"? %{ASA_HASHES}"},
    {"CISCOFW106100",
     .text = "%{ASA_LIST} %{ASA_LIST_FROM}%{ASA_FROM_USER} -> %{ASA_LIST_TO}%{ASA_FROM_USER}"
             " %{ASA_HITS} %{CISCO_INTERVAL:interval|} %{ASA_HASHES}"},
    {"CISCOFW106100_2_3",
     .text = "%{ASA_LIST} for user '%{DATA:src_fwuser|user.name}' %{ASA_LIST_FROM} -> "
             "%{ASA_LIST_TO} %{CISCO_HITCOUNT_INTERVAL} %{ASA_HASHES}"},
    {"CISCOFW110002",
     .text = "%{ASA_REASON} for %{ASA_PROTOCOL} from %{ASA_FROM_SIDE}:%{ASA_SOURCE} to "
             "%{ASA_TARGET}"},
    {"CISCOFW302010",
     .text = "%{INT:connection_count|cisco.asa.connections.in_use:int} in use, "
             "%{INT:connection_count_max|cisco.asa.connections.most_used:int} most used"},
    {"CISCOFW302013_302014_302015_302016",
     .text = "%{ASA_CONNECTION} %{INT:connection_id|cisco.asa.connection_id} for "
             "%{ASA_FROM_SIDE}:%{ASA_SOURCE}%{ASA_FROM_MAPPED}%{ASA_FROM_USER} to "
             "%{ASA_TO_SIDE}:%{ASA_TARGET}%{ASA_TO_MAPPED}%{ASA_TO_USER}(?: duration "
             "%{TIME:duration|cisco.asa.duration} bytes %{INT:bytes|network.bytes:long})?(?:"
             " %{ASA_REASON})?(?: \\(%{DATA:user|user.name}\\))?"},
    {"CISCOFW302020_302021",
     .text = "%{ASA_CONNECTION} for faddr %{ASA_TO}/"
             "%{INT:icmp_seq_num|cisco.asa.icmp_seq:int}(?:\\("
             "%{DATA:fwuser|destination.user.name}\\))? gaddr "
             "%{IP:src_xlated_ip|source.nat.ip}/"
             "%{INT:icmp_code_xlated|cisco.asa.icmp_type:int} laddr %{ASA_FROM}/"
             "%{INT:icmp_code|}(?: \\(%{DATA:user|source.user.name}\\))?"},
    {"CISCOFW304001", .text = "%{ASA_FROM}%{ASA_FROM_USER} Accessed URL %{ASA_TO}:"
                              "%{GREEDYDATA:dst_url|url.original}"},
    {"CISCOFW305011",
     .text = "%{ASA_ACTION} %{CISCO_XLATE_TYPE:xlate_type|} %{ASA_PROTOCOL} translation from"
             " %{ASA_FROM_SIDE}:%{ASA_FROM}(?:/%{ASA_FROM_PORT})?%{ASA_FROM_USER} to "
             "%{ASA_TRANSLATED}"},
    {"CISCOFW313001_313004_313008",
     .text = "%{ASA_ACTION} %{ASA_PROTOCOL} type=%{ASA_ICMP_TYPE}, code=%{ASA_ICMP_CODE} fro"
             "m %{ASA_FROM} %{ASA_SHORT_INTERFACE}(?: to %{ASA_TO})?"},
    {"ASA_ERROR", .text = "%{WORD} src %{CISCO_SRC_IP_USER} dst %{CISCO_DST_IP_USER} %{ASA_ICMP}",
     .legacy = "%{WORD:err_protocol} src %{DATA:err_src_interface}:%{IP:err_src_ip}(?:\\("
               "%{DATA:err_src_fwuser}\\))? dst %{DATA:err_dst_interface}:%{IP:err_dst_ip}(?:"
               "\\(%{DATA:err_dst_fwuser}\\))? \\(type %{INT:err_icmp_type}, code "
               "%{INT:err_icmp_code}\\)"},
    {"ASA_PAYLOAD",
     .text = "%{WORD:protocol|cisco.asa.original_ip_payload.network.transport} src "
             "%{IP:orig_src_ip|cisco.asa.original_ip_payload.source.ip}/"
             "%{INT:orig_src_port|cisco.asa.original_ip_payload.source.port:int}(?:\\("
             "%{DATA:orig_src_fwuser|cisco.asa.original_ip_payload.source.user.name}\\))? ds"
             "t %{IP:orig_dst_ip|cisco.asa.original_ip_payload.destination.ip}/"
             "%{INT:orig_dst_port|cisco.asa.original_ip_payload.destination.port:int}(?:\\("
             "%{DATA:orig_dst_fwuser|cisco.asa.original_ip_payload.destination.user.name}\\)"
             ")?"},
    {"CISCOFW313005", .text =
                          "%{ASA_REASON} for %{ASA_PROTOCOL} error message: %{ASA_ERROR} on "
                          "%{DATA:interface|} interface\\.\\s+Original IP payload: %{ASA_PAYLOAD}"},
    {"CISCOFW321001",
     .text = "Resource '%{DATA:resource_name|cisco.asa.resource.name}' limit of "
             "%{POSINT:resource_limit|cisco.asa.resource.limit:int} reached for system"},
    {"CISCOFW402117",
     .text = "%{ASA_TUNNEL} Received a non-IPSec packet \\(protocol= ?"
             "%{WORD:orig_protocol|cisco.asa.network.transport}\\) from %{ASA_FROM} to "
             "%{ASA_TO}"},
    {"CISCOFW402119",
     .text = "%{ASA_TUNNEL} Received an %{WORD:orig_protocol|cisco.asa.ipsec.protocol} packe"
             "t \\(%{ASA_SPI}, sequence number= ?%{DATA:seq_num|cisco.asa.ipsec.seq_num}\\) "
             "from %{ASA_FROM} %{ASA_TUNNEL_USER} to %{ASA_TO} that failed anti-replay check"
             "ing"},
    {"CISCOFW419001", .text = "%{ASA_ACTION} %{ASA_PROTOCOL} packet %{ASA_SIDES}, reason: "
                              "%{GREEDYDATA:reason|event.reason}"},
    {"CISCOFW419002", .text = "%{ASA_REASON} %{ASA_SIDES} with different initial sequence number"},
    {"CISCOFW500004", .text = "%{ASA_REASON} for protocol=%{ASA_PROTOCOL}, %{ASA_PEERS}"},
    {"CISCOFW602303_602304",
     .text = "%{ASA_TUNNEL} An %{ASA_DIRECTION} "
             "%{DATA:tunnel_type|cisco.asa.ipsec.tunnel_type} SA \\(%{ASA_SPI}\\) between "
             "%{ASA_FROM} and %{ASA_TO} %{ASA_TUNNEL_USER} has been %{ASA_ACTION}"},
    {"CISCOFW710001_710002_710003_710005_710006",
     .text = "%{ASA_PROTOCOL} (?:access|request) %{ASA_ACTION} from %{ASA_SOURCE} to "
             "%{ASA_TO_SIDE}:%{ASA_TARGET}"},
    {"CISCOFW713172",
     .text = "Group = %{DATA:group|cisco.asa.source.group}, IP = %{ASA_FROM}, Automatic NAT "
             "Detection Status:\\s+Remote end\\s*"
             "%{DATA:is_remote_natted|@metadata.cisco.asa.remote_nat}\\s*behind a NAT device"
             "\\s+This\\s+end\\s*%{DATA:is_local_natted|@metadata.cisco.asa.local_nat}\\s*be"
             "hind a NAT device"},
    {"CISCOFW733100",
     .text = "\\[\\s*%{DATA:drop_type|cisco.asa.burst.object}\\s*\\] drop "
             "%{DATA:drop_rate_id|cisco.asa.burst.id} exceeded\\. Current burst rate is "
             "%{INT:drop_rate_current_burst|cisco.asa.burst.current_rate:int} %{ASA_RATE} "
             "%{INT:drop_rate_max_burst|cisco.asa.burst.configured_rate:int}; Current averag"
             "e rate is %{INT:drop_rate_current_avg|cisco.asa.burst.avg_rate:int} "
             "%{ASA_RATE} %{INT:drop_rate_max_avg|cisco.asa.burst.configured_avg_rate:int}; "
             "Cumulative total count is "
             "%{INT:drop_total_count|cisco.asa.burst.cumulative_count:int}"},

    /* Junos */
    {"RT_FLOW_TAG", .text = "RT_FLOW_SESSION_(?:CLOSE|CREATE|DENY)"},
    {"RT_FLOW_EVENT", .text = "%{RT_FLOW_TAG}"},
    {"SRX_TAG", .text = "%{RT_FLOW_TAG:event|juniper.srx.tag}:"},
    {"SRX_FLOW", .text = "%{IP:src-ip|source.ip}/%{INT:src-port|source.port:int}->"
                         "%{IP:dst-ip|destination.ip}/%{INT:dst-port|destination.port:int} "
                         "%{DATA:service|juniper.srx.service_name}"},
    {"SRX_NONE", .text = "None", .legacy = "(?!)"},
    {"SRX_NAT", .text = "%{IP:nat-src-ip|source.nat.ip}/%{INT:nat-src-port|source.nat.port:int}->"
                        "%{IP:nat-dst-ip|destination.nat.ip}/"
                        "%{INT:nat-dst-port|destination.nat.port:int} (?:%{SRX_NONE}|"
                        "%{DATA:src-nat-rule-name|juniper.srx.src_nat_rule_name}) (?:%{SRX_NONE}|"
                        "%{DATA:dst-nat-rule-name|juniper.srx.dst_nat_rule_name})"},
    {"SRX_PROTOCOL", .text = "%{INT:protocol-id|network.iana_number}"},
    {"SRX_POLICY", .text = "%{DATA:policy-name|rule.name} %{DATA:from-zone|observer.ingress.zone} "
                           "%{DATA:to-zone|observer.egress.zone}"},
    {"SRX_SESSION", .text = "%{SRX_FLOW} %{SRX_NAT} %{SRX_PROTOCOL} %{SRX_POLICY} "
                            "%{INT:session-id|juniper.srx.session_id}"},
    {"RT_FLOW1", .text =
                     "%{SRX_TAG} %{GREEDYDATA:close-reason|juniper.srx.reason}: %{SRX_SESSION} \\d+"
                     "\\(%{INT:sent|source.bytes:long}\\) \\d+\\("
                     "%{INT:received|destination.bytes:long}\\) "
                     "%{INT:elapsed-time|juniper.srx.elapsed_time:int} .*"},
    {"RT_FLOW2", .text = "%{SRX_TAG} session created %{SRX_SESSION} .*"},
    {"RT_FLOW3",
     .text = "%{SRX_TAG} session denied %{SRX_FLOW} %{SRX_PROTOCOL}\\(\\d\\) %{SRX_POLICY} ."
             "*"},

    /* Rails 3 */
    {"RAILS_CLASS", .text = "[^#]+"},
    {"RAILS_ACTION", .text = "\\w+"},
    {"RCONTROLLER", .text = "%{RAILS_CLASS:controller|rails.controller.class}#"
                            "%{RAILS_ACTION:action|rails.controller.action}"},
    {"RAILS3HEAD", .text =
                       "Started %{HTTP_METHOD} \"%{URIPATHPARAM:request|url.original}\" for "
                       "%{IPORHOST:clientip|source.address} at (?<timestamp>%{DATE_ISO} %{TIME} "
                       "%{ISO8601_TIMEZONE})"},
    {"RPROCESSING",
     .text = "\\W*Processing by %{RCONTROLLER} as %{NOTSPACE:format|rails.request.format}(?:"
             "\\W*Parameters: \\{%{DATA:params|rails.request.params}\\}\\W*)?"},
    {"RAILS3PROFILE",
     .text = "(?:\\((?:Views: %{NUMBER:viewms|rails.request.duration.view:float}ms \\| )?Act"
             "iveRecord: %{NUMBER:activerecordms|rails.request.duration.active_record:float}"
             "ms)?"},
    {"RAILS3FOOT", .text =
                       "Completed %{NUMBER:response|http.response.status_code:int}.*? in "
                       "%{NUMBER:totalms|rails.request.duration.total:float}ms %{RAILS3PROFILE}.*"},
    {"RAILS_LINES", .text = "(?:.*+\\n)*"},
    {"RAILS3", .text = "%{RAILS3HEAD}%{RPROCESSING}?"
                       "%{RAILS_LINES:context|rails.request.explain.original}%{RAILS3FOOT}?"},
    {0},
};
