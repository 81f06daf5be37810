#include "flow/control.h"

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

static int exchange(int fd, struct buf *bytes, struct escrow_err *err)
{
    for (size_t sent = 0; sent < bytes->len;) {
        ssize_t count = send(fd, bytes->ptr + sent, bytes->len - sent, MSG_NOSIGNAL);
        if (count < 0)
            return err_set(err, "cannot write to the daemon: %m");
        sent += (size_t)count;
    }
    bytes->len = 0;
    for (ssize_t count; (count = read(fd, buf_reserve(bytes, CHUNK_BYTES), CHUNK_BYTES));
         bytes->len += (size_t)count)
        if (count < 0)
            return err_set(err, "cannot read from the daemon: %m");
    return 0;
}

int control_call(const struct conf *conf, json_t *request, str payload, json_t **answer_out,
                 struct escrow_err *err)
{
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    struct buf bytes = {0};
    pack_str(&bytes, str_of(text));
    free(text);
    *answer_out = NULL;

    int result = -1;
    int fd = at_socket(conf, 0, do_connect);
    if (fd < 0) {
        result = errno == ENOENT || errno == ECONNREFUSED
                     ? 0
                     : err_set(err, "cannot reach the daemon in %s: %m", conf->ledger.dir);
        goto done;
    }
    pack_str(&bytes, payload);
    if (exchange(fd, &bytes, err) < 0)
        goto done;
    json_t *answer = json_loadb(bytes.ptr, bytes.len, JSON_ALLOW_NUL, NULL);
    const char *error = answer ? json_string_value(json_object_get(answer, "error"))
                               : "the daemon stopped before it answered";
    result = error ? err_set(err, "%s", error) : 1;
    if (error)
        json_decref(answer);
    else
        *answer_out = answer;
done:
    if (fd >= 0)
        close(fd);
    buf_free(&bytes);
    return result;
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
