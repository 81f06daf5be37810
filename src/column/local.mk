# These need only the ABI and src/base's base64 and floats, so the decoders are linked with them too.
COLUMN_SOURCES = \
	src/column/column.c src/column/column.h \
	src/column/geometry.c src/column/geometry.h \
	src/column/names.c \
	src/column/number.c src/column/number.h \
	src/column/times.c src/column/times.h
libescrow_a_SOURCES += $(COLUMN_SOURCES)

FUZZERS += tests/fuzz/fuzz_column
tests_fuzz_fuzz_column_SOURCES = tests/fuzz/fuzz_column.c
tests_fuzz_fuzz_column_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
