/* The input is read as a held change, as a lane's progress, and as the steps of a replay. */
#include <assert.h>

#include "../support/fake_disk.h"
#include "base/log.h"
#include "flow/flow.h"
#include "flow/job.h"
#include "outcome/held.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_stored(struct ledger *ledger, str input)
{
    struct escrow_err err;
    struct held_payload payload;
    struct progress progress;
    struct buf bytes = {0}, again = {0};
    struct ledger_held *held = ledger_hold(ledger, &(struct ledger_held){0}, input);
    if (held_load(ledger, held, &bytes, &payload, &err) == 0)
        held_pack(&again, &payload);
    ledger_release(ledger, held);
    ledger_state_put(ledger, STR("lane/flow/lane"), input);
    progress_load(ledger, "flow", "lane", &progress);
    assert(progress.gap_count <= PROGRESS_MAX_GAPS);
    progress_store(ledger, "flow", "copy", &progress);
    buf_free(&bytes);
    buf_free(&again);
}

static void replay(const struct flow_options *options, str input)
{
    struct escrow_err err;
    struct buf steps = {0};
    struct flow *flow = flow_open(options, 1, &err);
    assert(flow);
    buf_add(&steps, input);
    struct job *job = job_start(flow, &steps, &(struct job_options){0});
    flow_step(flow, 2);
    job_release(&job);
    flow_close(&flow);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct flow_options options;
    struct escrow_err err;
    if (!options.conf) {
        log_set_level(LOG_LEVEL_SILENT);
        options.conf = conf_from_text("escrow.lua",
                                      STR("return { elastic = { urls = 'http://127.0.0.1:1' }, "
                                          "flows = {{ name = 'flow', file = '-', index = 'i', "
                                          "id = { field = 'id' } }} }"),
                                      &err);
        options.rules = rules_open(NULL, &err);
        assert(options.conf && options.rules);
        options.flow = options.conf->flows;
    }
    struct fake_disk *disk = fake_disk_new(1);
    options.ledger =
        ledger_open(&options.conf->ledger,
                    &(struct ledger_options){
                        .mode = LEDGER_WRITE, .fs = fake_disk_fs(disk), .no_threads = true},
                    &err);
    assert(options.ledger);
    read_stored(options.ledger, (str){(const char *)data, size});
    replay(&options, (str){(const char *)data, size});
    ledger_close(&options.ledger);
    fake_disk_free(&disk);
    return 0;
}
