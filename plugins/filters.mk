# Plugins are plain shared objects, which automake builds as programs. Each is plugins/NAME.so in
# the build tree, sees only src/abi and plugins/, and exports only its descriptor.
plugindir = $(pkglibdir)
plugin_PROGRAMS =
PLUGIN_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src/abi -I$(srcdir)/plugins
PLUGIN_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
PLUGIN_LDFLAGS = $(AM_LDFLAGS) -shared
