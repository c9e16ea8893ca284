#include "proto/ir/einsum.h"

#include "proto/error.h"

static const char *const term_names[IR_EINSUM_TERMS] = {"a", "b", "the result"};

static bool is_letter(char symbol)
{
    return (symbol >= 'a' && symbol <= 'z') || (symbol >= 'A' && symbol <= 'Z');
}

static uint32_t count_letters(const char *term)
{
    return (uint32_t)strlen(term) - (strchr(term, IR_ELLIPSIS) != NULL);
}

static bool in_operands(const ir_einsum *einsum, char symbol)
{
    return strchr(einsum->terms[IR_EINSUM_A], symbol) || strchr(einsum->terms[IR_EINSUM_B], symbol);
}

ck_status ir_einsum_append(ir_einsum *einsum, unsigned index, char symbol, ck_error *err)
{
    char *term = einsum->terms[index];
    if (symbol == IR_ELLIPSIS) {
        if (strchr(term, symbol))
            return ck_fail(err, CK_ERR_INVALID, "%s has two ellipses", term_names[index]);
    } else if (!is_letter(symbol)) {
        return ck_fail(err, CK_ERR_INVALID, "%s has the label '%c' (0x%02x), which is not a letter",
                       term_names[index], symbol > ' ' && symbol <= '~' ? symbol : '?',
                       (unsigned char)symbol);
    } else if (count_letters(term) == CK_MAX_RANK) {
        return ck_fail(err, CK_ERR_INVALID, "%s has more than %d labels, the highest rank",
                       term_names[index], CK_MAX_RANK);
    } else if (index == IR_EINSUM_RESULT &&
               (strchr(term, symbol) || !in_operands(einsum, symbol))) {
        return ck_fail(err, CK_ERR_INVALID, "the result has the label %c%s", symbol,
                       strchr(term, symbol) ? " twice" : ", which neither operand has");
    }
    term[strlen(term)] = symbol;
    return CK_OK;
}

/* The ellipsis, then the labels that appear once, in the order of their codes. */
static ck_status imply_result(ir_einsum *einsum, ck_error *err)
{
    uint8_t uses[IR_EINSUM_LABELS] = {0};
    for (unsigned term = IR_EINSUM_A; term <= IR_EINSUM_B; term++)
        for (const char *symbol = einsum->terms[term]; *symbol; symbol++)
            uses[(uint8_t)*symbol]++;
    for (unsigned symbol = IR_ELLIPSIS; symbol < IR_EINSUM_LABELS; symbol++)
        if (uses[symbol] == 1 || (symbol == IR_ELLIPSIS && uses[symbol]))
            CK_TRY(ir_einsum_append(einsum, IR_EINSUM_RESULT, (char)symbol, err));
    return CK_OK;
}

static ck_status parse(const char *text, ir_einsum *out, ck_error *err)
{
    unsigned term = IR_EINSUM_A;
    for (; *text; text++) {
        if (*text == ',' || strncmp(text, "->", 2) == 0) {
            if (term != (*text == ',' ? IR_EINSUM_A : IR_EINSUM_B))
                return ck_fail(err, CK_ERR_INVALID, "they must name two operands and one result");
            text += *text != ',';
            term++;
        } else if (*text == '.' && strncmp(text, "...", 3) != 0) {
            return ck_fail(err, CK_ERR_INVALID, "a '.' is not part of an ellipsis, \"...\"");
        } else if (*text != ' ') {
            CK_TRY(ir_einsum_append(out, term, *text, err));
            text += *text == '.' ? 2 : 0;
        }
    }
    if (term == IR_EINSUM_A)
        return ck_fail(err, CK_ERR_INVALID, "they must name two operands and one result");
    return term == IR_EINSUM_B ? imply_result(out, err) : CK_OK;
}

ck_status ir_einsum_parse(const char *subscripts, ir_einsum *out, ck_error *err)
{
    if (!subscripts)
        return ck_fail(err, CK_ERR_INVALID, "subscripts is NULL");
    memset(out->terms, 0, sizeof out->terms);
    const ck_status status = parse(subscripts, out, err);
    if (status != CK_OK)
        error_prefix(err, "subscripts \"%.80s\"", subscripts);
    return status;
}

static void spell(const char *term, uint32_t unnamed, uint8_t *labels)
{
    for (; *term; term++) {
        if (*term != IR_ELLIPSIS)
            *labels++ = (uint8_t)*term;
        for (uint32_t place = unnamed; *term == IR_ELLIPSIS && place > 0; place--)
            *labels++ = (uint8_t)place;
    }
}

ck_status ir_einsum_label(const ir_einsum *einsum, uint32_t a_rank, uint32_t b_rank, ir_labels *out,
                          ck_error *err)
{
    out->ranks[IR_EINSUM_A] = a_rank;
    out->ranks[IR_EINSUM_B] = b_rank;
    uint32_t unnamed = 0;
    for (unsigned i = IR_EINSUM_A; i <= IR_EINSUM_B; i++) {
        const char *term = einsum->terms[i];
        const uint32_t letters = count_letters(term), rank = out->ranks[i];
        if (rank < letters || (rank > letters && !strchr(term, IR_ELLIPSIS)))
            return ck_fail(err, CK_ERR_INVALID, "%s has rank %u, but its subscripts name %u axes",
                           term_names[i], rank, letters);
        spell(term, rank - letters, out->of[i]);
        if (rank - letters > unnamed)
            unnamed = rank - letters;
    }
    const char *result = einsum->terms[IR_EINSUM_RESULT];
    out->ranks[IR_EINSUM_RESULT] = count_letters(result) + unnamed;
    if (unnamed && !strchr(result, IR_ELLIPSIS))
        return ck_fail(err, CK_ERR_INVALID,
                       "the operands' ellipsis stands for %u axes, but the result has no ellipsis",
                       unnamed);
    if (out->ranks[IR_EINSUM_RESULT] > CK_MAX_RANK)
        return ck_fail(err, CK_ERR_INVALID, "the result has rank %u; the limit is %d",
                       out->ranks[IR_EINSUM_RESULT], CK_MAX_RANK);
    spell(result, unnamed, out->of[IR_EINSUM_RESULT]);
    return CK_OK;
}
