# What the filters share.
PLUGIN_ARCHIVES += plugins/libcommon.a
plugins_libcommon_a_SOURCES = \
	plugins/common/address.c plugins/common/address.h \
	plugins/common/casing.c plugins/common/casing.h \
	plugins/common/cells.c plugins/common/cells.h \
	plugins/common/data.c plugins/common/data.h \
	plugins/common/digest.c plugins/common/digest.h \
	plugins/common/edit.c plugins/common/edit.h \
	plugins/common/field.c plugins/common/field.h \
	plugins/common/filter.c plugins/common/filter.h \
	plugins/common/java.c plugins/common/java.h \
	plugins/common/members.c plugins/common/members.h \
	plugins/common/number.c plugins/common/number.h \
	plugins/common/path.c plugins/common/path.h \
	plugins/common/percent.c plugins/common/percent.h \
	plugins/common/recent.c plugins/common/recent.h \
	plugins/common/regex.c plugins/common/regex.h \
	plugins/common/template.c plugins/common/template.h \
	plugins/common/value.c plugins/common/value.h \
	plugins/common/yaml_file.c plugins/common/yaml_file.h

plugin_PROGRAMS += plugins/append.so
plugins_append_so_SOURCES = plugins/append/append.c

plugin_PROGRAMS += plugins/bytes.so
plugins_bytes_so_SOURCES = plugins/bytes/bytes.c

plugin_PROGRAMS += plugins/community_id.so
plugins_community_id_so_SOURCES = plugins/community_id/community_id.c

plugin_PROGRAMS += plugins/convert.so
plugins_convert_so_SOURCES = plugins/convert/convert.c

plugin_PROGRAMS += plugins/copy.so
plugins_copy_so_SOURCES = plugins/copy/copy.c

plugin_PROGRAMS += plugins/csv.so
plugins_csv_so_SOURCES = plugins/csv/csv.c

plugin_PROGRAMS += plugins/date.so
plugins_date_so_SOURCES = \
	plugins/date/date.c \
	plugins/date/pattern.c plugins/date/pattern.h \
	plugins/date/read.c \
	plugins/date/token.h \
	plugins/date/zone.c plugins/date/zone.h

plugin_PROGRAMS += plugins/dissect.so
plugins_dissect_so_SOURCES = \
	plugins/dissect/dissect.c \
	plugins/dissect/keys.c plugins/dissect/keys.h

plugin_PROGRAMS += plugins/dot_expander.so
plugins_dot_expander_so_SOURCES = plugins/dot_expander/dot_expander.c

plugin_PROGRAMS += plugins/drop.so
plugins_drop_so_SOURCES = plugins/drop/drop.c

plugin_PROGRAMS += plugins/fail.so
plugins_fail_so_SOURCES = plugins/fail/fail.c

plugin_PROGRAMS += plugins/fingerprint.so
plugins_fingerprint_so_SOURCES = plugins/fingerprint/fingerprint.c

plugin_PROGRAMS += plugins/geoip.so
plugins_geoip_so_SOURCES = \
	plugins/geoip/database.c plugins/geoip/database.h \
	plugins/geoip/geoip.c

plugin_PROGRAMS += plugins/grok.so
plugins_grok_so_SOURCES = \
	plugins/grok/expand.c plugins/grok/expand.h \
	plugins/grok/grok.c \
	plugins/grok/standard.c plugins/grok/standard.h \
	plugins/grok/services.c plugins/grok/traffic.c plugins/grok/vendors.c

plugin_PROGRAMS += plugins/gsub.so
plugins_gsub_so_SOURCES = plugins/gsub/gsub.c

plugin_PROGRAMS += plugins/html_strip.so
plugins_html_strip_so_SOURCES = \
	plugins/html_strip/entities.c \
	plugins/html_strip/html.c plugins/html_strip/html.h \
	plugins/html_strip/html_strip.c

plugin_PROGRAMS += plugins/join.so
plugins_join_so_SOURCES = plugins/join/join.c

plugin_PROGRAMS += plugins/json.so
plugins_json_so_SOURCES = plugins/json/json.c

plugin_PROGRAMS += plugins/kv.so
plugins_kv_so_SOURCES = plugins/kv/kv.c

plugin_PROGRAMS += plugins/lookup.so
plugins_lookup_so_SOURCES = \
	plugins/lookup/dictionary.c plugins/lookup/dictionary.h \
	plugins/lookup/lookup.c

plugin_PROGRAMS += plugins/lowercase.so
plugins_lowercase_so_SOURCES = plugins/lowercase/lowercase.c

plugin_PROGRAMS += plugins/lua.so
plugins_lua_so_SOURCES = plugins/lua/lua.c

plugin_PROGRAMS += plugins/network_direction.so
plugins_network_direction_so_SOURCES = plugins/network_direction/network_direction.c

plugin_PROGRAMS += plugins/registered_domain.so
plugins_registered_domain_so_SOURCES = plugins/registered_domain/registered_domain.c

plugin_PROGRAMS += plugins/remove.so
plugins_remove_so_SOURCES = plugins/remove/remove.c

plugin_PROGRAMS += plugins/rename.so
plugins_rename_so_SOURCES = plugins/rename/rename.c

plugin_PROGRAMS += plugins/set.so
plugins_set_so_SOURCES = plugins/set/set.c

plugin_PROGRAMS += plugins/sort.so
plugins_sort_so_SOURCES = plugins/sort/sort.c

plugin_PROGRAMS += plugins/split.so
plugins_split_so_SOURCES = plugins/split/split.c

plugin_PROGRAMS += plugins/trim.so
plugins_trim_so_SOURCES = plugins/trim/trim.c

plugin_PROGRAMS += plugins/uppercase.so
plugins_uppercase_so_SOURCES = plugins/uppercase/uppercase.c

plugin_PROGRAMS += plugins/uri_parts.so
plugins_uri_parts_so_SOURCES = \
	plugins/uri_parts/uri.c plugins/uri_parts/uri.h \
	plugins/uri_parts/uri_parts.c

plugin_PROGRAMS += plugins/urldecode.so
plugins_urldecode_so_SOURCES = plugins/urldecode/urldecode.c

plugin_PROGRAMS += plugins/user_agent.so
plugins_user_agent_so_SOURCES = \
	plugins/user_agent/device.c plugins/user_agent/device.h \
	plugins/user_agent/rules.c plugins/user_agent/rules.h \
	plugins/user_agent/sieve.c plugins/user_agent/sieve.h \
	plugins/user_agent/user_agent.c

# The libraries that only filters use.
PLUGIN_LIBS += $(FILTER_LIBS)

# escrow's own reader of YAML, with what it calls, compiled again for the filters' data files.
PLUGIN_ARCHIVES += plugins/libyamljson.a
plugins_libyamljson_a_SOURCES = src/plugin/yaml_json.c src/base/buf.c src/base/err.c src/base/mem.c \
	src/json/scan.c src/json/span.c src/json/text.c
plugins_libyamljson_a_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden

FUZZERS += tests/fuzz/fuzz_filters
tests_fuzz_fuzz_filters_SOURCES = tests/fuzz/fuzz_filters.c \
	plugins/date/pattern.c plugins/date/read.c plugins/date/zone.c
tests_fuzz_fuzz_filters_CPPFLAGS = $(AM_CPPFLAGS) $(PLUGIN_CPPFLAGS)
tests_fuzz_fuzz_filters_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzz_filters_LDADD = plugins/libcommon.a plugins/libborrowed.a $(LDADD) $(PLUGIN_LIBS)

FUZZERS += tests/fuzz/fuzz_processors
tests_fuzz_fuzz_processors_SOURCES = tests/fuzz/fuzz_processors.c \
	plugins/dissect/keys.c plugins/grok/expand.c plugins/grok/standard.c plugins/grok/vendors.c \
	plugins/grok/services.c plugins/grok/traffic.c \
	plugins/html_strip/entities.c plugins/html_strip/html.c plugins/lookup/dictionary.c \
	plugins/uri_parts/uri.c plugins/user_agent/sieve.c
tests_fuzz_fuzz_processors_CPPFLAGS = $(tests_fuzz_fuzz_filters_CPPFLAGS)
tests_fuzz_fuzz_processors_LDFLAGS = $(tests_fuzz_fuzz_filters_LDFLAGS)
tests_fuzz_fuzz_processors_LDADD = $(tests_fuzz_fuzz_filters_LDADD)
EXTRA_DIST += tests/fuzz/corpus/filters tests/fuzz/corpus/processors
