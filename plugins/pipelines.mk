# The filters that decide which others run, and where a document goes.
plugin_PROGRAMS += plugins/foreach.so
plugins_foreach_so_SOURCES = plugins/foreach/foreach.c

plugin_PROGRAMS += plugins/pipeline.so
plugins_pipeline_so_SOURCES = plugins/pipeline/pipeline.c

plugin_PROGRAMS += plugins/reroute.so
plugins_reroute_so_SOURCES = plugins/reroute/reroute.c

plugin_PROGRAMS += plugins/terminate.so
plugins_terminate_so_SOURCES = plugins/terminate/terminate.c

# What gives a pipeline its lines.
plugin_PROGRAMS += plugins/text.so
plugins_text_so_SOURCES = plugins/text/text.c

plugins_lua_so_SOURCES += plugins/lua/library.c plugins/lua/library.h \
	plugins/date/pattern.c plugins/date/read.c plugins/date/zone.c
