libescrow_a_SOURCES += \
	src/source/sql/driver.h \
	src/source/sql/odbc.c \
	src/source/sql/postgres.c \
	src/source/sql/rows.c src/source/sql/rows.h \
	src/source/sql/url.c src/source/sql/url.h \
	src/source/sql/value.c src/source/sql/value.h
