#include "base/listener.h"

#include <netdb.h>
#include <unistd.h>

#include "base/err.h"
#include "base/mem.h"

static bool is_port(const char *text)
{
    return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

static struct addrinfo *resolve(const char *option, const char *text, struct escrow_err *err)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || !is_port(colon + 1)) {
        err_format(err, "%s is \"%s\"; give an address and port, such as 127.0.0.1:9201", option,
                   text);
        return NULL;
    }
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    char *host = mem_text((str){text + bracketed, (size_t)(colon - text) - (bracketed ? 2 : 0)});
    struct addrinfo *found = NULL;
    int result =
        getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result)
        err_format(err, "%s: cannot resolve %s: %s", option, host, gai_strerror(result));
    free(host);
    return result ? NULL : found;
}

int listener_check(const char *option, const char *address, struct escrow_err *err)
{
    struct addrinfo *found = resolve(option, address, err);
    if (!found)
        return -1;
    freeaddrinfo(found);
    return 0;
}

int listener_open(const char *option, const char *address, struct buf *bound_out,
                  struct escrow_err *err)
{
    struct addrinfo *found = resolve(option, address, err);
    if (!found)
        return -1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) < 0) {
        err_format(err, "cannot listen on %s: %m; set %s to a free address", address, option);
        if (fd >= 0)
            close(fd);
        fd = -1;
    } else {
        char port[NI_MAXSERV] = "";
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
        buf_printf(bound_out, "%.*s:%s", (int)(strrchr(address, ':') - address), address, port);
    }
    freeaddrinfo(found);
    return fd;
}
