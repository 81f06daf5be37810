check_PROGRAMS += tests/sim/sim
tests_sim_sim_SOURCES = $(FAKE_DISK) \
	tests/sim/cluster.c \
	tests/sim/group.c \
	tests/sim/host.c \
	tests/sim/main.c \
	tests/sim/oracle.c \
	tests/sim/promises.c \
	tests/sim/reader.c \
	tests/sim/sim.h \
	tests/sim/story.c \
	tests/sim/topic.c

check_PROGRAMS += tests/unit/test_base
tests_unit_test_base_SOURCES = tests/unit/test_base.c $(FAKE_DISK)
tests_unit_test_base_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_bulk
tests_unit_test_bulk_SOURCES = tests/unit/test_bulk.c
tests_unit_test_bulk_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_commit
tests_unit_test_commit_SOURCES = tests/unit/test_commit.c $(FAKE_DISK)
tests_unit_test_commit_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_position
tests_unit_test_position_SOURCES = tests/unit/test_position.c
tests_unit_test_position_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_bulk
tests_fuzz_fuzz_bulk_SOURCES = tests/fuzz/fuzz_bulk.c
tests_fuzz_fuzz_bulk_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_commit
tests_fuzz_fuzz_commit_SOURCES = tests/fuzz/fuzz_commit.c
tests_fuzz_fuzz_commit_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_held
tests_fuzz_fuzz_held_SOURCES = tests/fuzz/fuzz_held.c $(FAKE_DISK)
tests_fuzz_fuzz_held_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
