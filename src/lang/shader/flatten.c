/* Branches that lie too deep become flags, and what was within them becomes a run of
 * `if (flag) { ... }` at one level. WGSL refuses more than 127 braces, and lavapipe silently
 * ignores the condition of a branch that lies within 80 others. */
#include "lang/shader/reader.h"

enum { DEEPEST_BRANCH = 16 };

static void limit_depth(fy_sh_reader *r, fy_sh_block *block, int depth);

/* Directs statements to the end of `flat`, to be run if `flag` is set or is NULL. */
static void guard(fy_sh_reader *r, fy_sh_block *flat, fy_sh_node *flag) {
    r->block = flat;
    if (!flag)
        return;
    fy_sh_statement *last = flat->last;
    if (!last || last->kind != FY_SH_IF || last->value != flag)
        last = fy_sh_add_statement(r, FY_SH_IF, flag);
    r->block = &last->body;
}

static fy_sh_node *new_flag(fy_sh_reader *r, fy_sh_block *flat) {
    r->block = flat;
    return fy_sh_hold(r, fy_sh_constant(r, FERRY_BOOL, false));
}

static void flatten(fy_sh_reader *r, const fy_sh_block *block, fy_sh_block *flat,
                    fy_sh_node *flag) {
    for (fy_sh_statement *each = block->first; each; each = each->next) {
        if (each->kind == FY_SH_IF) {
            fy_sh_node *taken = new_flag(r, flat), *passed = new_flag(r, flat);
            guard(r, flat, flag);
            fy_sh_assign(r, taken, each->value);
            fy_sh_assign(r, passed, fy_sh_unary(r, FY_NOT, taken));
            flatten(r, &each->body, flat, taken);
            flatten(r, &each->otherwise, flat, passed);
            continue;
        }
        if (each->kind == FY_SH_LOOP)
            limit_depth(r, &each->body, DEEPEST_BRANCH);
        guard(r, flat, flag);
        fy_sh_statement *copy = fy_sh_add_statement(r, each->kind, NULL);
        *copy = *each;
        copy->next = NULL;
    }
}

static void limit_depth(fy_sh_reader *r, fy_sh_block *block, int depth) {
    if (depth == DEEPEST_BRANCH) {
        fy_sh_block flat = {0};
        flatten(r, block, &flat, NULL);
        *block = flat;
        return;
    }
    for (fy_sh_statement *each = block->first; each; each = each->next) {
        limit_depth(r, &each->body, depth + 1);
        if (each->kind == FY_SH_IF)
            limit_depth(r, &each->otherwise, depth + 1);
    }
}

void fy_sh_flatten(fy_sh_reader *r) {
    limit_depth(r, &r->function->body, 0);
    r->block = &r->function->body;
}
