# bench/run builds these when it needs them.
EXTRA_PROGRAMS += bench/standin
bench_standin_SOURCES = bench/standin.c

EXTRA_DIST += bench/run bench/coverage bench/pipelines bench/plot $(wildcard $(srcdir)/bench/*.py)
