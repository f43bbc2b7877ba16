#include "base/json.h"

/* The bytes in the UTF-8 character at `at`, or 0 if it is malformed. */
static int character_length(const unsigned char *at) {
    if (at[0] < 0x80)
        return 1;
    int length = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
    int low = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    int high = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    for (int i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (at[i] < low || at[i] > high)
            return 0;
    return length;
}

void fy_json_string(fy_text *json, const char *string) {
    fy_text_print(json, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        int length = character_length(at);
        if (*at == '"' || *at == '\\')
            fy_text_print(json, "\\%c", *at);
        else if (*at < ' ' || length == 0)
            fy_text_print(json, "\\u%04x", length ? *at : 0xfffd);
        else
            fy_text_append(json, at, (size_t)length);
        at += length ? length : 1;
    }
    fy_text_print(json, "\"");
}
