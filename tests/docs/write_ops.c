/* Prints docs/ops.md. */
#include "daemon/backend/hip/family.h"
#include "proto/ir/rules.h"
#include "tests/docs/op_probe.h"
#include "tests/support/daemon.h"

#include <err.h>
#include <stdio.h>

#define MAX_TYPES 32

/* Types are numbered from 1. */
typedef struct findings {
    ck_type end;
    op_verdict ops[IR_KINDS][MAX_TYPES], products[MAX_TYPES][MAX_TYPES];
} findings;

typedef struct cell {
    char text[32];
} cell;

typedef bool likeness(const findings *all, ck_type one, ck_type other);

static cell cell_of(op_verdict found, ck_type type)
{
    cell out = {""};
    if (found.result && (found.on_cpu || found.on_hip))
        snprintf(out.text, sizeof out.text, "%s%s",
                 found.result == type ? "✓" : ck_type_name(found.result),
                 !found.on_hip   ? " (cpu only)"
                 : !found.on_cpu ? " (hip only)"
                                 : "");
    return out;
}

static bool same(cell one, cell other)
{
    return strcmp(one.text, other.text) == 0;
}

static bool alike_in_ops(const findings *all, ck_type one, ck_type other)
{
    for (ir_kind kind = 1; kind < IR_KINDS; kind++)
        if (!same(cell_of(all->ops[kind][one], one), cell_of(all->ops[kind][other], other)))
            return false;
    return true;
}

static bool alike_as_a(const findings *all, ck_type one, ck_type other)
{
    for (ck_type b = 1; b < all->end; b++)
        if (!same(cell_of(all->products[one][b], 0), cell_of(all->products[other][b], 0)))
            return false;
    return true;
}

static bool alike_as_b(const findings *all, ck_type one, ck_type other)
{
    for (ck_type a = 1; a < all->end; a++)
        if (!same(cell_of(all->products[a][one], 0), cell_of(all->products[a][other], 0)))
            return false;
    return true;
}

/* Types that are alike share a row or a column, which the first of them heads. Those that are like
 * type 0, which nothing takes, have none. */
static bool heads(const findings *all, likeness *alike, ck_type type)
{
    for (ck_type earlier = 0; earlier < type; earlier++)
        if (alike(all, earlier, type))
            return false;
    return true;
}

static void print_alike(const findings *all, likeness *alike, ck_type head)
{
    for (ck_type type = head; type < all->end; type++)
        if (alike(all, head, type))
            printf(" %s", ck_type_name(type));
    printf(" |");
}

static void print_heading(const findings *all, likeness *alike, const char *first, const char *last)
{
    int columns = last ? 2 : 1;
    printf("\n| %s |", first);
    for (ck_type type = 1; type < all->end; type++) {
        if (heads(all, alike, type)) {
            print_alike(all, alike, type);
            columns++;
        }
    }
    if (last)
        printf(" %s |", last);
    printf("\n|");
    while (columns--)
        printf("---|");
    printf("\n");
}

static void print_kernels(ir_kind kind, uint64_t kernels)
{
    if (kind == IR_GEMM || kind == IR_EINSUM)
        kernels = UINT64_C(1) << SPEC_PORTABLE;
    else if (!kernels)
        kernels = UINT64_C(1) << SPEC_COPY;
    for (int spec = 0; spec < SPEC_KINDS; spec++) {
        const char *own = spec == SPEC_PORTABLE ? "gemm" : "copy";
        const char *header = family_of(spec) ? family_of(spec)->header : own;
        if (kernels >> spec & 1)
            printf(" [%s](../kernels/ops/%s.h)", header, header);
    }
    printf(" |\n");
}

static void print_ops(const findings *all)
{
    print_heading(all, alike_in_ops, "Op", "General kernels on hip");
    for (ir_kind kind = 1; kind < IR_KINDS; kind++) {
        uint64_t kernels = 0;
        printf("| %s |", ir_rules_of(kind)->name);
        for (ck_type type = 1; type < all->end; type++) {
            kernels |= all->ops[kind][type].kernels;
            if (heads(all, alike_in_ops, type))
                printf(" %s |", cell_of(all->ops[kind][type], type).text);
        }
        print_kernels(kind, kernels);
    }
}

static void print_products(const findings *all)
{
    print_heading(all, alike_as_b, "a \\ b", NULL);
    for (ck_type a = 1; a < all->end; a++) {
        if (!heads(all, alike_as_a, a))
            continue;
        printf("|");
        print_alike(all, alike_as_a, a);
        for (ck_type b = 1; b < all->end; b++)
            if (heads(all, alike_as_b, b))
                printf(" %s |", cell_of(all->products[a][b], 0).text);
        printf("\n");
    }
}

static void find(ck_client *client, findings *all)
{
    for (all->end = 1; ck_type_bits(all->end);)
        all->end++;
    if (all->end > MAX_TYPES)
        errx(1, "raise MAX_TYPES");
    for (ck_type type = 1; type < all->end; type++) {
        for (ir_kind kind = 1; kind < IR_KINDS; kind++)
            all->ops[kind][type] = op_probe(client, kind, type, type);
        for (ck_type b = 1; b < all->end; b++)
            all->products[type][b] = op_probe(client, IR_GEMM, type, b);
    }
    for (ir_kind kind = 1; kind < IR_KINDS; kind++)
        if (!all->ops[kind][CK_F32].result)
            errx(1, "%s refuses f32: is its row in op_probe.c right?", ir_rules_of(kind)->name);
}

static const char introduction[] =
    "<!-- Generated: build/tests/write_ops >docs/ops.md -->\n"
    "# Ops and types\n"
    "\n"
    "Each op is tried in each type: it is run on the cpu backend, and the hip backend is asked for "
    "its\n"
    "kernels. A cell holds for both backends, and so for every GPU, unless it names one.\n"
    "\n"
    "✓ means that the op takes the type, and by default gives it. A type's name is another "
    "default\n"
    "result; for reductions and scans it is that of a sum. An empty cell is refused, as is a\n"
    "type that has no column.\n";

static const char products[] =
    "\n"
    "Operands, attributes and the other results that may be asked for are in [gemm.md](gemm.md),\n"
    "[client.md](client.md#ops) (shapes), [rows.md](rows.md), [convolution.md](convolution.md),\n"
    "[attention.md](attention.md), [primitives.md](primitives.md) and [sorting.md](sorting.md).\n"
    "\n"
    "## Mixed GEMMs\n"
    "\n"
    "The default result for each pair of operands. [targets.md](targets.md) says which "
    "instructions\n"
    "multiply them on each GPU.\n";

int main(void)
{
    static findings all;
    test_daemon daemon;
    if (!test_daemon_start(&daemon, (const char *[]){"--backend", "cpu", NULL}, NULL))
        errx(1, "ckd did not start: %s", test_daemon_log(&daemon));
    ck_connect_options options = ck_connect_defaults();
    options.socket = daemon.socket;
    ck_client *client;
    ck_error err;
    if (ck_connect(&options, &client, &err) != CK_OK)
        errx(1, "%s", err.message);
    find(client, &all);
    ck_disconnect(client);
    test_daemon_cleanup(&daemon);

    fputs(introduction, stdout);
    print_ops(&all);
    fputs(products, stdout);
    print_products(&all);
    return 0;
}
