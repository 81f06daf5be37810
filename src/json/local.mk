libescrow_a_SOURCES += \
	src/json/arena.c src/json/arena.h \
	src/json/doc.c src/json/doc.h \
	src/json/failure_text.c src/json/failure_text.h \
	src/json/lex.h \
	src/json/offer.c src/json/offer.h \
	src/json/scan.c src/json/scan.h \
	src/json/span.c src/json/span.h \
	src/json/text.c \
	src/json/tree.c src/json/tree.h src/json/write.c

check_PROGRAMS += tests/unit/test_json
tests_unit_test_json_SOURCES = tests/unit/test_json.c
tests_unit_test_json_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_json
tests_fuzz_fuzz_json_SOURCES = tests/fuzz/fuzz_json.c
tests_fuzz_fuzz_json_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
