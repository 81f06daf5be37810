libescrow_a_SOURCES += src/source/sql/rows.h
