libescrow_a_SOURCES += \
	src/admin/holdings.c src/admin/holdings.h \
	src/admin/report.c src/admin/report.h src/admin/show.c src/admin/status.c \
	src/admin/server.c src/admin/server.h
