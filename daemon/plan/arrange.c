/* Where a group's axes do not merge: whether to loop over them, or to copy tensors so that they do.
 */
#include "daemon/plan/nest.h"

#include <math.h>
#include <sys/param.h>

/* Costs are in bytes of memory traffic, by the rough proportions of a large GPU. */
#define STEP_COST 8e6
#define PRODUCTS_PER_BYTE 128
#define TILE 64

/* A group is gathered in the order of one leader's strides, or not at all. */
enum { LOOSE = NEST_LEADERS, CHOICES };

typedef struct option {
    bool allowed;
    unsigned repacked;
    int64_t length;         /* of the group's axis in the matrices */
    int64_t loops, longest; /* the product of its other axes, and the longest of them */
} option;

static void swap_axes(nest_axis *one, nest_axis *other)
{
    const nest_axis kept = *one;
    *one = *other;
    *other = kept;
}

static bool is_outside(const nest_axis *one, const nest_axis *other, unsigned leader)
{
    for (unsigned i = 0; i < NEST_LEADERS; i++) {
        const unsigned tensor = (leader + i) % NEST_LEADERS;
        if (one->strides[tensor] != other->strides[tensor])
            return one->strides[tensor] > other->strides[tensor];
    }
    return false;
}

/* A matrix should keep its contiguous axis, and otherwise be as large as it can. */
static bool suits_matrix_better(const nest_axis *one, const nest_axis *other)
{
    int lead = 0;
    for (unsigned tensor = 0; tensor < NEST_LEADERS; tensor++)
        lead += (one->strides[tensor] == 1) - (other->strides[tensor] == 1);
    return lead ? lead > 0 : one->size > other->size;
}

static void order(nest_group *group, unsigned choice)
{
    group->gathered = choice != LOOSE;
    for (uint32_t i = 1; i < group->count; i++)
        for (nest_axis *axis = &group->axes[i];
             axis > group->axes && (group->gathered ? is_outside(axis, axis - 1, choice)
                                                    : suits_matrix_better(axis - 1, axis));
             axis--)
            swap_axes(axis, axis - 1);
}

static option weigh(nest *self, nest_role role, unsigned choice)
{
    nest_group *group = &self->groups[role];
    option out = {.length = 1, .loops = 1, .longest = 1};
    out.allowed = group->count < 2  ? choice == LOOSE
                  : choice == LOOSE ? role != NEST_K
                                    : nest_spans(group, choice);
    if (!out.allowed)
        return out;
    order(group, choice);
    for (uint32_t i = 0; i < group->count; i++) {
        const nest_axis *axis = &group->axes[i];
        if (group->gathered || i + 1 == group->count) {
            out.length *= axis->size;
        } else {
            out.loops *= axis->size;
            out.longest = MAX(out.longest, axis->size);
        }
        for (uint32_t tensor = 0; group->gathered && i > 0 && tensor < self->count; tensor++)
            out.repacked |= (unsigned)!nest_chains(axis - 1, axis, tensor) << tensor;
    }
    return out;
}

static double repacking_cost(const nest *self, const option *const *chosen, uint32_t index)
{
    const nest_tensor *tensor = &self->tensors[index];
    double bytes = (double)ck_type_bits(tensor->matrix.type) / 8;
    for (unsigned side = 0; side < 2; side++)
        if (tensor->roles[side] == NEST_FIXED && tensor->matrix.strides[side])
            bytes *= (double)tensor->matrix.shape[side];
    for (unsigned role = 0; role < NEST_GROUPS; role++)
        if (nest_spans(&self->groups[role], index))
            bytes *= (double)(chosen[role]->length * chosen[role]->loops);
    return STEP_COST + 2 * bytes;
}

static double side_length(const nest_tensor *tensor, unsigned side, const option *const *chosen,
                          int64_t multiple)
{
    const nest_role role = tensor->roles[side];
    return (double)roundup(role == NEST_FIXED ? tensor->matrix.shape[side] : chosen[role]->length,
                           multiple);
}

static double total_cost(const nest *self, const option *const *chosen, unsigned repacked)
{
    int64_t matrices = chosen[NEST_BATCH]->length, in_one_step = matrices;
    for (unsigned role = 0; role < NEST_GROUPS; role++) {
        matrices *= chosen[role]->loops;
        in_one_step = MAX(in_one_step, chosen[role]->longest);
    }
    const nest_tensor *d = &self->tensors[NEST_D];
    const double products = side_length(d, 0, chosen, TILE) * side_length(d, 1, chosen, TILE) *
                            side_length(&self->tensors[NEST_A], 1, chosen, 1);
    double cost =
        (double)matrices * (STEP_COST / (double)in_one_step + products / PRODUCTS_PER_BYTE);
    for (uint32_t tensor = 0; tensor < self->count; tensor++)
        if (repacked >> tensor & 1u)
            cost += repacking_cost(self, chosen, tensor);
    return cost;
}

unsigned nest_arrange(nest *self)
{
    bool merged = true;
    for (unsigned role = 0; role < NEST_GROUPS; role++) {
        self->groups[role].gathered = false;
        merged &= self->groups[role].count < 2;
    }
    if (merged)
        return 0;

    option options[NEST_GROUPS][CHOICES];
    unsigned allowed[NEST_GROUPS][CHOICES], counts[NEST_GROUPS] = {0}, combinations = 1;
    for (nest_role role = NEST_BATCH; role < NEST_GROUPS; combinations *= counts[role++]) {
        for (unsigned choice = 0; choice < CHOICES; choice++) {
            options[role][choice] = weigh(self, role, choice);
            if (options[role][choice].allowed)
                allowed[role][counts[role]++] = choice;
        }
    }

    unsigned best[NEST_GROUPS] = {0};
    double least = INFINITY;
    for (unsigned combination = 0; combination < combinations; combination++) {
        const option *chosen[NEST_GROUPS];
        unsigned choices[NEST_GROUPS], repacked = 0;
        for (unsigned role = 0, rest = combination; role < NEST_GROUPS; rest /= counts[role++]) {
            choices[role] = allowed[role][rest % counts[role]];
            chosen[role] = &options[role][choices[role]];
            repacked |= chosen[role]->repacked;
        }
        const double cost = total_cost(self, chosen, repacked);
        if (cost < least) {
            least = cost;
            memcpy(best, choices, sizeof best);
        }
    }
    unsigned repacked = 0;
    for (nest_role role = NEST_BATCH; role < NEST_GROUPS; role++)
        repacked |= weigh(self, role, best[role]).repacked; /* which also leaves it in order */
    return repacked;
}
