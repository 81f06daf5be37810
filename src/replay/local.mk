libescrow_a_SOURCES += \
	src/replay/preview.c src/replay/preview.h \
	src/replay/range.c src/replay/range.h \
	src/replay/replay.c src/replay/replay.h \
	src/replay/sender.c src/replay/sender.h
