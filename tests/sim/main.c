/* `sim` tries 1,000 seeds; `sim FIRST COUNT` others; `sim SEED` traces one. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/err.h"
#include "base/log.h"
#include "sim.h"

enum {
    SEEDS = 1000
};

void trace(const struct world *world, const char *format, ...)
{
    va_list args;
    if (!world->traces)
        return;
    va_start(args, format);
    fprintf(stderr, "%7" PRId64 " ", world->now_ms - world->began_ms);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

void broken(const struct world *world, const char *format, ...)
{
    static const char *const kinds[] = {
        "time", "version field", "position", "unchanged columns", "several rows", "moves"};
    va_list args;
    va_start(args, format);
    fprintf(stderr, "seed %" PRIu64 " (%s, %d host(s)) at %" PRId64 " ms: ", world->seed,
            kinds[world->kind], world->host_count, world->now_ms - world->began_ms);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    _exit(1);
}

static bool read_number(const char *text, uint64_t *number_out)
{
    char *end;
    *number_out = strtoull(text, &end, 10);
    return end != text && !*end;
}

static struct rules *open_rules(struct escrow_err *err)
{
    FILE *file = tmpfile();
    if (!file) {
        err_format(err, "cannot make a temporary file: %m");
        return NULL;
    }
    fputs("rule('odd', { type = 'strict_dynamic_mapping_exception' }, function(failure)\n"
          "  failure.doc:remove('odd')\n"
          "  return resend()\n"
          "end)\n"
          "rule('detour', { class = 'filter' }, function(failure)\n"
          "  if failure.doc:get('detour') then\n"
          "    failure.doc:set('filter', 'drop')\n"
          "    return resend { index = 'elsewhere' }\n"
          "  end\n"
          "end)\n",
          file);
    fflush(file);
    char *path = mem_printf("/dev/fd/%d", fileno(file));
    struct rules *rules = rules_open(path, err);
    free(path);
    fclose(file);
    return rules;
}

int main(int argc, char **argv)
{
    uint64_t first = 1, count = argc == 2 ? 1 : SEEDS, events = 0, operations = 0;
    struct escrow_err err;
    if (argc > 3 || (argc > 1 && !read_number(argv[1], &first)) ||
        (argc > 2 && !read_number(argv[2], &count))) {
        fprintf(stderr, "usage: sim [SEED | FIRST COUNT]\n");
        return 2;
    }
    log_set_level(argc == 2 ? LOG_LEVEL_INFO : LOG_LEVEL_SILENT);
    struct rules *rules = open_rules(&err);
    if (!rules) {
        fprintf(stderr, "%s\n", err.text);
        return 2;
    }
    for (uint64_t seed = first; seed - first < count; seed++) {
        struct world *world = mem_zalloc(1, sizeof *world);
        world->seed = world->random = seed;
        world->traces = argc == 2;
        world->rules = rules;
        story_tell(world);
        events += (uint64_t)world->event_count;
        operations += world->cluster.operation_count;
        free(world);
    }
    rules_close(&rules);
    printf("%" PRIu64 " seeds kept the promises: %" PRIu64 " records, %" PRIu64 " writes\n", count,
           events, operations);
    return 0;
}
