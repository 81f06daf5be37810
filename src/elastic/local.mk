libescrow_a_SOURCES += \
	src/elastic/auth.c src/elastic/auth.h \
	src/elastic/bulk.c src/elastic/bulk.h \
	src/elastic/classify.c src/elastic/classify.h \
	src/elastic/discover.c src/elastic/discover.h \
	src/elastic/http.c src/elastic/http.h \
	src/elastic/nodes.c src/elastic/nodes.h \
	src/elastic/target.c src/elastic/target.h
