/* Writing JSON. */
#ifndef FY_BASE_JSON_H
#define FY_BASE_JSON_H

#include "base/text.h"

/* Appends `string` in quotes. Bytes that are not UTF-8 become U+FFFD. */
void fy_json_string(fy_text *json, const char *string);

#endif
