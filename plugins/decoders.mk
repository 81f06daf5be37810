# What the decoders share.
PLUGIN_ARCHIVES += plugins/libcdc.a
plugins_libcdc_a_SOURCES = \
	plugins/cdc/bytes.c plugins/cdc/bytes.h \
	plugins/cdc/cache.c plugins/cdc/cache.h \
	plugins/cdc/logical.c plugins/cdc/logical.h \
	plugins/cdc/row.c plugins/cdc/row.h \
	plugins/cdc/tables.c plugins/cdc/tables.h \
	plugins/cdc/text.h \
	plugins/cdc/types.c plugins/cdc/types.h \
	plugins/cdc/verdicts.h \
	plugins/cdc/wrapper.c plugins/cdc/wrapper.h
plugins_libborrowed_a_SOURCES += $(COLUMN_SOURCES) src/map/wrapping.c src/source/sql/zone.c

plugin_PROGRAMS += plugins/canal.so
plugins_canal_so_SOURCES = plugins/canal/canal.c plugins/canal/columns.c plugins/canal/columns.h

plugin_PROGRAMS += plugins/connect.so
plugins_connect_so_SOURCES = plugins/connect/connect.c

plugin_PROGRAMS += plugins/debezium.so
plugins_debezium_so_SOURCES = \
	plugins/debezium/debezium.c \
	plugins/debezium/envelope.c plugins/debezium/envelope.h \
	plugins/debezium/key.c plugins/debezium/key.h \
	plugins/debezium/mongo.c plugins/debezium/mongo.h \
	plugins/debezium/placeholder.c plugins/debezium/placeholder.h

plugin_PROGRAMS += plugins/maxwell.so
plugins_maxwell_so_SOURCES = plugins/maxwell/maxwell.c

plugin_PROGRAMS += plugins/wal2json.so
plugins_wal2json_so_SOURCES = \
	plugins/wal2json/known.c plugins/wal2json/known.h \
	plugins/wal2json/wal2json.c

SCHEMA_READERS = \
	plugins/avro/arena.c plugins/avro/arena.h \
	plugins/avro/datum.c plugins/avro/datum.h \
	plugins/avro/writer.c plugins/avro/writer.h \
	plugins/protobuf/link.c \
	plugins/protobuf/message.c plugins/protobuf/message.h \
	plugins/protobuf/parse.c plugins/protobuf/proto.h plugins/protobuf/wire.h \
	plugins/registry/json_schema.c plugins/registry/json_schema.h \
	plugins/registry/schema.c plugins/registry/schema.h
plugin_PROGRAMS += plugins/registry.so
plugins_registry_so_SOURCES = $(SCHEMA_READERS) \
	plugins/registry/fetch.c plugins/registry/fetch.h \
	plugins/registry/registry.c plugins/registry/registry.h \
	plugins/registry/unpack.c

EXTRA_DIST += examples/debezium

FUZZERS += tests/fuzz/fuzz_decoders tests/fuzz/fuzz_schema
tests_fuzz_fuzz_decoders_SOURCES = tests/fuzz/fuzz_decoders.c
tests_fuzz_fuzz_decoders_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzz_decoders_LDADD = $(LDADD)
EXTRA_tests_fuzz_fuzz_decoders_DEPENDENCIES = \
	plugins/canal.so plugins/connect.so plugins/debezium.so plugins/maxwell.so plugins/wal2json.so
tests_fuzz_fuzz_schema_SOURCES = tests/fuzz/fuzz_schema.c $(SCHEMA_READERS)
tests_fuzz_fuzz_schema_CPPFLAGS = $(AM_CPPFLAGS) $(PLUGIN_CPPFLAGS)
tests_fuzz_fuzz_schema_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzz_schema_LDADD = plugins/libcdc.a $(LDADD) $(AVRO_LIBS)
