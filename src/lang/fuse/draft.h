/* A fused kernel while it is made: its memory, and its tables of arrays, scalars and variables. */
#ifndef FY_LANG_FUSE_DRAFT_H
#define FY_LANG_FUSE_DRAFT_H

#include "lang/fusion.h"
#include "lang/ir/builder.h"

#include <setjmp.h>

enum { FY_LACKS_MEMORY = 1, FY_CANNOT_FUSE }; /* what `exit` is given */

typedef struct fy_draft {
    fy_builder build;
    jmp_buf exit;
    int nodes;
    const fy_ir *parts[FY_PARTIES];
    const fy_link *link;
    fy_ir *ir;
    fy_recipe *recipe;
} fy_draft;

_Noreturn void fy_abandon_draft(fy_draft *d);

/* Begins with the host's index space. All but `build` and `nodes` must be set. */
void fy_begin_draft(fy_draft *d);

/* Whether the array is one of the temporaries that go. */
bool fy_is_linked(const fy_draft *d, fy_party party, int array);

/* These give what stands for a part's array, scalar or extent, and add it if it is new. */
int fy_draft_array(fy_draft *d, fy_party party, int array, fy_borders borders);
fy_expr *fy_draft_scalar(fy_draft *d, fy_party party, int scalar);
fy_expr *fy_draft_extent(fy_draft *d, fy_party party, int array, int axis);

/* The borders that an array has where nothing asks for others. */
fy_borders fy_usual_borders(const fy_draft *d, fy_party party, int array);

/* Whether a border makes no difference to one of the guest's arrays. */
bool fy_takes_any_border(const fy_draft *d, int array);

/* Adds copies of all of a part's variables and local arrays. */
void fy_draft_storage(fy_draft *d, fy_party party);

void fy_finish_draft(fy_draft *d, fy_stmt *body);

/* The guest's index variable that goes along an axis of one of the host's temporaries. */
int fy_guest_variable_along(const fy_draft *d, int array, int axis);

#endif
