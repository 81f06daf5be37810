libescrow_a_SOURCES += src/base/guard.h
