/* The standard patterns for the messages of Nagios, Bacula and Exim, and MongoDB's slow queries. */
#include "grok/standard.h"

/* The parts of a line of Nagios, which has semicolons between them. */
#define HOST "%{DATA:nagios_hostname|host.hostname};"
#define LAST_HOST "%{GREEDYDATA:nagios_hostname|host.hostname}"
#define SERVICE "%{DATA:nagios_service|service.name};"
#define STATE "%{DATA:nagios_state|service.state};"
#define MESSAGE "%{GREEDYDATA:nagios_message|message}"
#define COMMENT "%{GREEDYDATA:nagios_comment|nagios.log.comment}"
#define LEVEL "%{DATA:nagios_statelevel|nagios.log.state_type};"
#define RESULT STATE "%{GREEDYDATA:nagios_check_result|nagios.log.check_result}"

/* Each of these gives two patterns: one for a line's first words, and one for the line. */
#define EVENT(name, words, parts)                                                                  \
    {"NAGIOS_TYPE_" name, .text = (words)},                                                        \
    {                                                                                              \
        "NAGIOS_" name, .text = "%{NAGIOS_TYPE_" name ":nagios_type|nagios.log.type}: " parts      \
    }
#define COMMAND(name, parts)                                                                       \
    {"NAGIOS_EC_" name, .text = (name)},                                                           \
    {                                                                                              \
        "NAGIOS_EC_LINE_" name,                                                                    \
            .text = "%{NAGIOS_TYPE_EXTERNAL_COMMAND:nagios_type|nagios.log.type}: "                \
                    "%{NAGIOS_EC_" name ":nagios_command|nagios.log.command};" parts               \
    }
/* These give them for hosts and for services, or for turning something off and on. */
#define EVENTS(before, after, before_words, after_words, first, rest)                              \
    EVENT(before "HOST_" after, before_words "HOST " after_words, first HOST STATE rest),          \
        EVENT(before "SERVICE_" after, before_words "SERVICE " after_words,                        \
              first HOST SERVICE STATE rest)
#define SWITCH(name, parts) COMMAND("DISABLE_" name, parts), COMMAND("ENABLE_" name, parts)
#define OR_EVENTS(before, after)                                                                   \
    "|%{NAGIOS_" before "HOST_" after "}|%{NAGIOS_" before "SERVICE_" after "}"
#define OR_COMMAND(name) "|%{NAGIOS_EC_LINE_" name "}"
#define OR_SWITCH(name) OR_COMMAND("DISABLE_" name) OR_COMMAND("ENABLE_" name)

/* The parts of Bacula's messages. */
#define VOLUME "\"%{BACULA_VOLUME:volume|bacula.volume.name}\""
#define DEVICE "\"%{BACULA_DEVICE:device|bacula.volume.device}\""
#define PATH " \\(%{BACULA_DEVICEPATH:|bacula.volume.path}\\)"
#define WHEN " at %{BACULA_DAY_AND_TIME:|bacula.timestamp}."
#define JOB "%{BACULA_JOB:job|bacula.job.name}"
#define CLIENT "%{BACULA_HOST:client|bacula.client.name}"
#define ERROR " ERR=%{GREEDYDATA:berror|error.message}"
#define FATAL "Fatal [Ee]rror: "
#define PRUNED "%{INT} Jobs* for client " CLIENT " from catalog."
#define DAEMON                                                                                     \
    "(?:Storage daemon|Client: " CLIENT ") on %{IPORHOST:|client.address}:"                        \
    "%{POSINT:|client.port:int}." ERROR
#define OR(name) "|%{BACULA_LOG_" name "}"

/* clang-format off */
const struct standard service_patterns[] = {
    {"NAGIOSTIME", .text = "\\[%{NUMBER:nagios_epoch|timestamp}\\]"},
    {"NAGIOS_WARNING", .text = "Warning:\\s*" MESSAGE},
    EVENTS("CURRENT_", "STATE", "CURRENT ", "STATE", "",
           "%{DATA:nagios_statetype|nagios.log.state_type};"
           "%{INT:nagios_statecode|nagios.log.attempt:int};" MESSAGE),
    EVENTS("", "NOTIFICATION", "", "NOTIFICATION", "%{DATA:nagios_notifyname|user.name};",
           "%{DATA:nagios_contact|nagios.log.notification_command};" MESSAGE),
    EVENTS("", "ALERT", "", "ALERT", "",
           LEVEL "%{INT:nagios_attempt|nagios.log.attempt:int};" MESSAGE),
    EVENTS("", "FLAPPING_ALERT", "", "FLAPPING ALERT", "", MESSAGE),
    EVENTS("", "DOWNTIME_ALERT", "", "DOWNTIME ALERT", "", COMMENT),
    EVENTS("PASSIVE_", "CHECK", "PASSIVE ", "CHECK", "", COMMENT),
    EVENTS("", "EVENT_HANDLER", "", "EVENT HANDLER", "",
           LEVEL "%{DATA:nagios_event_handler_name|nagios.log.event_handler_name}"),
    EVENT("TIMEPERIOD_TRANSITION", "TIMEPERIOD TRANSITION",
          SERVICE "%{NAGIOS_PERIOD:nagios_unknown1|nagios.log.period_from:int};"
          "%{NAGIOS_PERIOD:nagios_unknown2|nagios.log.period_to:int}"),
    {"NAGIOS_PERIOD", .text = "%{NUMBER}", .legacy = "%{DATA}"},
    {"NAGIOS_TYPE_EXTERNAL_COMMAND", .text = "EXTERNAL COMMAND"},
    SWITCH("HOST_CHECK", "%{DATA:nagios_hostname|host.hostname}"),
    SWITCH("SVC_CHECK", HOST "%{DATA:nagios_service|service.name}"),
    SWITCH("HOST_NOTIFICATIONS", LAST_HOST),
    SWITCH("HOST_SVC_NOTIFICATIONS", LAST_HOST),
    SWITCH("SVC_NOTIFICATIONS", HOST "%{GREEDYDATA:nagios_service|service.name}"),
    COMMAND("PROCESS_HOST_CHECK_RESULT", HOST RESULT),
    COMMAND("PROCESS_SERVICE_CHECK_RESULT", HOST SERVICE RESULT),
    COMMAND("SCHEDULE_HOST_DOWNTIME",
            HOST "%{NUMBER:nagios_start_time|nagios.log.start_time};"
            "%{NUMBER:nagios_end_time|nagios.log.end_time};%{NUMBER:nagios_fixed|nagios.log.fixed};"
            "%{NUMBER:nagios_trigger_id|nagios.log.trigger_id};"
            "%{NUMBER:nagios_duration|nagios.log.duration:int};%{DATA:author|user.name};"
            "%{DATA:comment|nagios.log.comment}"),
    {"NAGIOS_EC_SCHEDULE_SERVICE_DOWNTIME", .text = "SCHEDULE_SERVICE_DOWNTIME"},
    {"NAGIOSLOGLINE", .text = "%{NAGIOSTIME} (?:%{NAGIOS_WARNING}|%{NAGIOS_TIMEPERIOD_TRANSITION}"
         OR_EVENTS("CURRENT_", "STATE") OR_EVENTS("", "NOTIFICATION") OR_EVENTS("", "ALERT")
         OR_EVENTS("", "FLAPPING_ALERT") OR_EVENTS("", "DOWNTIME_ALERT")
         OR_EVENTS("PASSIVE_", "CHECK") OR_EVENTS("", "EVENT_HANDLER") OR_SWITCH("HOST_CHECK")
         OR_SWITCH("SVC_CHECK") OR_SWITCH("HOST_NOTIFICATIONS") OR_SWITCH("HOST_SVC_NOTIFICATIONS")
         OR_SWITCH("SVC_NOTIFICATIONS") OR_COMMAND("PROCESS_HOST_CHECK_RESULT")
         OR_COMMAND("PROCESS_SERVICE_CHECK_RESULT") OR_COMMAND("SCHEDULE_HOST_DOWNTIME") ")"},

    {"BACULA_DAY_AND_TIME", .text = "%{MONTHDAY}-%{MONTH}(?:-%{YEAR})? %{HOUR}:%{MINUTE}"},
    {"BACULA_TIMESTAMP", .text = "%{BACULA_DAY_AND_TIME}"},
    {"BACULA_HOST", .text = "%{HOSTNAME}", .legacy = "[-A-Za-z\\d]+"},
    {"BACULA_CAPACITY", .text = "%{INT}(?:,\\d{3,})*"},
    {"BACULA_DEVICEPATH", .text = "%{UNIXPATH}"},
    {"BACULA_DEVICE", .text = "%{USER}"},
    {"BACULA_JOB", .text = "%{USER}"},
    {"BACULA_VERSION", .text = "%{USER}"},
    {"BACULA_VOLUME", .text = "%{USER}"},

    /* Volumes */
    {"BACULA_LOG_NEW_VOLUME", .text = "Created new Volume " VOLUME " in catalog."},
    {"BACULA_LOG_NEW_LABEL",
     .text = "Labeled new Volume " VOLUME " on (?:file )?device " DEVICE PATH "."},
    {"BACULA_LOG_WROTE_LABEL", .text = "Wrote label to prelabeled Volume " VOLUME
         " on device \"%{BACULA_DEVICE:|bacula.volume.device}\"" PATH},
    {"BACULA_LOG_NEW_MOUNT", .text = "New volume " VOLUME " mounted on device " DEVICE PATH WHEN},
    {"BACULA_LOG_USEDEVICE", .text = "Using Device " DEVICE},
    {"BACULA_LOG_VOLUME_PREVWRITTEN",
     .text = "Volume \"?%{BACULA_VOLUME:volume|bacula.volume.name}\"? previously written, moving "
         "to end of data."},
    {"BACULA_LOG_READYAPPEND",
     .text = "Ready to append to end of Volume " VOLUME " size=%{INT:|bacula.volume.size:long}"},
    {"BACULA_LOG_MAX_CAPACITY", .text = "User defined maximum volume capacity "
         "%{BACULA_CAPACITY:|bacula.volume.max_capacity} exceeded on device " DEVICE PATH},
    {"BACULA_LOG_END_VOLUME", .text = "End of medium on Volume " VOLUME
         " Bytes=%{BACULA_CAPACITY:|bacula.volume.bytes}"
         " Blocks=%{BACULA_CAPACITY:|bacula.volume.blocks}" WHEN},

    /* Pruning */
    {"BACULA_LOG_BEGIN_PRUNE_FILES", .text = "Begin pruning Files."},
    {"BACULA_LOG_BEGIN_PRUNE_JOBS", .text = "Begin pruning Jobs older than \\d+ month \\d+ days ."},
    {"BACULA_LOG_NOPRUNE_FILES", .text = "No Files found to prune."},
    {"BACULA_LOG_NOPRUNE_JOBS", .text = "No Jobs found to prune."},
    {"BACULA_LOG_PRUNED_FILES", .text = "Pruned Files from " PRUNED},
    {"BACULA_LOG_PRUNED_JOBS", .text = "Pruned " PRUNED},
    {"BACULA_LOG_NOJOBS",
     .text = "There are no more Jobs associated with Volume " VOLUME ". Marking it purged."},
    {"BACULA_LOG_ALL_RECORDS_PRUNED",
     .text = ".*?All records pruned from Volume " VOLUME "; marking it \"Purged\""},
    {"BACULA_LOG_ENDPRUNE", .text = "End auto prune."},

    /* Jobs */
    {"BACULA_LOG_NOPRIOR", .text = "No prior Full backup Job record found."},
    {"BACULA_LOG_NOSUIT",
     .text = "No prior or suitable Full backup found in catalog. Doing FULL backup."},
    {"BACULA_LOG_STARTJOB", .text = "Start Backup JobId %{INT}, Job=" JOB},
    {"BACULA_LOG_STARTRESTORE", .text = "Start Restore Job " JOB},
    {"BACULA_LOG_CLIENT_RBJ", .text = "shell command: run ClientRunBeforeJob "
         "\"%{GREEDYDATA:runjob|bacula.job.client_run_before_command}\""},
    {"BACULA_LOG_VSS", .text = "(?:Generate )?VSS (?:Writer)?"},
    {"BACULA_LOG_DIFF_FS", .text = "\\s*%{UNIXPATH} is a different filesystem. Will not descend "
         "from %{UNIXPATH} into it."},
    {"BACULA_LOG_JOBEND", .text = "Job write elapsed time = "
         "%{DATA:elapsed|bacula.job.elapsed_time}, Transfer rate = %{NUMBER} [GKM]? Bytes/second"},
    {"BACULA_LOG_JOB",
     .text = "(?:Error: )?Bacula %{BACULA_HOST} %{BACULA_VERSION} \\(%{BACULA_VERSION}\\):"},
    {"BACULA_LOG_CANCELLING", .text = "Cancelling duplicate JobId=%{INT:|bacula.job.other_id}."},
    {"BACULA_LOG_MARKCANCEL",
     .text = "JobId %{INT:|bacula.job.id}, Job " JOB " marked to be canceled."},

    /* Failures */
    {"BACULA_LOG_NOOPEN", .text = "\\s*Cannot open .*?:" ERROR},
    {"BACULA_LOG_NOOPENDIR",
     .text = "\\s*Could not open directory \"?%{DATA:|file.path}\"?:" ERROR},
    {"BACULA_LOG_NOSTAT", .text = "\\s*Could not stat %{DATA:|file.path}:" ERROR},
    {"BACULA_LOG_MAXSTART", .text = FATAL "Job canceled because max start delay time exceeded."},
    {"BACULA_LOG_DUPLICATE", .text = FATAL "JobId %{INT:duplicate|bacula.job.other_id} already "
         "running. Duplicate job not allowed."},
    {"BACULA_LOG_NOJOBSTAT", .text = FATAL "No Job status returned from FD."},
    {"BACULA_LOG_FATAL_CONN", .text = FATAL "bsock.c:133 Unable to connect to " DAEMON},
    {"BACULA_LOG_NO_CONNECT", .text = "Warning: bsock.c:127 Could not connect to " DAEMON},
    {"BACULA_LOG_NO_AUTH", .text = FATAL "Unable to authenticate with File daemon at \"?"
         "%{IPORHOST:|client.address}(?::%{POSINT:|client.port:int})?\"?. Possible causes:"},

    {"BACULA_LOG", .text = "%{BACULA_TIMESTAMP:bts|timestamp} %{BACULA_HOST:hostname|host.hostname}"
         "(?: JobId %{INT:jobid|bacula.job.id})?:? (?:%{BACULA_LOG_NEW_VOLUME}" OR("NEW_LABEL")
         OR("WROTE_LABEL") OR("NEW_MOUNT") OR("USEDEVICE") OR("VOLUME_PREVWRITTEN")
         OR("READYAPPEND") OR("MAX_CAPACITY") OR("END_VOLUME") OR("BEGIN_PRUNE_FILES")
         OR("BEGIN_PRUNE_JOBS") OR("NOPRUNE_FILES") OR("NOPRUNE_JOBS") OR("PRUNED_FILES")
         OR("PRUNED_JOBS") OR("NOJOBS") OR("ALL_RECORDS_PRUNED") OR("ENDPRUNE") OR("NOPRIOR")
         OR("NOSUIT") OR("STARTJOB") OR("STARTRESTORE") OR("CLIENT_RBJ") OR("VSS") OR("DIFF_FS")
         OR("JOBEND") OR("JOB") OR("CANCELLING") OR("MARKCANCEL") OR("NOOPEN") OR("NOOPENDIR")
         OR("NOSTAT") OR("MAXSTART") OR("DUPLICATE") OR("NOJOBSTAT") OR("FATAL_CONN")
         OR("NO_CONNECT") OR("NO_AUTH") ")"},
    {"BACULA_LOGLINE", .text = "%{BACULA_LOG}"},

    /* Exim */
    {"EXIM_DATE", .text = "%{YEAR:exim_year|}-%{MONTHNUM:exim_month|}-%{MONTHDAY:exim_day|} "
         "%{TIME:exim_time|}"},
    {"EXIM_PID", .text = "\\[%{POSINT:|process.pid:int}\\]"},
    {"EXIM_QT", .text = "(?:\\d+y)?(?:\\d+w)?(?:\\d+d)?(?:\\d+h)?(?:\\d+m)?(?:\\d+s)?"},
    {"EXIM_EXCLUDE_TERMS", .text = "(?:End|Start) queue run|Message is frozen|another process is "
         "handling this message| (?:Warning:|no immediate delivery:|retry time not reached|no "
         "(?:host name|IP address) found for (?:host|IP address)|unexpected disconnection while "
         "reading SMTP command) "},
    {"EXIM_REMOTE_HOST", .text = "H=(?:%{NOTSPACE:remote_hostname|source.address} )?"
         "(?:\\(%{NOTSPACE:remote_heloname|exim.log.remote_address}\\) )?"
         "\\[%{IP:remote_host|source.ip}\\]%{EXIM_REMOTE_PORT}?"},
    {"EXIM_REMOTE_PORT", .text = ":%{POSINT:source.port:int}", .legacy = "(?!)"},
    {"EXIM_INTERFACE", .text = "I=\\[%{IP:exim_interface|destination.ip}\\]:"
         "%{NUMBER:exim_interface_port|destination.port:int}"},
    {"EXIM_PROTOCOL", .text = "P=%{NOTSPACE:protocol|network.protocol}"},
    {"EXIM_MSG_SIZE", .text = "S=%{NUMBER:exim_msg_size|exim.log.message.size:int}"},
    {"EXIM_HEADER_ID", .text = "id=%{NOTSPACE:exim_header_id|exim.log.header_id}"},
    {"EXIM_QUOTED_CONTENT", .text = "(?:[^\"\\\\]|\\\\.)*"},
    {"EXIM_SUBJECT", .text = "T=\"%{EXIM_QUOTED_CONTENT:exim.log.message.subject}\"",
     .legacy = "T=%{QS:exim_subject}"},
    {"EXIM_UNKNOWN_FIELD", .text = "[A-Za-z\\d]{1,4}=(?:%{QS}|\\S+)"},
    {"EXIM_NAMED_FIELDS", .text = "(?: (?:%{EXIM_HEADER_ID}|%{EXIM_INTERFACE}|%{EXIM_MSG_SIZE}|"
         "%{EXIM_PROTOCOL}|%{EXIM_REMOTE_HOST}(?::%{POSINT:remote_port|})?|%{EXIM_SUBJECT}|"
         "%{EXIM_UNKNOWN_FIELD}))*"},
    {"EXIM_ARROW", .text = "<="},
    {"EXIM_STATUS", .text = "[:a-z] "},
    {"EXIM_ENVELOPE", .text = "(?: from <?%{DATA:|exim.log.sender.original}>?)? for "
         "%{EMAILADDRESS:exim_recipient_email|exim.log.recipient.email}"},
    {"EXIM_MESSAGE_ARRIVAL", .text = "%{EXIM_DATE:timestamp} (?:%{EXIM_PID} )?"
         "%{EXIM_MSGID:exim_msgid|exim.log.message.id} %{EXIM_ARROW:exim_flags|exim.log.flags} "
         "%{EXIM_STATUS:exim_status|exim.log.status}?"
         "%{EMAILADDRESS:exim_sender_email|exim.log.sender.email}%{EXIM_NAMED_FIELDS}"
         "%{EXIM_ENVELOPE}?"},
    {"EXIM", .text = "%{EXIM_MESSAGE_ARRIVAL}"},

    /* MongoDB 2 */
    {"MONGO_QUERY", .text = "\\{ .* \\}(?= ntoreturn:)"},
    {"MONGO_COUNTS", .text = "ntoreturn:%{NONNEGINT:ntoreturn|mongodb.profile.ntoreturn:int} "
         "ntoskip:%{NONNEGINT:ntoskip|mongodb.profile.ntoskip:int} "
         "nscanned:%{NONNEGINT:nscanned|mongodb.profile.nscanned:int}.*? "
         "nreturned:%{NONNEGINT:nreturned|mongodb.profile.nreturned:int}"},
    {"MONGO_SLOWQUERY", .text = "%{WORD:|mongodb.profile.op} "
         "%{MONGO_WORDDASH:database|mongodb.database}\\."
         "%{MONGO_WORDDASH:collection|mongodb.collection} \\w+: "
         "%{MONGO_QUERY:query|mongodb.query.original} %{MONGO_COUNTS}.*? "
         "%{INT:duration|mongodb.profile.duration:int}ms"},
    {0},
};
