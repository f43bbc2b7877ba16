/* Rewrites IR so that each complex variable and local array becomes two real ones. The real part
 * keeps the original's number. What becomes of an access to an array parameter is the user's. */
#ifndef FY_LANG_IR_SPLITTER_H
#define FY_LANG_IR_SPLITTER_H

#include "lang/ir/rewriter.h"

typedef struct fy_part_splitter fy_part_splitter;

struct fy_part_splitter {
    fy_rewriter rewriter;
    /* Adds what replaces a statement that accesses an array parameter, and returns true; or leaves
     * it to fy_rewrite_parts(). */
    bool (*access)(fy_part_splitter *s, const fy_stmt *stmt);
    fy_expr *(*parts)[2]; /* by variable: what stands for its real and its imaginary part */
    int *twins;           /* by local array: the one that holds its imaginary parts, else 0 */
};

/* Adds the new `body` to the builder, whose variables and local arrays it changes. */
void fy_split_complex(fy_part_splitter *s, fy_builder *b, const fy_stmt *body);

/* The new form of one part of a complex expression: 0 for the real, 1 for the imaginary. */
fy_expr *fy_split_part(fy_part_splitter *s, const fy_expr *expr, int part);

/* Adds a copy of a statement that has no others within it, with this target and value. */
fy_stmt *fy_add_split_copy(fy_part_splitter *s, const fy_stmt *stmt, int target, fy_expr *value);

/* The two variables that replace a complex one. */
fy_expr *const *fy_split_variable(fy_part_splitter *s, int id);

#endif
