libescrow_a_SOURCES += \
	src/monitor/census.c src/monitor/census.h \
	src/monitor/history.c src/monitor/history.h \
	src/monitor/metrics.c src/monitor/metrics.def src/monitor/metrics.h \
	src/monitor/monitor.c src/monitor/monitor.h \
	src/monitor/pace.h \
	src/monitor/page.c src/monitor/page.h \
	src/monitor/shell.c src/monitor/shell.h \
	src/monitor/snapshot.c src/monitor/snapshot.h \
	src/monitor/token.c src/monitor/token.h \
	src/monitor/web.c src/monitor/web.h

PAGE_FILES = \
	src/monitor/page/icon.svg \
	src/monitor/page/index.html \
	src/monitor/page/page.js \
	src/monitor/page/plot.js \
	src/monitor/page/style.css \
	src/monitor/page/text.js
EXTRA_DIST += $(PAGE_FILES)

# The page is built in, each file as an array of its name.
src/monitor/page.inc: $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $(PAGE_FILES); do \
		echo "static const unsigned char $$(basename $$file | tr . _)[] = {"; \
		od -An -v -tu1 $(srcdir)/$$file | sed 's/[0-9][0-9]*/&,/g'; \
		echo '};'; \
	done > $@.tmp && mv $@.tmp $@
src/monitor/page.$(OBJEXT): src/monitor/page.inc
BUILT_SOURCES += src/monitor/page.inc
CLEANFILES += src/monitor/page.inc

check_PROGRAMS += tests/unit/test_monitor
tests_unit_test_monitor_SOURCES = tests/unit/test_monitor.c $(LEDGER_SAMPLE)
tests_unit_test_monitor_LDADD = $(UNIT_LIBS)
