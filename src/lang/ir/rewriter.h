/* Copies IR into a builder, so that a pass states only its own cases. A pass makes a struct whose
 * first member is an fy_rewriter. The original is never changed, and expressions that stay as they
 * are become shared with it. */
#ifndef FY_LANG_IR_REWRITER_H
#define FY_LANG_IR_REWRITER_H

#include "lang/ir/builder.h"

typedef struct fy_rewriter fy_rewriter;

struct fy_rewriter {
    fy_builder *builder;
    /* Adds what replaces a statement, and returns true; or leaves it to fy_rewrite_parts(). */
    bool (*stmt)(fy_rewriter *r, const fy_stmt *stmt);
    /* Returns what replaces an expression, or NULL to have its operands rewritten. */
    fy_expr *(*expr)(fy_rewriter *r, const fy_expr *expr);
};

/* These two ask the hooks, of which either may be NULL. */
fy_expr *fy_rewrite_expr(fy_rewriter *r, fy_expr *expr);
void fy_rewrite_list(fy_rewriter *r, const fy_stmt *list);

/* A copy that shares no node. The analysis marks nodes, so no two uses may share one. */
fy_expr *fy_clone_expr(fy_builder *b, fy_expr *expr);

/* These keep the node, and rewrite what is in it. */
fy_access *fy_rewrite_access(fy_rewriter *r, const fy_access *access); /* always a copy */
fy_stmt *fy_rewrite_parts(fy_rewriter *r, const fy_stmt *stmt);        /* adds the copy */

#endif
