/* The innermost loops of strided copies, once for each instruction set. */
#ifndef FY_PACK_ROUTINES_H
#define FY_PACK_ROUTINES_H

#include "layout/region.h"

#define FY_INLINE static inline __attribute__((always_inline))

/* Within this folder, a region is written on FY_HOME and both of its sides are addresses. */
enum { FY_TO = FY_HOME, FY_FROM = FY_AWAY };

enum { FY_CACHE_LINE = 64, FY_WIDEST_VECTOR = 64, FY_LANE = 16 };
enum { FY_MAX_WINDOWS = 16, FY_MAX_ROWS = 128 };

/* How one vector of the destination is made from vector-wide windows on the source. Gather,
 * scatter, reverse, interleave and broadcast differ only in this table. Masks have a bit a byte. */
typedef struct fy_byte_shuffle {
    uint64_t stored;
    uint8_t picks[FY_WIDEST_VECTOR]; /* each stored byte's place in its window */
    struct {
        int64_t offset;  /* of its first byte, which is always one of the source's own */
        uint64_t loaded; /* the bytes that are wanted of it */
        uint64_t fills;  /* the stored bytes that it supplies */
    } windows[FY_MAX_WINDOWS];
} fy_byte_shuffle;

/* A few rows, each of `count` evenly spaced items. An item is a run of bytes, or a shuffle. */
typedef struct fy_rows {
    int row_count;
    int64_t starts[FY_MAX_ROWS][2];
    int64_t count, step[2];
    int64_t run;

    int window_count;
    bool has_tail; /* a smaller shuffle follows the `count` whole ones */
    fy_byte_shuffle whole, tail;
    intptr_t source_end; /* nothing from here on may be read */
} fy_rows;

/* Dense on both sides: `height` rows of `width` elements, each of 1, 2, 4 or 8 bytes. Neither a row
 * nor a column is shorter than FY_LANE bytes. */
typedef struct fy_matrix {
    int64_t element_size, height, width;
} fy_matrix;

typedef void fy_row_routine(char *to, const char *from, const fy_rows *rows);

/* A set lacks the routines that are NULL, and copies by runs instead. */
typedef struct fy_routines {
    const char *name;
    int vector_size;
    bool masks_stores; /* else a shuffle's stored bytes must have no gap */
    fy_row_routine *shuffle;
    void (*transpose)(char *to, const char *from, fy_matrix matrix);
    /* Copies past the cache. Call `fence` before another thread or a device reads the result. */
    void (*stream)(char *to, const char *from, int64_t size);
    void (*fence)(void);
} fy_routines;

/* Each is NULL unless this CPU can run it. */
const fy_routines *fy_avx512_routines(void);
const fy_routines *fy_avx2_routines(void);
const fy_routines *fy_neon_routines(void);

const fy_routines *fy_plain_routines(void);
const fy_routines *fy_best_routines(void);

/* Plain C, with loads and stores of just the runs' bytes. */
fy_row_routine fy_copy_runs;

#endif
