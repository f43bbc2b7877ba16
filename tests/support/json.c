#include "support/json.h"

#include "support/test.h"

#include <stdlib.h>
#include <string.h>

static const char *past_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

static const char *past_mark(const char *at, char mark) {
    if (*at != mark)
        fail_with("expected '%c' in JSON at: %.40s", mark, at);
    return past_space(at + 1);
}

static const char *past_string(const char *at) {
    require(*at == '"');
    for (at++; *at != '"'; at++) {
        require((unsigned char)*at >= ' ');
        if (*at != '\\')
            continue;
        at++;
        require(*at && strchr("\"\\/bfnrtu", *at));
        require(*at != 'u' || strspn(at + 1, "0123456789abcdefABCDEF") >= 4);
    }
    return past_space(at + 1);
}

static const char *past_digits(const char *at) {
    size_t count = strspn(at, "0123456789");
    if (count == 0)
        fail_with("expected a digit in JSON at: %.40s", at);
    return at + count;
}

static const char *past_number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : past_digits(at);
    if (*at == '.')
        at = past_digits(at + 1);
    if (*at == 'e' || *at == 'E')
        at = past_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return past_space(at);
}

static const char *past_value(const char *at) {
    static const char *const words[] = {"true", "false", "null"};
    for (int i = 0; i < 3; i++)
        if (strncmp(at, words[i], strlen(words[i])) == 0)
            return past_space(at + strlen(words[i]));
    if (*at != '{' && *at != '[')
        return *at == '"' ? past_string(at) : past_number(at);
    char end = *at == '{' ? '}' : ']';
    at = past_space(at + 1);
    for (bool is_first = true; *at != end; is_first = false) {
        at = is_first ? at : past_mark(at, ',');
        at = past_value(end == '}' ? past_mark(past_string(at), ':') : at);
    }
    return past_mark(at, end);
}

const char *json_parse(const char *text) {
    text = past_space(text);
    require(*past_value(text) == '\0');
    return text;
}

const char *json_first(const char *array) {
    require(array);
    const char *at = past_mark(array, '[');
    return *at == ']' ? NULL : at;
}

const char *json_next(const char *item) {
    const char *at = past_value(item);
    return *at == ',' ? past_space(at + 1) : NULL;
}

static bool is_string(const char *at, const char *text) {
    size_t length = strlen(text);
    return *at == '"' && strncmp(at + 1, text, length) == 0 && at[length + 1] == '"';
}

const char *json_member(const char *object, const char *key) {
    require(object);
    for (const char *at = past_mark(object, '{'); at && *at != '}';) {
        const char *value = past_mark(past_string(at), ':');
        if (is_string(at, key))
            return value;
        at = json_next(value);
    }
    return NULL;
}

double json_number(const char *object, const char *key) {
    const char *value = json_member(object, key);
    if (!value)
        fail_with("no \"%s\" in: %.200s", key, object);
    past_number(value);
    return strtod(value, NULL);
}

bool json_is(const char *object, const char *key, const char *text) {
    const char *value = json_member(object, key);
    return value && is_string(value, text);
}
