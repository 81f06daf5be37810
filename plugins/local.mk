# How a plugin is built. It is a plain shared object, plugins/NAME.so in the build tree, which
# automake takes for a program. It sees src/abi and plugins/, and exports only its descriptor. To add
# one, list it in plugin_PROGRAMS with its sources. It takes what it calls from PLUGIN_ARCHIVES and
# PLUGIN_LIBS, and nothing else of them.
plugindir = $(pkglibdir)
plugin_PROGRAMS =
PLUGIN_CPPFLAGS = -I$(srcdir)/src/abi -I$(srcdir)/plugins
PLUGIN_ARCHIVES =
PLUGIN_LIBS = $(LUA_LIBS) $(PCRE2_LIBS) $(UNISTRING_LIBS) $(AVRO_LIBS) $(CURL_LIBS) $(JANSSON_LIBS) -lm

plugins/%.o: AM_CPPFLAGS += $(PLUGIN_CPPFLAGS)
plugins/%.o: AM_CFLAGS += -fPIC -fvisibility=hidden
plugins/%.so: private AM_LDFLAGS += -shared
plugins/%.so: private LDADD = -Wl,--start-group $(PLUGIN_ARCHIVES) -Wl,--end-group $(PLUGIN_LIBS)
$(plugin_PROGRAMS): $(PLUGIN_ARCHIVES)
noinst_LIBRARIES += $(PLUGIN_ARCHIVES)

# The files of src/ that need nothing but the ABI, compiled again for plugins.
PLUGIN_ARCHIVES += plugins/libborrowed.a
plugins_libborrowed_a_SOURCES = src/base/base64.c src/base/dialect.c src/base/real.c \
	src/base/searcher.c src/base/tzif.c src/conf/pattern.c src/conf/sandbox.c \
	src/rules/binding.c src/rules/convert.c
plugins_libborrowed_a_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden

include plugins/filters.mk
include plugins/pipelines.mk
include plugins/decoders.mk

# The installed program must find the installed plugins.
installcheck-local:
	$(bindir)/escrow plugins convert | grep -q target_field
