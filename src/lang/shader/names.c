/* Scopes, and the names that are printed. */
#include "lang/shader/reader.h"

#include <stdio.h>

enum { PREFIX_ROOM = 16, DEEPEST_NESTING = 4 * FY_MAX_HEIGHT + 2 * FY_MAX_NESTING };

const fy_sh_meaning *fy_sh_look_up_in(fy_sh_translation *whole, const fy_sh_index *index,
                                      const char *name) {
    const fy_sh_entry *entry = fy_sh_find_entry(index, name, strlen(name));
    if (entry && !entry->definition->is_begun)
        fy_sh_read_definition(whole, entry->definition);
    return entry ? entry->meaning : NULL;
}

const fy_sh_meaning *fy_sh_look_up(fy_sh_reader *r, const fy_name *name) {
    if (r->locals[name->id])
        return &r->locals[name->id]->meaning;
    const fy_sh_meaning *own = fy_sh_look_up_in(r->whole, r->definition->index, name->text);
    return own ? own : fy_sh_look_up_in(r->whole, r->whole->library, name->text);
}

void fy_sh_define(fy_sh_reader *r, const fy_token *name, fy_sh_meaning meaning) {
    fy_sh_local *local = FY_SH_MAKE(r, fy_sh_local, 1);
    int id = name->name->id;
    *local = (fy_sh_local){meaning, id, r->locals[id], r->latest};
    if (r->function) {
        r->locals[id] = r->latest = local;
        return;
    }
    fy_sh_entry *entry = fy_sh_find_entry(r->definition->index, name->text, (size_t)name->length);
    if (!entry || entry->definition != r->definition)
        FY_SH_REJECT(r, "this definition of '%s' is not complete", name->text);
    entry->meaning = &local->meaning;
}

void fy_sh_end_scope(fy_sh_reader *r, const fy_sh_local *mark) {
    for (; r->latest != mark; r->latest = r->latest->previous)
        r->locals[r->latest->name] = r->latest->hidden;
}

const char *fy_sh_rename(fy_sh_reader *r, const char *name) {
    char *renamed = FY_SH_MAKE(r, char, strlen(name) + PREFIX_ROOM);
    char *end = renamed + snprintf(renamed, PREFIX_ROOM, "v%d_", r->whole->name_count++);
    for (; *name; name++)
        if (*name != '_' || end[-1] != '_') /* GLSL reserves two in a row */
            *end++ = *name;
    return renamed;
}

fy_sh_variable *fy_sh_add_variable(fy_sh_reader *r, fy_sh_variables *list, const char *name,
                                   fy_sh_type type) {
    fy_sh_variable *variable = FY_SH_MAKE(r, fy_sh_variable, 1);
    *variable = (fy_sh_variable){fy_sh_rename(r, name), type, .spelling = name};
    *(list->last ? &list->last->next : &list->first) = variable;
    list->last = variable;
    list->count++;
    return variable;
}

void fy_sh_nest(fy_sh_reader *r) {
    if (++r->whole->nesting > DEEPEST_NESTING)
        FY_SH_REJECT(r, "this is nested more than %d deep", DEEPEST_NESTING);
}
