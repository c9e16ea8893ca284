/* The maps that most callers want. */
#include <ckclient.h>

ck_op ck_op_map(ck_function function)
{
    ck_op op = ck_op_of(CK_OP_MAP);
    for (int i = 0; i < ck_function_arity(function); i++)
        ck_map_operand(&op.with.map, i);
    ck_map_append(&op.with.map, function, 0, 1, 2);
    return op;
}

ck_op ck_op_cast(ck_type type)
{
    ck_op op = ck_op_of(CK_OP_MAP);
    op.type = type;
    ck_map_operand(&op.with.map, 0);
    return op;
}
