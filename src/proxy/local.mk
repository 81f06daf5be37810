libescrow_a_SOURCES += \
	src/proxy/request.c src/proxy/request.h \
	src/proxy/exchange.c src/proxy/exchange.h src/proxy/recorder.c
