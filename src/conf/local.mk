libescrow_a_SOURCES += \
	src/conf/conf.c src/conf/conf.h \
	src/conf/cross.c \
	src/conf/line.c \
	src/conf/nearest.c \
	src/conf/pattern.c src/conf/pattern.h \
	src/conf/reader.h \
	src/conf/sandbox.c src/conf/sandbox.h \
	src/conf/script.c src/conf/script.h \
	src/conf/sections.c src/conf/sections.h \
	src/conf/units.c \
	src/conf/value.c \
	src/conf/elastic.def src/conf/flow.def src/conf/kafka.def src/conf/ledger.def \
	src/conf/sql.def src/conf/top.def src/conf/verify.def

check_PROGRAMS += tests/unit/test_conf
tests_unit_test_conf_SOURCES = tests/unit/test_conf.c
tests_unit_test_conf_LDADD = $(UNIT_LIBS)
