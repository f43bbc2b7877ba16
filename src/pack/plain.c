#include "pack/routines.h"

#include <string.h>

enum { SHORTEST_INNER_LOOP = 8 };

/* A run of `piece` to twice `piece` bytes is two moves that overlap in the middle. Inlined with a
 * constant `piece`, each memcpy() is a load and a store. */
FY_INLINE void copy_run(char *to, const char *from, int64_t run, int64_t piece, bool is_two) {
    memcpy(to, from, piece);
    if (is_two)
        memcpy(to + run - piece, from + run - piece, piece);
}

FY_INLINE void copy_pieces(char *to, const char *from, const fy_rows *rows, int64_t piece,
                           bool is_two) {
    int64_t count = rows->count, row_count = rows->row_count, run = rows->run;
    int64_t to_step = rows->step[FY_TO], from_step = rows->step[FY_FROM];
    if (count < SHORTEST_INNER_LOOP && count < row_count) {
        for (int64_t i = 0; i < count; i++, to += to_step, from += from_step)
#pragma GCC unroll 2
            for (int64_t row = 0; row < row_count; row++)
                copy_run(to + rows->starts[row][FY_TO], from + rows->starts[row][FY_FROM], run,
                         piece, is_two);
        return;
    }
    for (int64_t row = 0; row < row_count; row++) {
        char *out = to + rows->starts[row][FY_TO];
        const char *in = from + rows->starts[row][FY_FROM];
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++)
            copy_run(out + i * to_step, in + i * from_step, run, piece, is_two);
    }
}

void fy_copy_runs(char *to, const char *from, const fy_rows *rows) {
    switch (rows->run) {
    case 1: copy_pieces(to, from, rows, 1, false); return;
    case 2: copy_pieces(to, from, rows, 2, false); return;
    case 3: copy_pieces(to, from, rows, 2, true); return;
    case 4: copy_pieces(to, from, rows, 4, false); return;
    case 8: copy_pieces(to, from, rows, 8, false); return;
    case 16: copy_pieces(to, from, rows, 16, false); return;
    default: break;
    }
    if (rows->run < 8)
        copy_pieces(to, from, rows, 4, true);
    else if (rows->run < 16)
        copy_pieces(to, from, rows, 8, true);
    else if (rows->run <= 32)
        copy_pieces(to, from, rows, 16, true);
    else if (rows->run <= 64)
        copy_pieces(to, from, rows, 32, true);
    else
        copy_pieces(to, from, rows, rows->run, false);
}

const fy_routines *fy_plain_routines(void) {
    static const fy_routines routines = {"plain"};
    return &routines;
}

const fy_routines *fy_best_routines(void) {
    const fy_routines *best = fy_avx512_routines();
    best = best ? best : fy_avx2_routines();
    best = best ? best : fy_neon_routines();
    return best ? best : fy_plain_routines();
}
