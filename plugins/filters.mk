# Plugins are plain shared objects, which automake builds as programs. Each is plugins/NAME.so in
# the build tree, sees only src/abi and plugins/, and exports only its descriptor.
plugindir = $(pkglibdir)
plugin_PROGRAMS =
PLUGIN_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src/abi -I$(srcdir)/plugins
PLUGIN_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
PLUGIN_LINK_FLAGS = $(AM_LDFLAGS) -shared

# The installed program must find the installed plugins.
installcheck-local:
	$(bindir)/escrow plugins convert | grep -q target_field

# What the filters share. Each takes from the archive only what it calls.
noinst_LIBRARIES += plugins/libcommon.a
plugins_libcommon_a_SOURCES = \
	plugins/common/casing.c plugins/common/casing.h \
	plugins/common/edit.c plugins/common/edit.h \
	plugins/common/field.c plugins/common/field.h \
	plugins/common/filter.c plugins/common/filter.h \
	plugins/common/java.c plugins/common/java.h \
	plugins/common/path.c plugins/common/path.h \
	plugins/common/regex.c plugins/common/regex.h \
	plugins/common/template.c plugins/common/template.h \
	plugins/common/value.c plugins/common/value.h
plugins_libcommon_a_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(PCRE2_CFLAGS)
plugins_libcommon_a_CFLAGS = $(PLUGIN_CFLAGS)

plugin_PROGRAMS += plugins/append.so
plugins_append_so_SOURCES = plugins/append/append.c
plugins_append_so_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(JANSSON_CFLAGS)
plugins_append_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_append_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_append_so_LDADD = plugins/libcommon.a $(JANSSON_LIBS)

plugin_PROGRAMS += plugins/convert.so
plugins_convert_so_SOURCES = plugins/convert/convert.c
plugins_convert_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_convert_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_convert_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_convert_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/date.so
plugins_date_so_SOURCES = \
	plugins/date/date.c plugins/date/pattern.c plugins/date/pattern.h \
	plugins/date/read.c plugins/date/token.h plugins/date/zone.c \
	plugins/date/zone.h src/base/tzif.c
plugins_date_so_CPPFLAGS = $(PLUGIN_CPPFLAGS) -I$(srcdir)/src
plugins_date_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_date_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_date_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/drop.so
plugins_drop_so_SOURCES = plugins/drop/drop.c
plugins_drop_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_drop_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_drop_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_drop_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/fail.so
plugins_fail_so_SOURCES = plugins/fail/fail.c
plugins_fail_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_fail_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_fail_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_fail_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/gsub.so
plugins_gsub_so_SOURCES = plugins/gsub/gsub.c
plugins_gsub_so_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(PCRE2_CFLAGS)
plugins_gsub_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_gsub_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_gsub_so_LDADD = plugins/libcommon.a $(PCRE2_LIBS)

plugin_PROGRAMS += plugins/join.so
plugins_join_so_SOURCES = plugins/join/join.c
plugins_join_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_join_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_join_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_join_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/json.so
plugins_json_so_SOURCES = \
	plugins/json/json.c plugins/json/members.c plugins/json/members.h
plugins_json_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_json_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_json_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_json_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/lowercase.so
plugins_lowercase_so_SOURCES = plugins/lowercase/lowercase.c
plugins_lowercase_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_lowercase_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_lowercase_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_lowercase_so_LDADD = plugins/libcommon.a $(UNISTRING_LIBS)

plugin_PROGRAMS += plugins/remove.so
plugins_remove_so_SOURCES = plugins/remove/remove.c
plugins_remove_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_remove_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_remove_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_remove_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/rename.so
plugins_rename_so_SOURCES = plugins/rename/rename.c
plugins_rename_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_rename_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_rename_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_rename_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/set.so
plugins_set_so_SOURCES = plugins/set/set.c
plugins_set_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_set_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_set_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_set_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/split.so
plugins_split_so_SOURCES = plugins/split/split.c
plugins_split_so_CPPFLAGS = $(PLUGIN_CPPFLAGS) $(PCRE2_CFLAGS)
plugins_split_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_split_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_split_so_LDADD = plugins/libcommon.a $(PCRE2_LIBS)

plugin_PROGRAMS += plugins/trim.so
plugins_trim_so_SOURCES = plugins/trim/trim.c
plugins_trim_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_trim_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_trim_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_trim_so_LDADD = plugins/libcommon.a

plugin_PROGRAMS += plugins/uppercase.so
plugins_uppercase_so_SOURCES = plugins/uppercase/uppercase.c
plugins_uppercase_so_CPPFLAGS = $(PLUGIN_CPPFLAGS)
plugins_uppercase_so_CFLAGS = $(PLUGIN_CFLAGS)
plugins_uppercase_so_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_uppercase_so_LDADD = plugins/libcommon.a $(UNISTRING_LIBS)

FUZZERS += tests/fuzz/fuzz_filters
tests_fuzz_fuzz_filters_SOURCES = tests/fuzz/fuzz_filters.c \
	plugins/date/pattern.c plugins/date/read.c plugins/date/zone.c plugins/json/members.c
tests_fuzz_fuzz_filters_CPPFLAGS = $(AM_CPPFLAGS) $(PLUGIN_CPPFLAGS)
tests_fuzz_fuzz_filters_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzz_filters_LDADD = plugins/libcommon.a $(LDADD) $(PCRE2_LIBS)
