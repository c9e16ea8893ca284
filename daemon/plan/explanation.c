#include "daemon/plan/explanation.h"

#include "daemon/fail.h"
#include "proto/frame.h"
#include "proto/ir/expression.h"
#include "proto/ir/rules.h"

#include <stdio.h>

#define LATER_BYTES 256 /* for each step's kernel and time */

typedef struct words {
    char text[512];
} words;

static void say(words *to, bool applies, const char *word)
{
    const size_t used = strlen(to->text);
    if (applies)
        snprintf(to->text + used, sizeof to->text - used, "%s%s", used ? " " : "", word);
}

static void say_activation(words *to, int64_t activation)
{
    if (activation != CK_IDENTITY)
        say(to, true, ir_function_name(ir_activation_function((ck_activation)activation)));
}

static void say_gemm(words *to, const step *work)
{
    const operand *operands = work->operands;
    const ir_gemm *gemm = &work->op->gemm;
    say(to, gemm->alpha != 1 || operands[IR_GEMM_A_SCALE].count || operands[IR_GEMM_B_SCALE].count,
        "scale");
    say(to, operands[IR_GEMM_C].count, "residual");
    say(to, operands[IR_GEMM_BIAS].count, "bias");
    say_activation(to, gemm->activation);
    for (unsigned i = 0; i < CK_MAX_EXTRAS; i++)
        say(to, operands[IR_GEMM_EXTRA + i].count, gemm->combine[i] == CK_ADD ? "add" : "multiply");
}

static words fused_into(const step *work)
{
    const operand *operands = work->operands;
    const ck_attributes *with = &work->op->with;
    words out = {""};
    switch (work->op->kind) {
    case IR_GEMM:
        say_gemm(&out, work);
        break;
    case CK_OP_CONV:
        say(&out, operands[CK_CONV_SCALE].count, "scale");
        say(&out, operands[CK_CONV_BIAS].count, "bias");
        say(&out, operands[CK_CONV_RESIDUAL].count, "residual");
        say_activation(&out, with->conv.activation);
        break;
    case CK_OP_NORM:
        say(&out, operands[CK_NORM_RESIDUAL].count, "residual");
        say(&out, operands[CK_NORM_SCALE].count, "scale");
        say(&out, operands[CK_NORM_BIAS].count, "bias");
        say_activation(&out, with->norm.activation);
        break;
    case CK_OP_ATTENTION:
        say(&out, operands[CK_ATTENTION_MASK].count, "mask");
        say(&out, with->attention.causal, "causal");
        break;
    case CK_OP_MAP:
        for (const ck_map_node *each = with->map.nodes; each < with->map.nodes + with->map.count;
             each++)
            say(&out, each->function > CK_FN_CONSTANT, ir_function_name(each->function));
        break;
    default:
        break;
    }
    return out;
}

static void describe_tensor(const char *name, const view *from, bundle *room, Wire__StepTensor *to)
{
    static const char *const memories[] = {
        [RESIDES_DEVICE] = "device", [RESIDES_CONSTANT] = "constant", [RESIDES_HOST] = "shared"};
    to->name = (char *)name;
    to->memory = (char *)memories[from->residence];
    to->type = from->type;
    to->n_shape = to->n_strides = from->rank;
    to->shape = bundle_copy(room, from->shape, sizeof from->shape);
    to->strides = bundle_copy(room, from->strides, sizeof from->strides);
}

static void describe_step(const ir_program *ir, const step *work, bundle *room, Wire__Step *to)
{
    const ir_rules *rules = ir_rules_of(work->op->kind);
    const bool is_written = (uintptr_t)work->op - (uintptr_t)ir->ops < ir->op_count * sizeof(ir_op);
    to->op = (char *)rules->name;
    to->origin = work->op->kind == IR_COPY && !is_written ? -1 : (int64_t)work->op->origin;
    to->fused = bundle_text(room, fused_into(work).text);
    to->layers = 1 + (uint64_t)work->repeats;
    to->tensors = bundle_list(room, STEP_TENSORS, &(Wire__StepTensor)WIRE__STEP_TENSOR__INIT,
                              sizeof(Wire__StepTensor));
    for (unsigned i = 0; to->tensors && i < STEP_TENSORS; i++) {
        const bool is_operand = i < IR_MAX_OPERANDS;
        const view *each = operand_view(step_tensor((step *)work, i));
        if (!each)
            continue;
        describe_tensor(is_operand ? rules->operand_names[i] : "result", each, room,
                        to->tensors[to->n_tensors++]);
        to->operand_count += is_operand;
    }
}

static ck_status describe(explanation *self, const ir_program *ir, const batch *plan,
                          const step ***steps, ck_error *err)
{
    size_t count = 0;
    for (const step *each = plan->steps; each < plan->steps + plan->step_count; each++)
        count += each->routine ? each->routine->step_count : 1;
    if (count > EXPLANATION_MAX_STEPS)
        return ck_fail(err, CK_ERR_LIMIT, "the plan has %zu steps; at most %d can be explained",
                       count, EXPLANATION_MAX_STEPS);
    Wire__Plan *to = &self->plan;
    *steps = bundle_take(&self->room, count * sizeof(step *));
    to->steps = bundle_list(&self->room, count, &(Wire__Step)WIRE__STEP__INIT, sizeof(Wire__Step));
    if (self->room.exhausted)
        return fail_no_host_memory(err);
    for (const step *outer = plan->steps; outer < plan->steps + plan->step_count; outer++) {
        const routine *many = outer->routine;
        for (uint32_t i = 0; i < (many ? many->step_count : 1); i++, to->n_steps++) {
            (*steps)[to->n_steps] = many ? &many->steps[i] : outer;
            describe_step(ir, (*steps)[to->n_steps], &self->room, to->steps[to->n_steps]);
            to->steps[to->n_steps]->is_replayed = many != NULL;
        }
    }
    if (self->room.exhausted)
        return fail_no_host_memory(err);
    if (wire__plan__get_packed_size(to) + (count + 1) * LATER_BYTES > FRAME_MAX_BYTES)
        return ck_fail(err, CK_ERR_LIMIT, "the plan's %zu steps do not fit in a reply of %u bytes",
                       count, FRAME_MAX_BYTES);
    return CK_OK;
}

ck_status explanation_create(const run *job, const batch *plan, explanation **out,
                             const step ***steps, ck_error *err)
{
    explanation *self = malloc(sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    *self = (explanation){job->ticket, WIRE__PLAN__INIT};
    const ck_status status = describe(self, job->program->ir, plan, steps, err);
    if (status == CK_OK)
        *out = self;
    else
        explanation_free(self);
    return status;
}

void explanation_free(explanation *self)
{
    if (!self)
        return;
    for (tunable *each = self->tunables, *next; each; each = next) {
        next = each->next;
        free(each->step);
        free(each);
    }
    bundle_clear(&self->room);
    free(self);
}
