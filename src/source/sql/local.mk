libescrow_a_SOURCES += \
	src/source/sql/approval.c src/source/sql/approval.h \
	src/source/sql/cron.c src/source/sql/cron.h \
	src/source/sql/current.c src/source/sql/current.h \
	src/source/sql/driver.h \
	src/source/sql/follow.c src/source/sql/follow.h \
	src/source/sql/handoff.c src/source/sql/handoff.h \
	src/source/sql/horizon.c src/source/sql/horizon.h \
	src/source/sql/join/depends.c src/source/sql/join/depends.h \
	src/source/sql/join/dirty.c src/source/sql/join/dirty.h \
	src/source/sql/join/resolver.c src/source/sql/join/resolver.h \
	src/source/sql/join/needs.c src/source/sql/join/needs.h \
	src/source/sql/join/pgoutput.c src/source/sql/join/pgoutput.h \
	src/source/sql/join/slot.c src/source/sql/join/slot.h \
	src/source/sql/journal.c src/source/sql/journal.h \
	src/source/sql/marks.c src/source/sql/marks.h \
	src/source/sql/odbc.c \
	src/source/sql/outbox.c src/source/sql/outbox.h \
	src/source/sql/plan.c src/source/sql/plan.h \
	src/source/sql/postgres.c \
	src/source/sql/query.c src/source/sql/query.h \
	src/source/sql/relation.c src/source/sql/relation.h \
	src/source/sql/replication.h \
	src/source/sql/rows.c src/source/sql/rows.h \
	src/source/sql/sent.c src/source/sql/sent.h \
	src/source/sql/shape.c src/source/sql/shape.h \
	src/source/sql/sql.c \
	src/source/sql/statement.c src/source/sql/statement.h \
	src/source/sql/url.c src/source/sql/url.h \
	src/source/sql/value.c src/source/sql/value.h \
	src/source/sql/zone.c src/source/sql/zone.h

check_PROGRAMS += tests/unit/test_sql_parts
tests_unit_test_sql_parts_SOURCES = tests/unit/test_sql_parts.c
tests_unit_test_sql_parts_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_sql_sent
tests_unit_test_sql_sent_SOURCES = tests/unit/test_sql_sent.c $(FAKE_DISK)
tests_unit_test_sql_sent_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_sql_server
tests_unit_test_sql_server_SOURCES = tests/unit/test_sql_server.c
tests_unit_test_sql_server_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_sql
tests_fuzz_fuzz_sql_SOURCES = tests/fuzz/fuzz_sql.c
tests_fuzz_fuzz_sql_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_sql_journal
tests_fuzz_fuzz_sql_journal_SOURCES = tests/fuzz/fuzz_sql_journal.c
tests_fuzz_fuzz_sql_journal_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_pgoutput
tests_fuzz_fuzz_pgoutput_SOURCES = tests/fuzz/fuzz_pgoutput.c
tests_fuzz_fuzz_pgoutput_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/corpus/sql
