libescrow_a_SOURCES += \
	src/flow/answers.c \
	src/flow/backlog.c src/flow/backlog.h \
	src/flow/change.c src/flow/change.h \
	src/flow/columns.c src/flow/columns.h \
	src/flow/context.c src/flow/context.h \
	src/flow/decide.c src/flow/decide.h \
	src/flow/events.c src/flow/events.h \
	src/flow/merge.c src/flow/merge.h \
	src/flow/flow.c src/flow/flow.h \
	src/flow/handover.c src/flow/handover.h \
	src/flow/inbox.c src/flow/inbox.h \
	src/flow/intake.c src/flow/intake.h \
	src/flow/invariants.c \
	src/flow/job.h \
	src/flow/jobs.c src/flow/jobs.h \
	src/flow/lanes.c src/flow/lanes.h \
	src/flow/moves.c src/flow/moves.h \
	src/flow/order.c src/flow/order.h \
	src/flow/retries.c src/flow/retries.h \
	src/flow/sender.c src/flow/sender.h \
	src/flow/settle.c src/flow/settle.h \
	src/flow/slots.c src/flow/slots.h \
	src/flow/takeover.c \
	src/flow/targets.c src/flow/targets.h \
	src/flow/watch/internal.h \
	src/flow/watch/match.c \
	src/flow/watch/names.c \
	src/flow/watch/offsets.c \
	src/flow/watch/watch.c src/flow/watch/watch.h
