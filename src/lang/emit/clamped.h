/* Clamped borders as arithmetic on indices, so that a CPU can do without the edge path. Each plan
 * has a rewritten body that needs no border or check, and lives as long as the writer's strings.
 * It is NULL if there is no such body. */
#ifndef FY_LANG_EMIT_CLAMPED_H
#define FY_LANG_EMIT_CLAMPED_H

#include "lang/emit/writer.h"

/* For any row of the box, wherever `inner` is within the interior's range. Only indices that stay
 * put along a row are clamped, so it vectorises as well as the original. */
const fy_plan *fy_plan_clamped_rows(fy_writer *writer);

/* For any point of the box. */
const fy_plan *fy_plan_clamped_points(fy_writer *writer);

#endif
