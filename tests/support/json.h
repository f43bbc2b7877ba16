/* A strict reader of JSON. Its calls fail the test on anything malformed or missing. */
#ifndef TESTS_SUPPORT_JSON_H
#define TESTS_SUPPORT_JSON_H

#include <stdbool.h>

/* A value is a pointer to its first character. This checks the whole text, and gives its value. */
const char *json_parse(const char *text);

/* The first item of an array, and the item after one; NULL at the end. */
const char *json_first(const char *array);
const char *json_next(const char *item);

/* NULL if the object has none. */
const char *json_member(const char *object, const char *key);
double json_number(const char *object, const char *key);

/* Whether the member is a string that is written as `text`, escapes and all. */
bool json_is(const char *object, const char *key, const char *text);

#endif
