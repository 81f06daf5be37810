libescrow_a_SOURCES += \
	src/verify/acks.c src/verify/acks.h \
	src/verify/bitset.c src/verify/bitset.h \
	src/verify/by_gaps.c \
	src/verify/by_ledger.c \
	src/verify/by_list.c \
	src/verify/by_query.c \
	src/verify/by_source.c \
	src/verify/check.c src/verify/check.h \
	src/verify/claims.c src/verify/claims.h \
	src/verify/compare.c src/verify/compare.h \
	src/verify/content.c src/verify/content.h \
	src/verify/facts.c src/verify/facts.h \
	src/verify/ids.c src/verify/ids.h \
	src/verify/image.c src/verify/image.h \
	src/verify/join.c src/verify/join.h \
	src/verify/judge.c \
	src/verify/look.c \
	src/verify/owned.c src/verify/owned.h \
	src/verify/proof.c src/verify/proof.h \
	src/verify/recheck.c \
	src/verify/repair.c \
	src/verify/report.c \
	src/verify/schedule.c src/verify/schedule.h \
	src/verify/simulate.c \
	src/verify/spool.c src/verify/spool.h \
	src/verify/trace.c \
	src/verify/upstream.c src/verify/upstream.h \
	src/verify/verify.c src/verify/verify.h

escrow_SOURCES += src/cli/verify.h

check_PROGRAMS += tests/unit/test_verify
tests_unit_test_verify_SOURCES = tests/unit/test_verify.c
tests_unit_test_verify_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_verify
tests_fuzz_fuzz_verify_SOURCES = tests/fuzz/fuzz_verify.c
tests_fuzz_fuzz_verify_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_PROGRAMS += bench/pairs
bench_pairs_SOURCES = bench/pairs.c
