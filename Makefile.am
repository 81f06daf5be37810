# One non-recursive build. Each folder adds its own files in its local.mk.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(builddir)/src \
	$(CORE_CFLAGS) $(LUA_CFLAGS) $(SQL_CFLAGS) $(MHD_CFLAGS) $(CBOR_CFLAGS) $(PCRE2_CFLAGS) \
	$(SYSTEMD_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral \
	-Wstrict-prototypes -Wmissing-prototypes $(CHECK_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed

# Programs link everything but src/cli from this archive.
ARFLAGS = cr
noinst_LIBRARIES = libescrow.a
libescrow_a_SOURCES =
LDADD = libescrow.a $(CORE_LIBS) $(LUA_LIBS) $(SQL_LIBS) $(MHD_LIBS) $(CBOR_LIBS) \
	$(SYSTEMD_LIBS) $(PCRE2_LIBS) $(UNISTRING_LIBS) $(FILTER_LIBS) -lm
UNIT_LIBS = $(LDADD) $(CMOCKA_LIBS)

bin_PROGRAMS = escrow
escrow_SOURCES =
escrow_LDADD = $(MALLOC_LIBS) $(LDADD)

check_PROGRAMS =
TESTS = $(check_PROGRAMS)
FUZZERS =
EXTRA_PROGRAMS = $(FUZZERS)
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = CHANGELOG.md README.md docs examples scripts tests/conftest.py tests/scenario tests/support \
	pytest.ini setup.cfg .clang-format .clang-tidy .luacheckrc

# A folder in EXTRA_DIST is copied with whatever was built in it.
dist-hook:
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
		-prune -exec rm -rf {} +

.PHONY: fuzzers
fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(FUZZERS)

include src/base/local.mk
include src/json/local.mk
include src/column/local.mk
include src/conf/local.mk
include src/ledger/local.mk
include src/source/local.mk
include src/source/sql/local.mk
include src/elastic/local.mk
include src/plugin/local.mk
include src/rules/local.mk
include src/map/local.mk
include src/outcome/local.mk
include src/ask/local.mk
include src/flow/local.mk
include src/daemon/local.mk
include src/replay/local.mk
include src/verify/local.mk
include src/companion/local.mk
include src/proxy/local.mk
include src/admin/local.mk
include src/monitor/local.mk
include src/cli/local.mk
include plugins/local.mk
include src/painless/local.mk
include packaging/local.mk
include tests/sim/local.mk
include bench/local.mk
