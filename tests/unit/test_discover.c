/* The allow-list of discovery, which decides who is sent the cluster's credentials. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "elastic/discover.h"

static void a_node_is_reached_only_by_what_the_list_allows(void **state)
{
    (void)state;
    static const struct {
        const char *allowed, *published, *address;
    } cases[] = {
        {"10.2.0.0/16", "10.2.255.7:9200", "10.2.255.7:9200"},
        {"10.2.0.0/16", "10.3.0.1:9200", NULL},
        {"10.2.0.0/15", "10.3.0.1:9200", "10.3.0.1:9200"},
        {"10.2.0.0/16", "other.test/10.2.0.1:9200", "10.2.0.1:9200"},
        {"10.2.0.1", "10.2.0.1:9200", "10.2.0.1:9200"},
        {"10.2.0.1", "10.2.0.10:9200", NULL},
        {"0.0.0.0/0", "192.0.2.1:1", "192.0.2.1:1"},
        {"0.0.0.0/0", "[::1]:9200", NULL},
        {"fd00::/8", "[fd12::1]:9200", "[fd12::1]:9200"},
        {"fd00::/8", "fd12::1:9200", NULL},
        {"[fd00::]/8", "[fe00::1]:9200", NULL},
        {"es1.example.com", "ES1.example.com/192.0.2.1:9200", "ES1.example.com:9200"},
        {"es1.example.com", "xes1.example.com/192.0.2.1:9200", NULL},
        {"es1.example.com", "192.0.2.1:9200", NULL},
        {"*.example.com", "a.b.example.com/[fd00::1]:9200", "a.b.example.com:9200"},
        {"*.example.com", "example.com/192.0.2.1:9200", NULL},
        {"*.example.com", "badexample.com/192.0.2.1:9200", NULL},
        {"*.example.com", "a.example.com.other.test/192.0.2.1:9200", NULL},
        /* Nothing may come along into the URL. */
        {"*.example.com", "other.test#.example.com/192.0.2.1:9200", NULL},
        {"*.example.com", "a.example.com/192.0.2.1:9200@other.test", NULL},
        {"10.0.0.0/8", "10.0.0.1]other.test:9200", NULL},
        {"10.0.0.0/8", "name/10.0.0.1/8:9200", NULL},
        {"10.0.0.0/8", "10.0.0.1:65536", NULL},
        {"10.0.0.0/8", "10.0.0.1:", NULL},
        {"10.0.0.0/8", "10.0.0.1", NULL},
        {"10.0.0.0/8", "", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *entry = (char *)cases[i].allowed;
        struct buf address = {0};
        bool allows =
            discover_allows(&(struct conf_strings){&entry, 1}, cases[i].published, &address);
        if (allows != (cases[i].address != NULL))
            fail_msg("%s is misjudged by %s", cases[i].published, entry);
        assert_string_equal(buf_text(&address), allows ? cases[i].address : "");
        buf_free(&address);
    }
}

static int check(const char *text)
{
    struct escrow_err err;
    char *entry = (char *)text;
    return discover_check_allowed(&(struct conf_strings){&entry, 1}, &err);
}

static void an_entry_that_could_match_nothing_or_anything_is_refused(void **state)
{
    (void)state;
    static const char *const good[] = {"es-1", "*.example.com", "10.0.0.0/8", "::1", "[::1]/128"};
    static const char *const bad[] = {
        "",          "*",           "*.",          "es*.example.com", "es1:9200", "http://es1",
        "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-0", "10.0.0/8",        "::/129",   "[::1"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        if (check(good[i]) < 0)
            fail_msg("refused: %s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (check(bad[i]) == 0)
            fail_msg("taken: %s", bad[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_is_reached_only_by_what_the_list_allows),
        cmocka_unit_test(an_entry_that_could_match_nothing_or_anything_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
