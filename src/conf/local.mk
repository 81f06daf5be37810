libescrow_a_SOURCES += \
	src/conf/cluster.c \
	src/conf/conf.c src/conf/conf.h \
	src/conf/cross.c \
	src/conf/line.c \
	src/conf/logstash.c \
	src/conf/nearest.c \
	src/conf/pattern.c src/conf/pattern.h \
	src/conf/reader.h \
	src/conf/sandbox.c src/conf/sandbox.h \
	src/conf/script.c src/conf/script.h \
	src/conf/sections.c src/conf/sections.h \
	src/conf/rebuild.c src/conf/rebuild.h \
	src/conf/strings.c \
	src/conf/units.c \
	src/conf/value.c \
	src/conf/changes.def src/conf/elastic.def src/conf/flow.def src/conf/kafka.def src/conf/ledger.def \
	src/conf/sql.def src/conf/top.def src/conf/verify.def \
	src/conf/monitor.def src/conf/multiline.def src/conf/proxy.def src/conf/watch.def \
	src/conf/dead_letters.def

check_PROGRAMS += tests/unit/test_conf
tests_unit_test_conf_SOURCES = tests/unit/test_conf.c
tests_unit_test_conf_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_sandbox
tests_unit_test_sandbox_SOURCES = tests/unit/test_sandbox.c
tests_unit_test_sandbox_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_conf
tests_fuzz_fuzz_conf_SOURCES = tests/fuzz/fuzz_conf.c
tests_fuzz_fuzz_conf_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_pattern
tests_fuzz_fuzz_pattern_SOURCES = tests/fuzz/fuzz_pattern.c
tests_fuzz_fuzz_pattern_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/corpus/conf
