libescrow_a_SOURCES += \
	src/verify/against/database.c src/verify/against/database.h \
	src/verify/against/gaps.c \
	src/verify/against/merged.c src/verify/against/merged.h \
	src/verify/against/judge.c src/verify/against/judge.h \
	src/verify/against/ledger.c \
	src/verify/against/list.c \
	src/verify/against/query.c \
	src/verify/against/source.c \
	src/verify/against/witness.h \
	src/verify/check.c src/verify/check.h \
	src/verify/doubts.c src/verify/doubts.h \
	src/verify/ids.c src/verify/ids.h \
	src/verify/proof/acks.c src/verify/proof/acks.h \
	src/verify/proof/bitset.c src/verify/proof/bitset.h \
	src/verify/proof/claims.c src/verify/proof/claims.h \
	src/verify/proof/flow_acks.c src/verify/proof/flow_acks.h \
	src/verify/proof/proof.c src/verify/proof/proof.h \
	src/verify/repair.c src/verify/repair.h \
	src/verify/report.c src/verify/report.h \
	src/verify/reread.c src/verify/reread.h \
	src/verify/scan/compare.c src/verify/scan/compare.h \
	src/verify/scan/image.c src/verify/scan/image.h \
	src/verify/scan/join.c src/verify/scan/join.h \
	src/verify/schedule.c src/verify/schedule.h \
	src/verify/spool.c src/verify/spool.h \
	src/verify/suspect/content.c src/verify/suspect/content.h \
	src/verify/suspect/copies.c src/verify/suspect/copies.h \
	src/verify/suspect/records.c src/verify/suspect/records.h \
	src/verify/suspect/simulate.c src/verify/suspect/simulate.h \
	src/verify/suspect/suspects.c src/verify/suspect/suspects.h \
	src/verify/verify.c src/verify/verify.h \
	src/verify/view.c src/verify/view.h

escrow_SOURCES += src/cli/verify.h

check_PROGRAMS += tests/unit/test_verify
tests_unit_test_verify_SOURCES = tests/unit/test_verify.c
tests_unit_test_verify_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_verify
tests_fuzz_fuzz_verify_SOURCES = tests/fuzz/fuzz_verify.c
tests_fuzz_fuzz_verify_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_PROGRAMS += bench/pairs
bench_pairs_SOURCES = bench/pairs.c
