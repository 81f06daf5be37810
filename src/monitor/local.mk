libescrow_a_SOURCES += src/base/listener.c src/base/listener.h
