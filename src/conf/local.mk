libescrow_a_SOURCES += src/conf/conf.c src/conf/conf.h src/conf/nearest.c
