libescrow_a_SOURCES += \
	src/companion/companion.c src/companion/companion.h \
	src/companion/event.c src/companion/event.h \
	src/companion/import.c src/companion/import.h \
	src/companion/inspect.c src/companion/inspect.h \
	src/companion/letter.c src/companion/letter.h \
	src/companion/recorded.c src/companion/recorded.h \
	src/companion/segment.c src/companion/segment.h \
	src/companion/shipper.c src/companion/shipper.h

FUZZERS += tests/fuzz/fuzz_import
tests_fuzz_fuzz_import_SOURCES = tests/fuzz/fuzz_import.c
tests_fuzz_fuzz_import_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/corpus/import
