libescrow_a_SOURCES += \
	src/elastic/address.h \
	src/elastic/alias.c src/elastic/alias.h \
	src/elastic/auth.c src/elastic/auth.h \
	src/elastic/bulk.c src/elastic/bulk.h \
	src/elastic/classify.c src/elastic/classify.h \
	src/elastic/counts.c src/elastic/counts.h \
	src/elastic/discover.c src/elastic/discover.h \
	src/elastic/hidden.c src/elastic/hidden.h \
	src/elastic/http.c src/elastic/http.h \
	src/elastic/nodes.c src/elastic/nodes.h \
	src/elastic/route.c src/elastic/route.h \
	src/elastic/scroll.c src/elastic/scroll.h \
	src/elastic/search.c src/elastic/search.h \
	src/elastic/survey.c src/elastic/survey.h \
	src/elastic/target.c src/elastic/target.h \
	src/elastic/topology.c src/elastic/topology.h

check_PROGRAMS += tests/unit/test_discover
tests_unit_test_discover_SOURCES = tests/unit/test_discover.c
tests_unit_test_discover_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_discover
tests_fuzz_fuzz_discover_SOURCES = tests/fuzz/fuzz_discover.c
tests_fuzz_fuzz_discover_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
