libescrow_a_SOURCES += \
	src/ledger/catalog.c src/ledger/catalog.h \
	src/ledger/check.c \
	src/ledger/commit.c \
	src/ledger/dump.c \
	src/ledger/folder.c src/ledger/folder.h \
	src/ledger/format.c src/ledger/format.h \
	src/ledger/fsck.h \
	src/ledger/heldkeys.c src/ledger/heldkeys.h \
	src/ledger/heldset.c src/ledger/heldset.h \
	src/ledger/idmap.c src/ledger/idmap.h \
	src/ledger/internal.h \
	src/ledger/ledger.c src/ledger/ledger.h \
	src/ledger/logscan.c src/ledger/logscan.h \
	src/ledger/lookup.c \
	src/ledger/recover.c \
	src/ledger/repair.c \
	src/ledger/seal.c src/ledger/seal.h \
	src/ledger/syncer.c src/ledger/syncer.h \
	src/ledger/upkeep.c \
	src/ledger/walk.c src/ledger/walk.h

FAKE_DISK = tests/support/fake_disk.c tests/support/fake_disk.h
LEDGER_SAMPLE = tests/support/ledger_sample.c tests/support/ledger_sample.h $(FAKE_DISK)

check_PROGRAMS += tests/unit/test_ledger tests/unit/test_ledger_damage tests/unit/test_ledger_model
tests_unit_test_ledger_SOURCES = tests/unit/test_ledger.c $(LEDGER_SAMPLE)
tests_unit_test_ledger_LDADD = $(UNIT_LIBS)
tests_unit_test_ledger_damage_SOURCES = tests/unit/test_ledger_damage.c $(LEDGER_SAMPLE)
tests_unit_test_ledger_damage_LDADD = $(UNIT_LIBS)
tests_unit_test_ledger_model_SOURCES = tests/unit/test_ledger_model.c $(FAKE_DISK)
tests_unit_test_ledger_model_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_ledger
tests_fuzz_fuzz_ledger_SOURCES = tests/fuzz/fuzz_ledger.c $(LEDGER_SAMPLE)
tests_fuzz_fuzz_ledger_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_DIST += tests/golden

EXTRA_PROGRAMS += bench/ledger_fill
bench_ledger_fill_SOURCES = bench/ledger_fill.c

check_PROGRAMS += tests/unit/test_walk
tests_unit_test_walk_SOURCES = tests/unit/test_walk.c $(LEDGER_SAMPLE)
tests_unit_test_walk_LDADD = $(UNIT_LIBS)
