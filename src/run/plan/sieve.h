/* Which points of a kernel write given elements, where its indices do not say. They are found by
 * halving boxes, and dropping those whose footprints miss. */
#ifndef FY_RUN_PLAN_SIEVE_H
#define FY_RUN_PLAN_SIEVE_H

#include "run/graph/node.h"

typedef ferry_status fy_box_taker(void *user, const fy_box *box);

/* Hands `take` disjoint boxes within `box`, which hold each of its points that may write an element
 * of `needed`. That has a cover for each of the kernel's arrays. */
ferry_status fy_sift(const fy_scene *scene, const fy_box *box, const fy_cover *needed,
                     fy_box_taker *take, void *user);

#endif
