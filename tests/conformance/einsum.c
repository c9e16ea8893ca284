/* Contractions. Each is judged as the batched GEMM that gathering its operands would make of it. */
#include "tests/conformance/specimen.h"

#include <ctype.h>
#include <stdlib.h>

enum { A, B, D, TENSORS };

typedef struct einsum_case {
    const char *subscripts;
    const char *sizes; /* "i2 j30" */
    scale from;
    ck_type type; /* 0 for f16 */
    ck_type d_type;
    const char
        *spelled; /* the subscripts in full, if they are not; a digit is an axis of length 1 */
    bool reversed[TENSORS]; /* the first axis is the densest, and the others have gaps */
    ck_precision precision;
} einsum_case;

typedef struct einsum_trial {
    const einsum_case *is;
    char labels[TENSORS][CK_MAX_RANK + 1];
    specimen tensors[TENSORS];
} einsum_trial;

static int64_t size_of(const einsum_case *is, char label)
{
    return isdigit(label) ? 1 : strtoll(strchr(is->sizes, label) + 1, NULL, 10);
}

static specimen create(const einsum_case *is, const char *labels, int which)
{
    const ck_type type = which == D && is->d_type ? is->d_type : is->type ? is->type : CK_F16;
    ck_tensor tensor = {.type = type, .rank = (uint32_t)strlen(labels)};
    int64_t stride = 1;
    for (uint32_t i = 0; i < tensor.rank; i++) {
        const uint32_t axis = is->reversed[which] ? i : tensor.rank - 1 - i;
        tensor.shape[axis] = size_of(is, labels[axis]);
        tensor.strides[axis] = stride;
        stride *= tensor.shape[axis] + is->reversed[which];
    }
    return specimen_create(suite.client, tensor, (form){0});
}

typedef enum role { BATCH, M, N, K } role;

static role role_of(const einsum_trial *trial, char label)
{
    if (!strchr(trial->labels[D], label))
        return K;
    return !strchr(trial->labels[B], label) ? M : !strchr(trial->labels[A], label) ? N : BATCH;
}

/* Copies a tensor into a dense batch of matrices, whose axes have these roles. The caller frees it.
 */
static check_matrix gather(const einsum_trial *trial, int which, role down, role across,
                           int64_t lengths[])
{
    const specimen *held = &trial->tensors[which];
    const role roles[] = {BATCH, down, across};
    ck_tensor from = {.offset = held->tensor.offset, .type = held->tensor.type};
    size_t count = 1;
    for (size_t i = 0; i < CK_COUNTOF(roles); i++) {
        lengths[roles[i]] = 1;
        for (const char *label = trial->is->sizes; *label; label++) {
            if (!isalpha(*label) || role_of(trial, *label) != roles[i])
                continue;
            for (uint32_t axis = 0; axis < held->tensor.rank; axis++)
                if (trial->labels[which][axis] == *label)
                    from.strides[from.rank] += held->tensor.strides[axis];
            lengths[roles[i]] *= from.shape[from.rank++] = size_of(trial->is, *label);
        }
        count *= (size_t)lengths[roles[i]];
    }
    const ck_tensor to = ck_tensor_view(0, 0, from.type, from.rank, from.shape);
    unsigned char *dense = suite_allocate(count * ck_type_size(from.type));
    specimen_copy(dense, &to, which == D ? held->after : held->before, &from);
    return (check_matrix){dense, from.type, lengths[across], 1, lengths[down] * lengths[across]};
}

static void judge(const einsum_trial *trial)
{
    int64_t lengths[K + 1];
    const check_matrix a = gather(trial, A, M, K, lengths), b = gather(trial, B, K, N, lengths);
    const check_matrix d = gather(trial, D, M, N, lengths);
    if (lengths[BATCH] > 0)
        specimen_judge((check_gemm){lengths[M], lengths[N], lengths[K], a, b, .d = d, .alpha = 1,
                                    .batches = lengths[BATCH], .precision = trial->is->precision},
                       1);
    free((void *)a.data);
    free((void *)b.data);
    free((void *)d.data);
}

static void attempt(void *context)
{
    einsum_trial *trial = context;
    specimen *tensors = trial->tensors;
    specimen_restore(&tensors[D]);
    ck_einsum_desc desc = ck_einsum_of(trial->is->subscripts, &tensors[A].tensor,
                                       &tensors[B].tensor, &tensors[D].tensor);
    desc.precision = trial->is->precision;
    ck_ticket ticket = 0;
    const ck_status status = ck_einsum_submit(suite.client, &desc, &ticket, &suite.err);
    if (suite_ran(suite.client, status, &ticket) && specimen_fetch(&tensors[D], &tensors[D].tensor))
        judge(trial);
}

static void close_trial(void *context)
{
    einsum_trial *trial = context;
    for (int i = 0; i < TENSORS; i++)
        specimen_free(&trial->tensors[i]);
    free(trial);
}

static void start(const einsum_case *is)
{
    suite_begin("%s (%s %s)", is->subscripts, ck_type_name(is->type ? is->type : CK_F16),
                is->sizes);
    einsum_trial *trial = suite_allocate(sizeof *trial);
    trial->is = is;
    const char *text = is->spelled ? is->spelled : is->subscripts;
    size_t bytes = 0;
    for (int i = 0; i < TENSORS; i++) {
        const size_t length = strcspn(text, ",-");
        memcpy(trial->labels[i], text, length);
        text += length + strspn(text + length, ",->");
        trial->tensors[i] = create(is, trial->labels[i], i);
        bytes += trial->tensors[i].bytes;
    }
    specimen_poison(&trial->tensors[D]);
    suite_start((job){attempt, close_trial, trial, bytes});
}

void test_einsum(void)
{
    static const einsum_case cases[] = {
        {"bik,bjk->bij", "b2 i24 j40 k32", SCALE_NORMAL},
        {"akbl,lckd->cadb", "a3 b5 c4 d6 k7 l2"},
        {"ik,kj->ji", "i72 j136 k40", SCALE_NORMAL},
        {"jk,ki", "i24 j40 k32", SCALE_NORMAL, .spelled = "jk,ki->ij"},
        {"...ik,...kj->...ij", "a2 b3 i9 j10 k11", SCALE_NORMAL, CK_F32,
         .spelled = "a1ik,bkj->abij"},
        {"bqhd,bkhd->bhqk", "b2 h3 q40 k72 d64", SCALE_NORMAL, CK_BF16},
        {"bhqk,bkhd->bqhd", "b2 h3 q40 k72 d64", SCALE_NORMAL, CK_BF16},
        {"abkl,cdkl->abcd", "a8 b9 c10 d8 k4 l16", SCALE_NORMAL},
        {"abkl,cdkl->abcd", "a8 b9 c10 d8 k4 l16", SCALE_NORMAL, .reversed = {true, false, true}},
        {"abkl,cdkl->abcd", "a8 b9 c10 d8 k4 l16", SCALE_NORMAL, .reversed = {false, true, false}},
        {"abcdefgh,hgfxy->yaxbcde", "a2 b3 c2 d2 e3 f2 g3 h2 x2 y3", SCALE_NORMAL, CK_F32},
        {"i,i->", "i1000", SCALE_NORMAL, CK_F64},
        {"i,j->ij", "i37 j45", SCALE_NORMAL},
        {"ij,ij->ij", "i17 j19", SCALE_NORMAL, CK_F32},
        {"ij,j->i", "i130 j70", SCALE_NORMAL, CK_F32},
        {",ij->ji", "i17 j19", SCALE_NORMAL, CK_F32},
        {"iik,kj->ij", "i17 j19 k23", SCALE_NORMAL, CK_F32},
        {"ijs,jk->ik", "i17 j19 k23 s5", SCALE_NORMAL, CK_F32},
        {"ii,jj->", "i17 j19", SCALE_NORMAL, CK_F64},
        {"ikl,lkj->ij", "i17 j19 k0 l3", SCALE_NORMAL},
        {"bik,bkj->bij", "b0 i3 j4 k5", SCALE_NORMAL},
        {"akbl,lck->cab", "a9 b5 c40 k7 l16", SCALE_NORMAL, CK_I8, CK_I32},
        {"akbl,lck->cab", "a9 b5 c40 k7 l16", SCALE_NORMAL, CK_E4M3, CK_BF16},
        {"akbl,lck->cab", "a9 b15 c136 k17 l16", SCALE_NORMAL, CK_F32,
         .precision = CK_PRECISION_SPLIT},
        {"aebf,dfce->abcd", "a40 b32 c36 d40 e32 f24", SCALE_LARGE},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        if (cases[i].from <= suite.scale)
            start(&cases[i]);
}
