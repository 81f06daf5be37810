#include "monitor/token.h"

#include <ctype.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/err.h"
#include "base/log.h"
#include "base/mem.h"

enum {
    LEAST_BYTES = 16,
    MOST_BYTES = 1024,
    RANDOM_BYTES = 24
};

/* Without what an editor or `echo` leaves around it. */
static bool is_usable(str token)
{
    for (size_t i = 0; i < token.len; i++)
        if (!isgraph((unsigned char)token.ptr[i]))
            return false;
    return token.len >= LEAST_BYTES && token.len <= MOST_BYTES;
}

int token_check(const struct conf *conf, struct escrow_err *err)
{
    if (!conf->monitor->token || is_usable(str_trim(str_without_bom(str_of(conf->monitor->token)))))
        return 0;
    return err_set(err,
                   "monitor.token must be %d to %d ASCII characters, without spaces; leave it out "
                   "to get a random one",
                   LEAST_BYTES, MOST_BYTES);
}

/* A token that others could have read or planted is not kept. */
static char *read_saved(const char *path)
{
    struct stat facts;
    struct buf text = {0};
    struct escrow_err ignored;
    bool usable = lstat(path, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid() &&
                  !(facts.st_mode & (S_IRWXG | S_IRWXO)) &&
                  buf_add_file(&text, path, (size_t)MOST_BYTES * 2, &ignored) == 0 &&
                  is_usable(str_trim(str_without_bom(buf_str(&text))));
    char *token = usable ? mem_text(str_trim(str_without_bom(buf_str(&text)))) : NULL;
    buf_free(&text);
    return token;
}

/* A full disk locks the page, and does not stop the daemon. */
static char *make_and_save(const char *path, struct escrow_err *err)
{
    unsigned char random[RANDOM_BYTES];
    if (getrandom(random, sizeof random, 0) != sizeof random) {
        err_format(err, "cannot get a random token: %m");
        return NULL;
    }
    struct buf line = {0};
    for (size_t i = 0; i < sizeof random; i++)
        buf_printf(&line, "%02x", random[i]);
    char *token = mem_text(buf_str(&line));
    buf_add_char(&line, '\n');
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || write(fd, line.ptr, line.len) != (ssize_t)line.len)
        log_warn("cannot write %s: %m; the status page stays locked until the next start", path);
    if (fd >= 0)
        close(fd);
    buf_free(&line);
    return token;
}

char *token_obtain(const struct conf *conf, struct escrow_err *err)
{
    if (conf->monitor->token)
        return token_check(conf, err) < 0
                   ? NULL
                   : mem_text(str_trim(str_without_bom(str_of(conf->monitor->token))));
    char *path = mem_printf("%s/" TOKEN_FILE, conf->ledger.dir);
    log_info("the status page's token is in %s", path);
    char *token = read_saved(path);
    if (!token)
        token = make_and_save(path, err);
    free(path);
    return token;
}

bool token_is_borne(const char *token, const char *authorization)
{
    const str scheme = STR("Bearer ");
    if (!authorization || strncasecmp(authorization, scheme.ptr, scheme.len) != 0)
        return false;
    str given = str_trim(str_without_bom(str_of(authorization + scheme.len))),
        wanted = str_of(token);
    volatile size_t difference = given.len ^ wanted.len;
    for (size_t i = 0; wanted.len && i < given.len; i++)
        difference |= (unsigned char)(given.ptr[i] ^ wanted.ptr[i % wanted.len]);
    return wanted.len && difference == 0;
}
