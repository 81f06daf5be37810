libescrow_a_SOURCES += \
	src/elastic/bulk.c src/elastic/bulk.h \
	src/elastic/classify.c src/elastic/classify.h \
	src/elastic/http.c src/elastic/http.h \
	src/elastic/target.c src/elastic/target.h
