#include "lang/optimisations.h"

#include <stdlib.h>
#include <string.h>

const char *const fy_optimisation_names[FY_OPTIMISATION_COUNT] = {
    [FY_FUSION] = "fusion",
    [FY_REGISTER_BLOCKS] = "blocks",
    [FY_SHARED_TILES] = "tiles",
    [FY_BLOCKED_SUMS] = "sums",
    [FY_SPECULATION] = "speculation",
    [FY_UNROLLING] = "unrolling",
    [FY_HOISTING] = "hoisting",
    [FY_PAIRED_EXTREMES] = "pairs",
    [FY_SHARED_CORES] = "cores",
    [FY_FIXED_WINDOWS] = "windows",
    [FY_LOCKSTEP] = "lockstep",
    [FY_TIME_TILING] = "wavefronts",
    [FY_LIBRARY_TRANSFORMS] = "cufft",
};

static unsigned named(const char *word, size_t length) {
    if (length == 3 && strncmp(word, "all", length) == 0)
        return (1U << FY_OPTIMISATION_COUNT) - 1;
    for (int i = 0; i < FY_OPTIMISATION_COUNT; i++)
        if (strlen(fy_optimisation_names[i]) == length &&
            strncmp(word, fy_optimisation_names[i], length) == 0)
            return 1U << i;
    return 0;
}

ferry_status fy_read_disabled(unsigned *disabled) {
    const char *word = getenv("FERRY_DISABLE");
    for (*disabled = 0; word && *(word += strspn(word, ", "));) {
        size_t length = strcspn(word, ", ");
        if (!named(word, length))
            return FY_REFUSE("FERRY_DISABLE names '%.*s', which is no optimisation", (int)length,
                             word);
        *disabled |= named(word, length);
        word += length;
    }
    return FERRY_OK;
}
