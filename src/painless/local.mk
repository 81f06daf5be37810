libescrow_a_SOURCES += \
	src/painless/painless.c src/painless/painless.h \
	src/painless/lex.c src/painless/lex.h \
	src/painless/parse.c src/painless/build.c src/painless/evaluate.c src/painless/quick.c \
	src/painless/syntax.h \
	src/painless/arithmetic.c src/painless/class.c src/painless/classes.def \
	src/painless/container.c src/painless/export.c src/painless/run.c src/painless/text.c \
	src/painless/runtime.h \
	src/painless/method.c src/painless/method.h \
	src/painless/collection.c src/painless/format.c src/painless/function.c src/painless/map.c \
	src/painless/network.c src/painless/number.c src/painless/object.c src/painless/regex.c \
	src/painless/stream.c src/painless/string.c \
	src/painless/time.c src/painless/time.h src/painless/time_text.c src/painless/zone.c

plugin_PROGRAMS += plugins/script.so
plugins_script_so_SOURCES = plugins/script/script.c

check_PROGRAMS += tests/unit/test_painless
tests_unit_test_painless_SOURCES = tests/unit/test_painless.c
tests_unit_test_painless_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_painless
tests_fuzz_fuzz_painless_SOURCES = tests/fuzz/fuzz_painless.c
tests_fuzz_fuzz_painless_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
EXTRA_DIST += tests/fuzz/corpus/painless
