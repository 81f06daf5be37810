escrow_SOURCES += \
	src/cli/cli.c src/cli/cli.h src/cli/commands.def src/cli/main.c \
	src/cli/print.c src/cli/print.h \
	src/cli/selection.c src/cli/selection.h \
	src/cli/clearing.c src/cli/clearing.h \
	src/cli/produce.c src/cli/produce.h \
	src/cli/reference.c src/cli/reference.h \
	src/cli/run.c \
	src/cli/accept.c \
	src/cli/approve.c \
	src/cli/erase.c \
	src/cli/rebuild.c \
	src/cli/check.c \
	src/cli/sample.c src/cli/sample.h \
	src/cli/simulate.c src/cli/simulate.h \
	src/cli/test.c \
	src/cli/status.c \
	src/cli/show.c \
	src/cli/stored.c src/cli/stored.h \
	src/cli/dead_letters.c src/cli/dead_letters.h \
	src/cli/held.c \
	src/cli/replay.c \
	src/cli/verify.c \
	src/cli/proxy.c \
	src/cli/import.c \
	src/cli/ledger.c \
	src/cli/plugins.c \
	src/cli/options.c

tests_fuzz_fuzz_cases_SOURCES += src/cli/simulate.c
