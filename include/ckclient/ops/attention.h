/* Attention, rotary embedding and the KV cache. Tensors are [batch, heads, length, dim]. Part of
 * ckclient.h. */
#ifndef CKCLIENT_OPS_ATTENTION_H
#define CKCLIENT_OPS_ATTENTION_H

typedef enum ck_causal {
    CK_CAUSAL_NONE = 0,
    CK_CAUSAL_TOP_LEFT = 1,    /* the first query lines up with the first key */
    CK_CAUSAL_BOTTOM_RIGHT = 2 /* the last with the last */
} ck_causal;

enum {
    CK_ATTENTION_Q,
    CK_ATTENTION_K,
    CK_ATTENTION_V,
    CK_ATTENTION_MASK,
    CK_ATTENTION_Q_LENGTHS,
    CK_ATTENTION_KV_LENGTHS,
    CK_ATTENTION_Q_OFFSETS,
    CK_ATTENTION_KV_OFFSETS
};

#define CK_ATTENTION_MAX_DIM 256

/* CK_OP_ATTENTION: softmax(scale q k^T + mask) v, in f16, bf16 or f32. k and v may have a batch of
 * 1, and fewer heads than q: neighbouring heads of q then share one. A query that sees no key gives
 * zeros.
 *
 * The mask is bool, true where a key counts, or a float; it broadcasts to [batch, heads, queries,
 * keys]. Lengths are i32 or i64 of [batch], and are clamped to their tensor. What lies past them is
 * never used, and queries past theirs give zeros.
 *
 * Offsets, of [sequences + 1], say where each sequence starts in a batch of 1 that holds them end
 * to end. They come as a pair, with neither lengths nor a mask. */
typedef struct ck_attention_attributes {
    double scale;   /* by default NaN, which means 1 / sqrt(dim) */
    int64_t causal; /* a ck_causal */
    int64_t window; /* the most keys that a causal query sees, its own included; 0 for all */
} ck_attention_attributes;

enum { CK_ROPE_X, CK_ROPE_COS, CK_ROPE_SIN, CK_ROPE_STARTS };

/* CK_OP_ROPE: turns pair i of each row by the angle whose cosine and sine are at [position, i]. The
 * tables are [positions, pairs] or [batch, positions, pairs], and elements past the pairs are
 * copied. Row r is at position r, plus its sequence's start if there are starts (i32 or i64 of
 * [batch]). A position outside the tables fails the run. */
typedef struct ck_rope_attributes {
    int64_t interleaved; /* pairs are neighbours, not the two halves */
} ck_rope_attributes;

enum { CK_APPEND_CACHE, CK_APPEND_NEW, CK_APPEND_STARTS };

/* CK_OP_APPEND: writes `new` into the cache itself, for each sequence from its start on. In a
 * program the cache is an input or a view of one, and the result is the cache from then on.
 * ck_apply() takes no result. Starts are i32 or i64 of [batch]. A sequence that does not fit is not
 * written, and fails the run. */
typedef struct ck_append_attributes {
    int64_t unused;
} ck_append_attributes;

#endif
