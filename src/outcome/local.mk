libescrow_a_SOURCES += \
	src/outcome/counts.c src/outcome/counts.h \
	src/outcome/dead_letter.c src/outcome/dead_letter.h \
	src/outcome/doubt.c src/outcome/doubt.h \
	src/outcome/fields.c src/outcome/fields.h \
	src/outcome/held.c src/outcome/held.h \
	src/outcome/progress.c src/outcome/progress.h \
	src/outcome/purge.c src/outcome/purge.h \
	src/outcome/recorder.c src/outcome/recorder.h \
	src/outcome/scope.c src/outcome/scope.h \
	src/outcome/truncates.c src/outcome/truncates.h

FUZZERS += tests/fuzz/fuzz_dead_letter
tests_fuzz_fuzz_dead_letter_SOURCES = tests/fuzz/fuzz_dead_letter.c
tests_fuzz_fuzz_dead_letter_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
EXTRA_DIST += tests/fuzz/corpus/dead_letter
