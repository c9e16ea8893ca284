#include "tests/bench/report.h"

#include <err.h>
#include <stdarg.h>

static json_t *facts;

static json_t *section(const char *name)
{
    static json_t *report;
    if (!report)
        report = json_pack("{s:s, s:{}, s:[], s:{}, s:{}}", "version", CKD_VERSION, "machine",
                           "figures", "failures", "benchmarks");
    return name ? json_object_get(report, name) : report;
}

void report_figure(figure measured, const char *name_format, ...)
{
    va_list args;
    va_start(args, name_format);
    json_t *name = json_vsprintf(name_format, args);
    va_end(args);
    json_t *entry =
        json_pack("{s:o, s:s, s:f, s:s*, s:o*}", "name", name, "unit", measured.unit, "ckd",
                  measured.ckd, "kernel", measured.kernel, "details", measured.details);
    if (!entry) {
        report_failure(name_format, "the figure is not a number");
        return;
    }
    if (measured.peer_name) {
        const double ratio = measured.ckd / measured.peer;
        json_object_set_new(entry, "peer_name", json_string(measured.peer_name));
        json_object_set_new(entry, "peer", json_real(measured.peer));
        json_object_set_new(entry, "speedup",
                            json_real(measured.more_is_better ? ratio : 1 / ratio));
    }
    json_array_append_new(section("figures"), entry);
}

void report_failure(const char *benchmark, const char *message)
{
    json_t *text = json_string(message); /* fails on a message cut inside a character */
    json_object_set_new(section("failures"), benchmark, text ? text : json_string("failed"));
}

void report_benchmark(const char *name)
{
    facts = json_object();
    json_object_set_new(section("benchmarks"), name, facts);
}

void report_fact(const char *key, json_t *value)
{
    json_object_set_new(facts, key, value);
}

void report_machine(json_t *machine)
{
    json_object_set_new(section(NULL), "machine", machine);
}

static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_table(void)
{
    const json_t *machine = section("machine");
    printf("\n%s; %s backend; %s\n", text(machine, "device"), text(machine, "backend"),
           text(machine, "driver"));
    printf("%-38s %-8s %10s %10s %8s  %-16s %s\n", "", "unit", "ckd", "peer", "speed-up", "peer",
           "ckd's kernel");
    for (size_t i = 0; i < json_array_size(section("figures")); i++) {
        const json_t *entry = json_array_get(section("figures"), i);
        printf("%-38s %-8s %10.2f ", text(entry, "name"), text(entry, "unit"),
               number(entry, "ckd"));
        if (json_object_get(entry, "peer"))
            printf("%10.2f %7.3fx", number(entry, "peer"), number(entry, "speedup"));
        else
            printf("%10s %8s", "-", "-");
        printf("  %-16s %s\n", text(entry, "peer_name"), text(entry, "kernel"));
    }
    json_t *failures = section("failures");
    for (void *at = json_object_iter(failures); at; at = json_object_iter_next(failures, at))
        printf("FAILED %s: %s\n", json_object_iter_key(at),
               json_string_value(json_object_iter_value(at)));
}

bool report_save(const char *path)
{
    const bool saved =
        !path || json_dump_file(section(NULL), path, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) == 0;
    if (!saved)
        warn("cannot write %s", path);
    return saved;
}

bool report_finish(const char *path)
{
    const bool saved = report_save(path);
    print_table();
    return saved && json_object_size(section("failures")) == 0;
}
