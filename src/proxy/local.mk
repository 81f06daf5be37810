libescrow_a_SOURCES += \
	src/proxy/answer.c \
	src/proxy/call.c src/proxy/call.h \
	src/proxy/choice.c src/proxy/choice.h \
	src/proxy/claim.c \
	src/proxy/delivery.c src/proxy/delivery.h \
	src/proxy/exchange.c src/proxy/exchange.h \
	src/proxy/guard.c src/proxy/guard.h \
	src/proxy/holding.c \
	src/proxy/item.c src/proxy/item.h \
	src/proxy/pass.c \
	src/proxy/proxy.c src/proxy/proxy.h \
	src/proxy/recall.c src/proxy/recall.h \
	src/proxy/scribe.c \
	src/proxy/recording.h \
	src/proxy/reply.c src/proxy/reply.h \
	src/proxy/request.c src/proxy/request.h \
	src/proxy/round.c \
	src/proxy/route.c src/proxy/route.h \
	src/proxy/transfer.c src/proxy/transfer.h \
	src/proxy/trim.c src/proxy/trim.h \
	src/proxy/twin.c \
	src/proxy/write.c

escrow_SOURCES += src/cli/run.h

FUZZERS += tests/fuzz/fuzz_exchange tests/fuzz/fuzz_route
tests_fuzz_fuzz_exchange_SOURCES = tests/fuzz/fuzz_exchange.c $(FAKE_DISK)
tests_fuzz_fuzz_exchange_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
tests_fuzz_fuzz_route_SOURCES = tests/fuzz/fuzz_route.c
tests_fuzz_fuzz_route_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer
