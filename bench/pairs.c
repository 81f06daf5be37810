/*
 * pairs write COUNT left|right   prints that side's "ID<TAB>version" lines, in an order of its own
 * pairs join LEFT RIGHT MIB      joins two such files as verify does, and prints what it found
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/err.h"
#include "verify/scan/join.h"

enum {
    BLOCK = 1 << 18,
    RARE = 100000 /* of so many pairs, one is missing, one extra and one differs */
};

struct input {
    struct join *join;
    enum join_side side;
    const char *path;
    struct escrow_err err;
};

/* A permutation of the numbers below 2^bits. */
static uint64_t shuffle(uint64_t number, unsigned bits, uint64_t salt)
{
    for (int round = 0; round < 3; round++) {
        number = (number * UINT64_C(0x9e3779b97f4a7c15) + salt) & ((UINT64_C(1) << bits) - 1);
        number ^= number >> (bits / 2 + 1);
    }
    return number;
}

static int write_side(uint64_t count, bool right)
{
    unsigned bits = 1;
    while (UINT64_C(1) << bits < count)
        bits++;
    struct buf out = {0};
    for (uint64_t i = 0; i < UINT64_C(1) << bits; i++) {
        uint64_t id = shuffle(i, bits, right + 1);
        if (id >= count || id % RARE == right)
            continue;
        buf_add_int(&out, (int64_t)id);
        buf_add_char(&out, '\t');
        buf_add_int(&out, (int64_t)(1700000000000 + id * 7919 + (right && id % RARE == 2)));
        buf_add_char(&out, '\n');
        if (out.len > BLOCK) {
            fwrite(out.ptr, 1, out.len, stdout);
            out.len = 0;
        }
    }
    fputs(buf_text(&out), stdout);
    buf_free(&out);
    return fclose(stdout) != 0;
}

/* Gives the start of the line that is not whole yet, or NULL on failure. */
static const char *add_lines(struct input *input, const char *at, const char *end)
{
    for (const char *stop; (stop = memchr(at, '\n', (size_t)(end - at))); at = stop + 1) {
        struct join_entry entry = {.key = {at, 0}};
        while (at < stop && *at++ != '\t')
            entry.key.len++;
        while (at < stop)
            entry.version = entry.version * 10 + (*at++ - '0');
        if (join_add(input->join, input->side, &entry, &input->err) < 0)
            return NULL;
    }
    return at;
}

static void *read_side(void *arg)
{
    struct input *input = arg;
    struct buf text = {0};
    int fd = open(input->path, O_RDONLY);
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, buf_reserve(&text, BLOCK), BLOCK)) > 0) {
        const char *end = text.ptr + text.len + got, *rest = add_lines(input, text.ptr, end);
        if (!rest)
            break;
        text.len = (size_t)(end - rest);
        memmove(text.ptr, rest, text.len);
    }
    if (got < 0)
        err_format(&input->err, "%s: %m", input->path);
    if (fd >= 0)
        close(fd);
    buf_free(&text);
    return NULL;
}

static int count_pair(void *arg, const struct join_entry *left, const struct join_entry *right,
                      bool again)
{
    uint64_t *counts = arg;
    counts[!right           ? 0
           : !left || again ? 1
                            : 2] += !left || !right || left->version != right->version;
    return 0;
}

static int join_files(const char *left_path, const char *right_path, size_t memory)
{
    struct join *join = join_new(memory);
    struct input left = {join, JOIN_LEFT, left_path, {""}},
                 right = {join, JOIN_RIGHT, right_path, {""}};
    pthread_t thread;
    if (pthread_create(&thread, NULL, read_side, &left))
        abort();
    read_side(&right);
    pthread_join(thread, NULL);
    uint64_t counts[3] = {0};
    bool failed = *left.err.text || *right.err.text ||
                  join_run(join, &(struct join_visitor){count_pair, NULL, counts}, &left.err);
    if (failed)
        fprintf(stderr, "pairs: %s%s\n", left.err.text, right.err.text);
    else
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", counts[0], counts[1], counts[2]);
    join_free(&join);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "write") == 0)
        return write_side(strtoull(argv[2], NULL, 10), strcmp(argv[3], "right") == 0);
    if (argc == 5 && strcmp(argv[1], "join") == 0)
        return join_files(argv[2], argv[3], strtoull(argv[4], NULL, 10) << 20);
    fputs("usage: pairs write COUNT left|right, or pairs join LEFT RIGHT MIB\n", stderr);
    return 2;
}
