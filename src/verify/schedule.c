#include "verify/schedule.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "verify/check.h"

enum {
    NICENESS = 10,
    WARM_UP_MS = 60000,
    LOOK_MS = 50,
    STOP_MS = 6000,
    LAST_WORDS = 1200,
    EXIT_NOT_STARTED = 127
};

struct schedule {
    struct engine_part part;
    const struct engine *engine;
    struct conf *conf; /* held */
    int64_t *due_ms;   /* by flow */
    const struct conf_flow *running;
    pid_t child;
    int log_fd; /* the child's stderr */
    int64_t started_ms, look_ms;
};

json_t *schedule_last_result(const struct conf *conf, const struct conf_flow *flow)
{
    char *path = mem_printf(CHECK_PATH, conf->ledger.dir, flow->name, "result");
    json_t *result = spool_get_summary(path);
    free(path);
    return result;
}

/* When the flow's last verify ended, or 0. */
static int64_t last_finished_ms(const struct conf *conf, const struct conf_flow *flow)
{
    json_t *result = schedule_last_result(conf, flow);
    const char *text = json_string_value(json_object_get(result, "finished"));
    int64_t time_ms = 0;
    if (text)
        clock_parse(str_of(text), &time_ms);
    json_decref(result);
    return time_ms;
}

/* The daemon has threads, so only system calls may come between fork and exec. */
static void become_verify(char **argv, int log_fd, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 && dup2(null_fd, STDOUT_FILENO) >= 0 &&
        dup2(log_fd, STDERR_FILENO) >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 &&
        getppid() == parent && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
        setpriority(PRIO_PROCESS, 0, NICENESS);
        closefrom(STDERR_FILENO + 1);
        execv("/proc/self/exe", argv);
    }
    _exit(EXIT_NOT_STARTED);
}

static void start(struct schedule *schedule, const struct conf_flow *flow)
{
    const struct conf_verify *verify = flow->verify;
    char throttle[40], memory[40];
    snprintf(throttle, sizeof throttle, "--throttle=%" PRId64, verify->throttle);
    snprintf(memory, sizeof memory, "--memory=%" PRId64, verify->memory_bytes);
    const char *argv[16] = {"escrow", "verify", "-c", schedule->conf->path, throttle, memory};
    size_t count = 6;
    if (verify->against || reread_repeats(flow)) {
        argv[count++] = "--against";
        argv[count++] = verify->against ? verify->against : check_source_name(flow);
    }
    if (verify->content)
        argv[count++] = "--content";
    if (verify->incremental)
        argv[count++] = "--incremental";
    if (verify->repair)
        argv[count++] = "--repair";
    argv[count++] = "--";
    argv[count] = flow->name;
    pid_t parent = getpid();
    schedule->started_ms = clock_wall_ms();
    schedule->log_fd = memfd_create("verify", MFD_CLOEXEC);
    schedule->child = schedule->log_fd < 0 ? -1 : fork();
    if (schedule->child == 0)
        become_verify((char **)argv, schedule->log_fd, parent);
    if (schedule->child > 0) {
        schedule->running = flow;
        return;
    }
    log_error("flow %s: cannot start its verify: %m", flow->name);
    if (schedule->log_fd >= 0)
        close(schedule->log_fd);
}

/* A child that died or was refused left no result, and the one before must not stand for it. */
static void keep_failure(const struct schedule *schedule, int status)
{
    char words[LAST_WORDS + 1] = "";
    off_t end = lseek(schedule->log_fd, 0, SEEK_END);
    ssize_t len =
        pread(schedule->log_fd, words, LAST_WORDS, end > LAST_WORDS ? end - LAST_WORDS : 0);
    if (len > 0 && words[len - 1] == '\n')
        words[len - 1] = '\0';
    const char *line = strrchr(words, '\n') ? strrchr(words, '\n') + 1 : words;
    const char *why = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                      : *line             ? line
                                          : "it did not start";
    struct buf time = {0};
    clock_format(&time, clock_wall_ms());
    json_t *result = json_pack("{ssssssso}", "state", "failed", "finished", buf_text(&time),
                               "summary", "failed", "error", failure_json_text(str_of(why)));
    char *path = check_path(schedule->conf, schedule->running, "result");
    struct escrow_err err;
    if (path && spool_put_summary(path, result, &err) < 0)
        log_warn("%s", err.text);
    free(path);
    json_decref(result);
    buf_free(&time);
}

static void finish(struct schedule *schedule, int status, int64_t now_ms)
{
    const struct conf_flow *flow = schedule->running;
    if (last_finished_ms(schedule->conf, flow) < schedule->started_ms)
        keep_failure(schedule, status);
    json_t *result = schedule_last_result(schedule->conf, flow);
    const char *summary = json_string_value(json_object_get(result, "summary"));
    const char *error = json_string_value(json_object_get(result, "error"));
    log_line(status ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, NULL, "flow %s: verify: %s%s%s", flow->name,
             summary ? summary : "its result could not be kept", error ? "; " : "",
             error ? error : "");
    json_decref(result);
    close(schedule->log_fd);
    schedule->due_ms[flow - schedule->conf->flows] = now_ms + flow->verify->every_ms;
    schedule->running = NULL;
}

static void plan(struct schedule *schedule, int64_t now_ms)
{
    conf_free(&schedule->conf);
    const struct conf *conf = schedule->conf = conf_hold(engine_conf(schedule->engine));
    schedule->due_ms = mem_resize(schedule->due_ms, conf->flow_count + 1, sizeof *schedule->due_ms);
    schedule->due_ms[0] = CLOCK_NEVER;
    for (size_t i = 0; i < conf->flow_count; i++) {
        const struct conf_verify *verify = conf->flows[i].verify;
        /* Restarts must neither put a verify off for ever nor start one before the flow runs. */
        schedule->due_ms[i] =
            !verify ? CLOCK_NEVER
                    : max_i64(min_i64(last_finished_ms(conf, &conf->flows[i]), now_ms) +
                                  verify->every_ms,
                              now_ms + min_i64(verify->every_ms, WARM_UP_MS));
    }
}

static int64_t step(struct engine_part *part, int64_t now_ms)
{
    struct schedule *schedule = (struct schedule *)part;
    int status = 0;
    if (schedule->running && now_ms >= schedule->look_ms) {
        schedule->look_ms = now_ms + LOOK_MS;
        if (waitpid(schedule->child, &status, WNOHANG) != 0)
            finish(schedule, status, now_ms);
    }
    if (!schedule->running && schedule->conf != engine_conf(schedule->engine))
        plan(schedule, now_ms);
    size_t next = 0;
    for (size_t i = 1; i < schedule->conf->flow_count; i++)
        next = schedule->due_ms[i] < schedule->due_ms[next] ? i : next;
    if (!schedule->running && schedule->due_ms[next] <= now_ms) {
        schedule->due_ms[next] = now_ms + schedule->conf->flows[next].verify->every_ms;
        start(schedule, &schedule->conf->flows[next]);
    }
    return CLOCK_NEVER;
}

static void stop(struct engine_part *part)
{
    struct schedule *schedule = (struct schedule *)part;
    if (schedule->running) {
        /* It needs a moment to free its scroll contexts. */
        kill(schedule->child, SIGTERM);
        int64_t until_ms = clock_now_ms() + STOP_MS;
        while (waitpid(schedule->child, NULL, WNOHANG) == 0) {
            if (clock_now_ms() > until_ms)
                kill(schedule->child, SIGKILL);
            poll(NULL, 0, 10);
        }
        close(schedule->log_fd);
    }
    conf_free(&schedule->conf);
    free(schedule->due_ms);
    free(schedule);
}

void schedule_attach(struct engine *engine)
{
    struct schedule *schedule = mem_zalloc(1, sizeof *schedule);
    *schedule =
        (struct schedule){.part = {.fd = -1, .step = step, .close = stop}, .engine = engine};
    engine_attach(engine, &schedule->part);
}
