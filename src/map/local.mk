libescrow_a_SOURCES += \
	src/map/decode.c src/map/decode.h \
	src/map/explode.c src/map/explode.h \
	src/map/key.c src/map/key.h \
	src/map/map.c src/map/map.h \
	src/map/misfit.c src/map/misfit.h \
	src/map/misread.c src/map/misread.h \
	src/map/prepared.c src/map/prepared.h \
	src/map/template.c src/map/template.h \
	src/map/topics.c src/map/topics.h \
	src/map/workers.c src/map/workers.h \
	src/map/wrapping.c src/map/wrapping.h

check_PROGRAMS += tests/unit/test_template
tests_unit_test_template_SOURCES = tests/unit/test_template.c
tests_unit_test_template_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_template
tests_fuzz_fuzz_template_SOURCES = tests/fuzz/fuzz_template.c
tests_fuzz_fuzz_template_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
