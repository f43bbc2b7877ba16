/* A finished profile, which never changes. */
#ifndef FY_CONTEXT_PROFILE_H
#define FY_CONTEXT_PROFILE_H

#include "device/timeline.h"
#include "ferry/profile.h"

struct ferry_profile {
    int device_count;
    struct fy_profiled_device {
        ferry_device_info info;
        fy_timeline *timeline; /* all begin together, and end together */
    } devices[];
};

extern const char *const fy_activity_names[FY_ACTIVITY_COUNT];

/* The sums over all of an activity's subjects. */
fy_tally fy_activity_total(const fy_timeline *timeline, fy_activity activity);

#endif
