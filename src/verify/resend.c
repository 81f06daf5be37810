/*
 * Replaying a part of the source. A first reading, from the range's start to the source's end,
 * finds each ID's newest change; a second one sends those.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/err.h"
#include "base/mem.h"
#include "source/reader.h"
#include "verify/bitset.h"
#include "verify/check.h"
#include "verify/meter.h"
#include "verify/sender.h"

struct part {
    int64_t from, to; /* the range */
    int64_t end;      /* of what is read */
    struct bitset chosen;
};

struct resend {
    const struct verify_options *options;
    struct upstream upstream;
    struct part *parts; /* by lane */
    uint32_t part_count;
    struct join *join; /* NULL when every change is sent */
    struct sender sender;
    struct buf key, extra;
    struct ids sent; /* the first `listed`, as text */
    uint64_t listed, nameless;
    bool trimmed; /* retention has removed a part of the range */
    struct escrow_err *err;
};

static bool is_selected(const struct upstream_lane *lane, const struct verify_range *range)
{
    return lane->partition && (!range->topic || strcmp(range->topic, lane->topic) == 0) &&
           (range->partition < 0 || range->partition == lane->partition->partition);
}

static int plan_topic(struct resend *resend, const struct verify_range *range)
{
    struct upstream *upstream = &resend->upstream;
    if (reader_narrow(upstream->reader, range->since_ms, range->until_ms, resend->err) < 0)
        return -1;
    uint32_t selected = 0;
    const struct upstream_lane *last = NULL;
    for (uint32_t i = 0; i < resend->part_count; i++) {
        const struct upstream_lane *lane = &upstream->lanes[i];
        struct part *part = &resend->parts[i];
        *part = (struct part){lane->partition->from, lane->partition->to, lane->high, {0}};
        if (!is_selected(lane, range)) {
            part->to = part->from;
            /* A key may have moved on to this partition, but only a time says where to look. */
            part->end = range->since_ms < 0 ? part->from : part->end;
            continue;
        }
        selected++;
        last = lane;
        resend->trimmed |=
            lane->low > 0 && part->from == lane->low && range->from_offset < lane->low;
        part->from = range->from_offset > part->from ? range->from_offset : part->from;
    }
    if (!last)
        return err_set(resend->err, "the flow reads no such topic or partition");
    if (selected > 1 && range->from_offset > 0)
        return err_set(resend->err,
                       "an offset is one partition's, and the flow reads %u; add "
                       "--partition, and --topic if there are several",
                       selected);
    if (range->from_offset > last->high)
        return err_set(resend->err, "%s ends at offset %" PRId64, last->name, last->high);
    return 0;
}

static int plan(struct resend *resend, const struct verify_range *range)
{
    const struct conf_flow *flow = resend->options->flow;
    if (!flow->kafka && (range->since_ms >= 0 || range->until_ms >= 0 || range->topic ||
                         range->partition >= 0 || (flow->sql && range->from_offset >= 0)))
        return err_set(resend->err, "flow %s does not read Kafka; use --all, --ids or --missing",
                       flow->name);
    if (upstream_refresh(&resend->upstream, resend->err) < 0)
        return -1;
    resend->part_count = flow->file ? 1 : resend->upstream.lane_count;
    resend->parts = mem_zalloc(resend->part_count, sizeof *resend->parts);
    for (uint32_t i = 0; i < resend->part_count; i++)
        resend->parts[i] = (struct part){
            range->from_offset > 0 ? range->from_offset : 0, INT64_MAX, INT64_MAX, {0}};
    return flow->kafka ? plan_topic(resend, range) : 0;
}

static int read_parts(struct resend *resend, const char *label, upstream_visit *visit)
{
    for (uint32_t i = 0; resend->upstream.reader && i < resend->part_count; i++) {
        const struct part *part = &resend->parts[i];
        resend->upstream.lanes[i].known_offset = -1;
        resend->upstream.lanes[i].known_clock = 0;
        upstream_plan(&resend->upstream, i, part->from, resend->join ? part->end : part->to);
    }
    return upstream_read(&resend->upstream, label, visit, resend, resend->err) ? -1 : 0;
}

/*
 * On the left, what can stand alone. On the right, what makes its ID count: a change in the range,
 * or one that cannot stand alone, which is sent after the one that it builds on.
 */
static int gather(void *arg, const struct upstream_change *change)
{
    struct resend *resend = arg;
    const struct mapped *mapped = change->mapped;
    const struct part *part = &resend->parts[change->facts.lane];
    if (!mapped->index.ptr || !mapped->id.ptr || change->facts.offset < part->from)
        return 0;
    resend->key.len = 0;
    pack_str(&resend->key, resend->options->index ? STR_ABSENT : mapped->index);
    buf_add(&resend->key, mapped->id);
    struct facts facts = change->facts;
    facts.offset = (facts.offset - part->from) * 2 + change->which;
    facts.routing = STR_ABSENT;
    struct join_entry entry = {.key = buf_str(&resend->key)};
    facts_pack(&facts, &resend->extra, &entry);
    bool leans = facts.flags & (FACTS_PARTIAL | FACTS_FAILED);
    if (!leans && join_add(resend->join, JOIN_LEFT, &entry, resend->err) < 0)
        return -1;
    entry.extra.len = leans ? entry.extra.len : 0;
    return leans || change->facts.offset < part->to
               ? join_add(resend->join, JOIN_RIGHT, &entry, resend->err)
               : 0;
}

static void choose(struct resend *resend, const struct facts *facts)
{
    bitset_add(&resend->parts[facts->lane].chosen, (uint64_t)facts->offset);
}

static int take_pair(void *arg, const struct join_entry *left, const struct join_entry *right,
                     bool again)
{
    struct resend *resend = arg;
    struct facts whole, leaning;
    facts_unpack(left, &whole);
    facts_unpack(right, &leaning);
    if (left && right && !again)
        choose(resend, &whole);
    if (leaning.flags & FACTS_PLACED && (!left || facts_follow(&leaning, &whole)))
        choose(resend, &leaning);
    return meter_step(resend->err);
}

static int send_change(void *arg, const struct upstream_change *change)
{
    struct resend *resend = arg;
    const struct facts *facts = &change->facts;
    const struct part *part = &resend->parts[facts->lane];
    if (facts->offset < part->from)
        return 0;
    if (!change->mapped->index.ptr || !change->mapped->id.ptr) {
        resend->nameless += facts->offset < part->to;
        return 0;
    }
    if (resend->join &&
        !bitset_has(&part->chosen, (uint64_t)(facts->offset - part->from) * 2 + change->which))
        return 0;
    if (resend->sent.text.len < (size_t)resend->options->memory_bytes / 8) {
        buf_add(&resend->sent.text, STR("missing\t"));
        buf_add_printable(&resend->sent.text, change->mapped->id);
        buf_add_char(&resend->sent.text, '\n');
        resend->listed++;
    }
    return sender_add(&resend->sender,
                      &(struct replay_item){.source = resend->upstream.lanes[facts->lane].name,
                                            .record = *change->record,
                                            .version = facts->clock,
                                            .index = change->mapped->index,
                                            .id = change->mapped->id},
                      resend->err);
}

static int choose_newest(struct resend *resend)
{
    const struct verify_options *options = resend->options;
    if (!conf_flow_keyed(options->flow) || options->flow->sql)
        return 0;
    resend->join = join_new((size_t)options->memory_bytes);
    if (read_parts(resend, "reading the source", gather) < 0)
        return -1;
    meter_phase("choosing", join_count(resend->join, JOIN_RIGHT));
    return join_run(resend->join, &(struct join_visitor){take_pair, facts_replace, resend},
                    resend->err)
               ? -1
               : 0;
}

/*
 * The cluster refuses a change when it has a newer one, and also when somebody has just deleted the
 * document. Repair can tell the two apart.
 */
static int restore_refused(struct resend *resend, struct replay_totals *totals)
{
    struct verify_options options = *resend->options;
    if (!totals->superseded || !conf_flow_keyed(options.flow))
        return 0;
    options.mend = VERIFY_MEND_MISSING;
    options.format = VERIFY_FORMAT_NONE;
    bool all_listed = resend->listed == resend->sender.count;
    struct replay_totals again;
    if ((all_listed && ids_parse(&resend->sent, resend->err) < 0) ||
        verify_some(&options, all_listed ? &resend->sent : NULL, &again, resend->err) < 0)
        return -1;
    uint64_t restored = again.acked < totals->superseded ? again.acked : totals->superseded;
    totals->acked += restored;
    totals->superseded -= restored;
    totals->held += again.held;
    return 0;
}

static void print_totals(const struct resend *resend, const struct replay_totals *totals)
{
    meter_clear();
    if (resend->options->format == VERIFY_FORMAT_JSON) {
        json_t *report = replay_totals_to_json(totals);
        json_object_set_new(report, resend->options->dry_run ? "would_send" : "sent",
                            json_integer((json_int_t)resend->sender.count));
        json_object_set_new(report, "unreadable", json_integer((json_int_t)resend->nameless));
        json_dumpf(report, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(report);
        return;
    }
    struct buf text = {0};
    sender_describe(resend->options, resend->sender.count, totals, &text);
    if (resend->nameless)
        buf_printf(&text, "; passed over %" PRIu64 " records that name no document",
                   resend->nameless);
    puts(buf_text(&text));
    buf_free(&text);
}

int verify_resend(const struct verify_options *options, const struct verify_range *range,
                  struct escrow_err *err)
{
    struct resend resend = {.options = options, .err = err};
    struct replay_totals totals = {0};
    meter_start(options->throttle);
    int result = -1;
    if (upstream_open(&resend.upstream, options->conf, options->flow, err) == 0 &&
        plan(&resend, range) == 0 && choose_newest(&resend) == 0) {
        sender_open(&resend.sender, options, 0);
        result = read_parts(&resend, "sending", send_change);
    }
    result = sender_close(&resend.sender, result, &totals, err);
    join_free(&resend.join);
    if (!result) {
        result = restore_refused(&resend, &totals);
        print_totals(&resend, &totals);
    }
    meter_clear();
    for (uint32_t i = 0; i < resend.part_count; i++)
        bitset_free(&resend.parts[i].chosen);
    free(resend.parts);
    ids_free(&resend.sent);
    upstream_close(&resend.upstream);
    buf_free(&resend.key);
    buf_free(&resend.extra);
    if (!result && resend.trimmed)
        return err_set(err, "retention has removed the start of that range, so only the rest of it "
                            "was replayed");
    return result < 0 ? -1 : totals.held > 0;
}
