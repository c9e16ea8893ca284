/* Checks on tensors, with overflow-safe arithmetic. `name` is the operand's, for messages. */
#pragma once

#include <ckclient.h>

/* Checks the type, rank, shape, strides and alignment, and that every element lies in a buffer of
 * `buffer_bytes`. *extent is the bytes from `offset` to the last element's end; 0 if empty. */
ck_status tensor_check(const ck_tensor *tensor, const char *name, uint64_t buffer_bytes,
                       uint64_t *extent, ck_error *err);

/* Refuses a checked i4 tensor that does not lie along k, as an op's operand must. */
ck_status tensor_check_operand(const ck_tensor *tensor, const char *name, ck_error *err);

/* Refuses a checked tensor whose elements may share an address, as an output's must not. */
ck_status tensor_check_writable(const ck_tensor *tensor, const char *name, ck_error *err);

/* The bytes of a dense tensor of this type and shape. */
ck_status tensor_dense_bytes(ck_type type, uint32_t rank, const int64_t *shape, const char *name,
                             uint64_t *bytes, ck_error *err);

/* Refuses an unknown type, or a rank past CK_MAX_RANK. */
ck_status tensor_check_kind(ck_type type, size_t rank, const char *name, ck_error *err);

/* Refuses what tensor_check_kind() does, and negative sizes. */
ck_status tensor_check_shape(ck_type type, uint32_t rank, const int64_t *shape, const char *name,
                             ck_error *err);

/* The product of sizes that are not negative, saturating. */
uint64_t tensor_elements(uint32_t rank, const int64_t *shape);

/* "[2, 3]", with "?" for a named size. */
typedef struct tensor_text {
    char text[CK_MAX_RANK * 22 + 2];
} tensor_text;
tensor_text tensor_format(uint32_t rank, const int64_t *shape);
