#include "client/onnx/operators.h"

#include <stdio.h>

bool onnx_is_standard(const char *domain)
{
    return !*onnx_text(domain) || strcmp(domain, "ai.onnx") == 0;
}

const onnx_operator *onnx_operator_of(const Onnx__NodeProto *node)
{
    static const onnx_operator *const tables[] = {
        onnx_attention_operators, onnx_constant_operators,  onnx_elementwise_operators,
        onnx_image_operators,     onnx_index_operators,     onnx_norm_operators,
        onnx_product_operators,   onnx_reduction_operators, onnx_resize_operators,
        onnx_shape_operators,     onnx_slice_operators};
    for (size_t i = 0; onnx_is_standard(node->domain) && i < CK_COUNTOF(tables); i++)
        for (const onnx_operator *row = tables[i]; row->name; row++)
            if (strcmp(row->name, onnx_text(node->op_type)) == 0)
                return row;
    return NULL;
}

void onnx_list_name(char *list, size_t room, const char *name)
{
    const size_t used = strlen(list);
    if (used >= 3 && strcmp(list + used - 3, "...") == 0)
        return;
    const bool fits = used + strlen(name) + sizeof ", , ..." <= room;
    snprintf(list + used, room - used, "%s%s", used ? ", " : "", fits ? name : "...");
}

static bool is_listed(const char *list, const char *name)
{
    const size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): a file's nesting is bounded.
static void list_unknown(const Onnx__GraphProto *graph, char *list, size_t room)
{
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        const bool is_standard = onnx_is_standard(node->domain);
        char name[IR_NAME_SIZE];
        snprintf(name, sizeof name, "%s%s%s", is_standard ? "" : node->domain,
                 is_standard ? "" : ".", *onnx_text(node->op_type) ? node->op_type : "(none)");
        if (!onnx_operator_of(node) && !is_listed(list, name))
            onnx_list_name(list, room, name);
        for (size_t at = 0; at < node->n_attribute; at++)
            if (node->attribute[at]->g)
                list_unknown(node->attribute[at]->g, list, room);
    }
}

void onnx_check_operators(onnx_importer *self, const Onnx__GraphProto *graph)
{
    char unknown[CK_MESSAGE_SIZE - 128] = "";
    list_unknown(graph, unknown, sizeof unknown);
    if (*unknown)
        onnx_unsupported(self, "these operators are not supported: %s", unknown);
}
