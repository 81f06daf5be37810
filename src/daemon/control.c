#include "daemon/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"
#include "base/pack.h"

#define SOCKET_NAME "control.sock"

enum {
    CHUNK_BYTES = 65536,
    BACKLOG = 64,
    SNAPSHOT_WAIT_MS = 2000
};

/* A socket's path has room for 107 bytes, so the folder is named by its descriptor. */
static int at_socket(const struct conf *conf, int flags,
                     int (*act)(int, const struct sockaddr *, socklen_t))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int folder = open(conf->ledger.dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    int result = fd < 0 ? -1 : act(fd, (struct sockaddr *)&address, sizeof address);
    int cause = errno;
    close(folder);
    if (result < 0 && fd >= 0)
        close(fd);
    errno = cause;
    return result < 0 ? -1 : fd;
}

static int do_bind(int fd, const struct sockaddr *address, socklen_t size)
{
    return bind(fd, address, size) < 0 ? -1 : listen(fd, BACKLOG);
}

static int do_connect(int fd, const struct sockaddr *address, socklen_t size)
{
    return connect(fd, address, size);
}

bool control_is_served(const struct conf *conf)
{
    int fd = at_socket(conf, 0, do_connect);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

void control_unlink(const struct conf *conf)
{
    char *path = mem_printf("%s/" SOCKET_NAME, conf->ledger.dir);
    unlink(path);
    free(path);
}

int control_listen(const struct conf *conf, struct escrow_err *err)
{
    control_unlink(conf);
    int fd = at_socket(conf, SOCK_NONBLOCK, do_bind);
    return fd >= 0 ? fd : err_set(err, "cannot listen on %s/" SOCKET_NAME ": %m", conf->ledger.dir);
}

static int send_all(int fd, str bytes, struct escrow_err *err)
{
    while (bytes.len) {
        ssize_t count = send(fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
        if (count < 0)
            return err_set(err, "cannot write to the daemon: %m");
        bytes = str_after(bytes, (size_t)count);
    }
    return 0;
}

static int send_request(int fd, const json_t *request, str payload, struct escrow_err *err)
{
    char *text = json_dumps(request, JSON_COMPACT);
    struct buf bytes = {0};
    pack_str(&bytes, str_of(text));
    pack_str(&bytes, payload);
    int result = send_all(fd, buf_str(&bytes), err);
    free(text);
    buf_free(&bytes);
    return result;
}

/* Passes on the whole lines of `bytes`, and takes them off. */
static int hear_lines(struct buf *bytes, control_hear *hear, void *arg, struct escrow_err *err)
{
    int result = 0;
    for (const char *end; result == 0 && (end = memchr(bytes->ptr, '\n', bytes->len));) {
        size_t len = (size_t)(end + 1 - bytes->ptr);
        json_t *progress = json_loadb(bytes->ptr, len, 0, NULL);
        result = hear(arg, progress, err);
        json_decref(progress);
        bytes->len -= len;
        memmove(bytes->ptr, end + 1, bytes->len);
    }
    return result;
}

static json_t *read_answer(int fd, control_hear *hear, void *arg, struct escrow_err *err)
{
    struct buf bytes = {0};
    int result = 0;
    for (ssize_t count;
         result == 0 && (count = read(fd, buf_reserve(&bytes, CHUNK_BYTES), CHUNK_BYTES));) {
        bytes.len += count > 0 ? (size_t)count : 0;
        result = count < 0 ? err_set(err, "cannot read from the daemon: %m")
                 : hear    ? hear_lines(&bytes, hear, arg, err)
                           : 0;
    }
    json_t *answer = result == 0 ? json_loadb(bytes.ptr, bytes.len, JSON_ALLOW_NUL, NULL) : NULL;
    buf_free(&bytes);
    const char *error = answer ? json_string_value(json_object_get(answer, "error"))
                               : "the daemon stopped before it answered";
    if (!error)
        return answer;
    if (result == 0)
        err_format(err, "%s", error);
    json_decref(answer);
    return NULL;
}

int control_follow(const struct conf *conf, json_t *request, str payload, control_hear *hear,
                   void *arg, json_t **answer_out, struct escrow_err *err)
{
    int result = -1, fd = at_socket(conf, 0, do_connect);
    *answer_out = NULL;
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        result = 0;
    else if (fd < 0)
        err_format(err, "cannot reach the daemon in %s: %m", conf->ledger.dir);
    else if (send_request(fd, request, payload, err) == 0 &&
             (*answer_out = read_answer(fd, hear, arg, err)))
        result = 1;
    if (fd >= 0)
        close(fd);
    json_decref(request);
    return result;
}

int control_call(const struct conf *conf, json_t *request, str payload, json_t **answer_out,
                 struct escrow_err *err)
{
    return control_follow(conf, request, payload, NULL, NULL, answer_out, err);
}

struct ledger *control_snapshot(const struct conf *conf, struct escrow_err *err)
{
    json_t *answer;
    json_t *request = json_pack("{s:s, s:i}", "op", "barrier", "timeout_ms", SNAPSHOT_WAIT_MS);
    if (control_call(conf, request, STR_ABSENT, &answer, err) < 0)
        return NULL;
    json_decref(answer);
    return ledger_open(&conf->ledger, &(struct ledger_options){.mode = LEDGER_READ}, err);
}
