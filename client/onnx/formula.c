#include "client/onnx/formula.h"

#include "client/onnx/emit.h"
#include "client/onnx/node.h"
#include "proto/ir/expression.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

/* CK_FN_OPERAND if none has this name. */
static ck_function function_named(const char *name)
{
    for (ck_function function = CK_FN_NEGATE; function <= CK_FN_WHERE; function++)
        if (strcmp(onnx_text(ir_function_name(function)), name) == 0)
            return function;
    return CK_FN_OPERAND;
}

/* Whatever decimal mark the process's locale has. */
static double read_number(const char *text)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const double number = strtod_l(text, NULL, plain);
    freelocale(plain);
    return number;
}

static int add_leaf(onnx_importer *self, ck_map_attributes *map, char *word)
{
    char *equals = strchr(word, '=');
    if (equals) {
        *equals = '\0';
        return ck_map_real(map, onnx_float(self, word, read_number(equals + 1)));
    }
    if (*word >= 'x')
        return ck_map_operand(map, *word - 'x');
    return strchr(word, '.') ? ck_map_real(map, read_number(word))
                             : ck_map_integer(map, (int64_t)read_number(word));
}

onnx_value *onnx_formula(onnx_importer *self, const char *formula, onnx_value *const *operands,
                         size_t count)
{
    ck_op op = ck_op_of(CK_OP_MAP);
    op.type = onnx_result_type(self, operands[0]->type, operands, count);
    int stack[CK_MAP_NODES + 3] = {0}, depth = 0;
    char words[256], *rest = words;
    snprintf(words, sizeof words, "%s", formula);
    for (char *word; (word = strsep(&rest, " "));) {
        const ck_function function = function_named(word);
        int *top = &stack[depth -= ck_function_arity(function)];
        *top = function ? ck_map_append(&op.with.map, function, top[0], top[1], top[2])
                        : add_leaf(self, &op.with.map, word);
        depth++;
    }
    return onnx_map(self, &op, operands, count);
}
