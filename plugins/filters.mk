# What the filters share.
PLUGIN_ARCHIVES += plugins/libcommon.a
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

plugin_PROGRAMS += plugins/append.so
plugins_append_so_SOURCES = plugins/append/append.c

plugin_PROGRAMS += plugins/convert.so
plugins_convert_so_SOURCES = plugins/convert/convert.c

plugin_PROGRAMS += plugins/date.so
plugins_date_so_SOURCES = \
	plugins/date/date.c plugins/date/pattern.c plugins/date/pattern.h \
	plugins/date/read.c plugins/date/token.h plugins/date/zone.c \
	plugins/date/zone.h

plugin_PROGRAMS += plugins/drop.so
plugins_drop_so_SOURCES = plugins/drop/drop.c

plugin_PROGRAMS += plugins/fail.so
plugins_fail_so_SOURCES = plugins/fail/fail.c

plugin_PROGRAMS += plugins/gsub.so
plugins_gsub_so_SOURCES = plugins/gsub/gsub.c

plugin_PROGRAMS += plugins/join.so
plugins_join_so_SOURCES = plugins/join/join.c

plugin_PROGRAMS += plugins/json.so
plugins_json_so_SOURCES = \
	plugins/json/json.c plugins/json/members.c plugins/json/members.h

plugin_PROGRAMS += plugins/lowercase.so
plugins_lowercase_so_SOURCES = plugins/lowercase/lowercase.c

plugin_PROGRAMS += plugins/lua.so
plugins_lua_so_SOURCES = plugins/lua/lua.c

plugin_PROGRAMS += plugins/remove.so
plugins_remove_so_SOURCES = plugins/remove/remove.c

plugin_PROGRAMS += plugins/rename.so
plugins_rename_so_SOURCES = plugins/rename/rename.c

plugin_PROGRAMS += plugins/set.so
plugins_set_so_SOURCES = plugins/set/set.c

plugin_PROGRAMS += plugins/split.so
plugins_split_so_SOURCES = plugins/split/split.c

plugin_PROGRAMS += plugins/trim.so
plugins_trim_so_SOURCES = plugins/trim/trim.c

plugin_PROGRAMS += plugins/uppercase.so
plugins_uppercase_so_SOURCES = plugins/uppercase/uppercase.c

FUZZERS += tests/fuzz/fuzz_filters
tests_fuzz_fuzz_filters_SOURCES = tests/fuzz/fuzz_filters.c \
	plugins/date/pattern.c plugins/date/read.c plugins/date/zone.c plugins/json/members.c
tests_fuzz_fuzz_filters_CPPFLAGS = $(AM_CPPFLAGS) $(PLUGIN_CPPFLAGS)
tests_fuzz_fuzz_filters_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzz_filters_LDADD = plugins/libcommon.a $(LDADD) $(PCRE2_LIBS)
