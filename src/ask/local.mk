libescrow_a_SOURCES += \
	src/ask/ask.h \
	src/ask/asker.c \
	src/ask/finder.c src/ask/finder.h \
	src/ask/fold.c src/ask/fold.h \
	src/ask/newest.c src/ask/newest.h \
	src/ask/stretches.c src/ask/stretches.h
