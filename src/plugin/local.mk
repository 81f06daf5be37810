AM_CPPFLAGS += -DESCROW_PLUGIN_DIR='"$(plugindir)"'
libescrow_a_SOURCES += \
	src/plugin/change.c src/plugin/change.h \
	src/plugin/cond.c src/plugin/cond.h \
	src/plugin/emitted.c src/plugin/emitted.h \
	src/plugin/filters.c src/plugin/filters.h \
	src/plugin/host.c src/plugin/host.h \
	src/plugin/instance.c src/plugin/instance.h \
	src/plugin/load.c src/plugin/load.h \
	src/plugin/macros.c src/plugin/macros.h \
	src/plugin/metadata.c src/plugin/metadata.h \
	src/plugin/paths.c src/plugin/paths.h \
	src/plugin/pipeline_file.c src/plugin/pipeline_file.h \
	src/plugin/pipelines.c src/plugin/pipelines.h \
	src/plugin/settings.c src/plugin/settings.h \
	src/plugin/steps.c src/plugin/steps.h \
	src/plugin/yaml_json.c src/plugin/yaml_json.h

include_HEADERS = src/abi/escrow.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = escrow.pc
EXTRA_DIST += escrow.pc.in
CLEANFILES += escrow.pc

escrow.pc: escrow.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]includedir@|$(includedir)|' -e 's|[@]plugindir@|$(plugindir)|' \
		-e 's|[@]VERSION@|$(VERSION)|' $(srcdir)/escrow.pc.in >$@

FUZZERS += tests/fuzz/fuzz_pipeline_file
tests_fuzz_fuzz_pipeline_file_SOURCES = tests/fuzz/fuzz_pipeline_file.c
tests_fuzz_fuzz_pipeline_file_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
