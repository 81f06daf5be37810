libescrow_a_SOURCES += \
	src/base/backoff.h \
	src/base/base64.c src/base/base64.h \
	src/base/buf.c src/base/buf.h \
	src/base/calendar.h \
	src/base/clock.c src/base/clock.h \
	src/base/dialect.c src/base/dialect.h \
	src/base/err.c src/base/err.h \
	src/base/failure.c src/base/failure.h \
	src/base/fs.c src/base/fs.h \
	src/base/guard.h \
	src/base/gzip.c src/base/gzip.h \
	src/base/heap.c src/base/heap.h \
	src/base/listener.c src/base/listener.h \
	src/base/log.c src/base/log.h \
	src/base/mem.c src/base/mem.h \
	src/base/meter.c src/base/meter.h \
	src/base/pack.h \
	src/base/position.h \
	src/base/ranges.c src/base/ranges.h \
	src/base/real.c src/base/real.h \
	src/base/record.c src/base/record.h \
	src/base/searcher.c src/base/searcher.h \
	src/base/share.h \
	src/base/str.h \
	src/base/table.c src/base/table.h \
	src/base/task.c src/base/task.h \
	src/base/thread.c src/base/thread.h \
	src/base/tzif.c src/base/tzif.h
