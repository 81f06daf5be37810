libescrow_a_SOURCES += \
	src/flow/answer.c \
	src/flow/batch.c \
	src/flow/control.c src/flow/control.h \
	src/flow/core.h \
	src/flow/decide.c \
	src/flow/engine.c src/flow/engine.h \
	src/flow/errand.c src/flow/errand.h \
	src/flow/flow.c src/flow/flow.h \
	src/flow/handover.c \
	src/flow/heir.c src/flow/heir.h \
	src/flow/held.c src/flow/held.h \
	src/flow/intake.c \
	src/flow/job.c src/flow/job.h \
	src/flow/lane.c \
	src/flow/lookahead.c src/flow/lookahead.h \
	src/flow/merge.c \
	src/flow/order.c \
	src/flow/outcome.c \
	src/flow/progress.c src/flow/progress.h \
	src/flow/replay.c src/flow/replay.h \
	src/flow/retry.c \
	src/flow/topology.c src/flow/topology.h \
	src/flow/watch.c src/flow/watch.h src/flow/watching.h \
	src/flow/watch_match.c src/flow/watch_names.c src/flow/watch_offsets.c
