libescrow_a_SOURCES += \
	src/daemon/asking.c src/daemon/asking.h \
	src/daemon/control.c src/daemon/control.h \
	src/daemon/engine.c src/daemon/engine.h \
	src/daemon/erasing.c src/daemon/erasing.h \
	src/daemon/forwarding.c src/daemon/forwarding.h \
	src/daemon/health.c src/daemon/health.h \
	src/daemon/identity.c src/daemon/identity.h \
	src/daemon/mappings.c src/daemon/mappings.h \
	src/daemon/provision.c src/daemon/provision.h \
	src/daemon/pools.c src/daemon/pools.h \
	src/daemon/rebuilding.c src/daemon/rebuilding.h \
	src/daemon/reload.c src/daemon/reload.h \
	src/daemon/runner.c src/daemon/runner.h \
	src/daemon/topic_feed.c src/daemon/topic_feed.h \
	src/daemon/settling.c src/daemon/settling.h
