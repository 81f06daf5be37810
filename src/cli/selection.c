#include "cli/selection.h"

#include "base/err.h"
#include "base/mem.h"
#include "cli/print.h"
#include "daemon/control.h"
#include "outcome/held.h"
#include "outcome/scope.h"
#include "proxy/exchange.h"

/* The first three are the parts of a cause. */
enum {
    CLASS,
    TYPE,
    FIELD,
    FLOW,
    INDEX,
    ID,
    NUMBER,
    SELECTOR_COUNT
};

static const char *const selector_names[] = {"class", "type", "field", "flow",
                                             "index", "id",   "number"};

static bool matches(struct ledger *ledger, const struct ledger_held *held,
                    const str wanted[SELECTOR_COUNT], int64_t number)
{
    if ((number >= 0 && held->number != (uint64_t)number) ||
        (wanted[ID].ptr && !hash_equal(held->key, ledger_key(held->index, wanted[ID]))))
        return false;
    str parts[ID];
    held_cause_parts(ledger_name_text(ledger, held->cause), parts);
    parts[FLOW] = ledger_name_text(ledger, held->flow);
    parts[INDEX] = ledger_name_text(ledger, held->index);
    if (wanted[INDEX].ptr && !str_equal(wanted[INDEX], parts[INDEX]))
        parts[INDEX] = scope_index(ledger, parts[FLOW].ptr, held->index);
    for (int i = 0; i < ID; i++)
        if (wanted[i].ptr && !str_equal(wanted[i], parts[i]))
            return false;
    return true;
}

static int check_class(const char *class, struct escrow_err *err)
{
    const char *names[FAILURE_CLASS_COUNT];
    if (!class || failure_class_named(class) >= 0)
        return 0;
    for (int i = 0; i < FAILURE_CLASS_COUNT; i++)
        names[i] = failure_class_name((enum failure_class)i);
    return err_set(err, "there is no class \"%s\"; did you mean \"%s\"?", class,
                   conf_nearest(class, names, COUNT_OF(names)));
}

static int select_held(struct selection *selection, const str wanted[SELECTOR_COUNT],
                       int64_t number, struct escrow_err *err)
{
    const struct conf *conf = selection->conf;
    for (int i = 0; i < SELECTOR_COUNT; i++)
        selection->narrowed |= wanted[i].ptr != NULL;
    struct ledger *ledger = selection->ledger = control_snapshot(conf, err);
    if (!ledger ||
        (wanted[FLOW].ptr && !ledger_name_find(ledger, wanted[FLOW]) &&
         !str_is(wanted[FLOW], PROXY_FLOW) && !conf_flow_named(conf, wanted[FLOW].ptr, err)))
        return -1;
    size_t cap = 0;
    for (struct ledger_held *held = NULL; (held = ledger_held_next(ledger, held));) {
        if (held->flags & HELD_REDELETE ||
            (selection->narrowed && !matches(ledger, held, wanted, number)))
            continue;
        if (selection->count == cap)
            selection->held =
                mem_resize(selection->held, cap = cap * 2 + 64, sizeof(struct ledger_held *));
        selection->held[selection->count++] = held;
    }
    return 0;
}

int selection_open(struct selection *selection, const struct conf *conf,
                   const struct cli_args *args, struct escrow_err *err)
{
    str wanted[SELECTOR_COUNT];
    int64_t number = -1;
    *selection = (struct selection){.conf = conf, .args = args};
    for (int i = 0; i < SELECTOR_COUNT; i++)
        wanted[i] = str_of(cli_flag(args, selector_names[i]));
    if (check_class(wanted[CLASS].ptr, err) < 0 || cli_flag_count(args, "number", &number, err) < 0)
        return -1;
    return select_held(selection, wanted, number, err);
}

int selection_open_id(struct selection *selection, const struct conf *conf,
                      const struct cli_args *args, str index, str id, struct escrow_err *err)
{
    *selection = (struct selection){.conf = conf, .args = args};
    return select_held(selection, (str[SELECTOR_COUNT]){[INDEX] = index, [ID] = id}, -1, err);
}

void selection_close(struct selection *selection)
{
    ledger_close(&selection->ledger);
    free(selection->held);
    selection->held = NULL;
}

void selection_print_command(const struct selection *selection, const char *command)
{
    print_command(selection->args, command, selector_names, SELECTOR_COUNT);
}
