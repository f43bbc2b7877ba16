/* Memory in which each byte follows from its offset, so that any copy of any view of it can be
 * checked with no second copy. The checks exit on a wrong byte. */
#ifndef BENCH_PATTERN_H
#define BENCH_PATTERN_H

#include "ferry/ferry.h"

/* The two patterns differ in every byte. */
typedef enum byte_pattern { BACKGROUND, FOREGROUND } byte_pattern;

typedef struct patterned_view {
    uint8_t *base;
    int64_t base_size;
    int64_t offset; /* of the element at index 0 */
    ferry_layout layout;
} patterned_view;

int64_t elements_of(const ferry_layout *layout);

void fill_pattern(uint8_t *base, int64_t size, byte_pattern pattern);

/* `packed` must hold, in C order, what the view holds when its base is all FOREGROUND. */
void check_packed(const patterned_view *view, const uint8_t *packed);

/* The view must be FOREGROUND and the rest of its base BACKGROUND. It leaves all BACKGROUND. */
void check_scattered(const patterned_view *view);

#endif
