/* What ck_source_get() says is enough to compile and launch a GEMM without the daemon. */
#include "client/check/check.h"
#include "daemon/backend/hip/platform.h"
#include "tests/tuner/require.h"

#include <stdlib.h>
#include <sys/param.h>

enum { A, B, D, SCRATCH, COUNTERS, MEMORIES };

static platform simt;
static driver_stream *stream;
static uint64_t addresses[MEMORIES];

static uint64_t address_of(const ck_pointer *pointer)
{
    static const char *const names[MEMORIES] = {"a", "b", "d", "scratch", "counters"};
    for (size_t i = 0; i < MEMORIES; i++)
        if (strcmp(pointer->memory, names[i]) == 0)
            return addresses[i] + pointer->offset;
    fail_msg("there is no memory \"%s\"", pointer->memory);
    return 0;
}

static void launch_by_hand(const ck_launch *launch)
{
    _Alignas(64) uint8_t argument[4096];
    assert_in_range(launch->argument_bytes, 1, sizeof argument);
    memcpy(argument, launch->argument, launch->argument_bytes);
    for (uint32_t i = 0; i < launch->pointer_count; i++) {
        const ck_pointer *each = launch->pointers[i];
        const driver_tensor_map map = {address_of(each),
                                       each->element_bytes,
                                       {each->shape[0], each->shape[1], each->shape[2]},
                                       {each->stride_bytes[0], each->stride_bytes[1]},
                                       {each->box[0], each->box[1], each->box[2]}};
        if (each->element_bytes)
            REQUIRE(simt.driver->encode_tensor_map(&map, argument + each->position, &err));
        else
            memcpy(argument + each->position, &map.address, sizeof map.address);
    }

    void *code;
    size_t bytes;
    driver_module *module;
    driver_launch call = {
        NULL,  launch->blocks, launch->threads,       launch->lds_bytes, launch->cluster,
        false, argument,       launch->argument_bytes};
    REQUIRE(platform_compile(&simt, "sm_90a", launch->source, NULL, &code, &bytes, &err));
    REQUIRE(simt.driver->load(code, bytes, launch->name, launch->lds_bytes, &module, &call.function,
                              &err));
    REQUIRE(simt.driver->launch(stream, &call, &err));
    REQUIRE(simt.driver->stream_wait(stream, &err));
    simt.driver->unload(module);
    free(code);
}

static void compute_by_hand(const ck_source *source, const ck_tensor tensors[3], void *data[3])
{
    uint64_t bytes[MEMORIES] = {[SCRATCH] = source->scratch_bytes + 1, source->counter_bytes};
    for (size_t i = 0; i < MEMORIES; i++) {
        if (i <= D)
            bytes[i] = (uint64_t)(tensors[i].shape[0] * tensors[i].shape[1]) *
                       ck_type_size(tensors[i].type);
        REQUIRE(simt.driver->allocate(roundup(bytes[i], 16), &addresses[i], &err));
        if (i > D) {
            REQUIRE(simt.driver->zero(stream, addresses[i], bytes[i], &err));
            continue;
        }
        data[i] = malloc(bytes[i]);
        check_fill(data[i], tensors[i].type, bytes[i] / ck_type_size(tensors[i].type), i);
        REQUIRE(simt.driver->upload(stream, addresses[i], data[i], bytes[i], &err));
    }
    for (uint32_t i = 0; i < source->launch_count; i++)
        launch_by_hand(source->launches[i]);
    REQUIRE(simt.driver->download(stream, data[D], addresses[D], bytes[D], &err));
    REQUIRE(simt.driver->stream_wait(stream, &err));
    for (size_t i = 0; i < MEMORIES; i++)
        simt.driver->release(addresses[i]);
}

static void the_launches_compute_the_product(void **state)
{
    static const struct {
        int64_t m, n, k;
        ck_type b_type;
        ck_schedule schedule;
        ck_reduction reduction;
        uint32_t launches;
        const char *kernel;
    } cases[] = {
        {200, 136, 128, CK_F16, CK_SCHEDULE_AUTO, CK_REDUCTION_ORDERED, 1, "hopper"},
        {163, 165, 267, CK_F16, CK_SCHEDULE_AUTO, CK_REDUCTION_ORDERED, 2, "hopper"},
        {16, 64, 1024, CK_F16, CK_SCHEDULE_SPLIT_K, CK_REDUCTION_ATOMIC, 2, "atomic"},
        {64, 64, 64, CK_I8, CK_SCHEDULE_AUTO, CK_REDUCTION_ORDERED, 2, "gemm"},
    };
    ck_client *client = rig_start(*state, RIG_LIST("--backend", "cpu"), NULL);
    REQUIRE(platform_open("simt", &simt, &err));
    REQUIRE(simt.driver->use(0, &err));
    REQUIRE(simt.driver->stream_create(&stream, &err));
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const int64_t m = cases[i].m, n = cases[i].n, k = cases[i].k;
        const ck_tensor tensors[] = {ck_tensor_view(0, 0, CK_F16, 2, (int64_t[]){m, k}),
                                     ck_tensor_view(0, 0, cases[i].b_type, 2, (int64_t[]){k, n}),
                                     ck_tensor_view(0, 0, CK_F16, 2, (int64_t[]){m, n})};
        ck_gemm_desc desc = ck_gemm_of(&tensors[A], &tensors[B], &tensors[D]);
        desc.alpha = -0.5;
        desc.schedule = cases[i].schedule;
        desc.reduction = cases[i].reduction;
        ck_problem *problem;
        ck_source *source;
        REQUIRE(ck_problem_create_gemm(&desc, &problem, &err));
        REQUIRE(ck_source_get(client, problem, "sm_90a", 4, &source, &err));
        assert_int_equal(source->launch_count, cases[i].launches);
        rig_expect_text(source->launches[source->main_launch]->name, cases[i].kernel);

        void *data[3];
        compute_by_hand(source, tensors, data);
        const check_gemm result = {.m = m,
                                   .n = n,
                                   .k = k,
                                   .alpha = desc.alpha,
                                   .a = check_matrix_of(desc.a, data[A]),
                                   .b = check_matrix_of(desc.b, data[B]),
                                   .d = check_matrix_of(desc.d, data[D])};
        if (!check_gemm_result(&result, NULL, &err))
            fail_msg("case %zu: %s", i, err.message);
        for (size_t each = 0; each < CK_COUNTOF(data); each++)
            free(data[each]);
        ck_source_free(source);
        ck_problem_free(problem);
    }
    simt.driver->stream_destroy(stream);
    rig_stop(*state, client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(the_launches_compute_the_product)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
