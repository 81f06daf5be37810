libescrow_a_SOURCES += \
	src/rules/api.c src/rules/api.h \
	src/rules/binding.c src/rules/binding.h \
	src/rules/convert.c src/rules/convert.h \
	src/rules/matcher.c src/rules/matcher.h \
	src/rules/rules.c src/rules/rules.h

# The default policy is built in, as the bytes of an array.
src/rules/policy.inc: $(srcdir)/lua/policy.lua
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $(srcdir)/lua/policy.lua \
		| sed 's/[0-9][0-9]*/&,/g' > $@.tmp && mv $@.tmp $@
src/rules/rules.$(OBJEXT): src/rules/policy.inc
BUILT_SOURCES += src/rules/policy.inc
CLEANFILES += src/rules/policy.inc

luadir = $(pkgdatadir)/lua
dist_lua_DATA = lua/annotations.lua lua/policy.lua

escrow_SOURCES += src/cli/trial.c src/cli/trial.h

check_PROGRAMS += tests/unit/test_classify
tests_unit_test_classify_SOURCES = tests/unit/test_classify.c
tests_unit_test_classify_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test_rules
tests_unit_test_rules_SOURCES = tests/unit/test_rules.c
tests_unit_test_rules_LDADD = $(UNIT_LIBS)

FUZZERS += tests/fuzz/fuzz_classify
tests_fuzz_fuzz_classify_SOURCES = tests/fuzz/fuzz_classify.c
tests_fuzz_fuzz_classify_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_cases
tests_fuzz_fuzz_cases_SOURCES = tests/fuzz/fuzz_cases.c src/cli/trial.c
tests_fuzz_fuzz_cases_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

FUZZERS += tests/fuzz/fuzz_binding
tests_fuzz_fuzz_binding_SOURCES = tests/fuzz/fuzz_binding.c
tests_fuzz_fuzz_binding_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/corpus/binding tests/fuzz/corpus/cases tests/fuzz/corpus/classify
