/* The innermost loops of a strided copy. */
#ifndef FY_PACK_ROWS_H
#define FY_PACK_ROWS_H

#include <stdbool.h>
#include <stdint.h>

/* `count` runs of `size` bytes. */
typedef struct fy_rows {
    char *to;
    const char *from;
    int64_t to_step, from_step;
    int64_t size, count;
} fy_rows;

/* With `bypass_cache`, call fy_finish_rows() before another thread or a device reads the result. */
void fy_copy_rows(fy_rows rows, bool bypass_cache);
void fy_finish_rows(void);

#endif
