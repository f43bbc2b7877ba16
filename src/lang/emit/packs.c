/* A run whose loads all come first and whose stores all come last. If the arrays are dense and
 * aligned, `wide` is true, and the items of a pack are neighbours that move in one access. If not,
 * neighbouring threads take neighbouring items, one by one and with any strides. */
#include "lang/emit/writer.h"

enum { WORD = 4 };

static ferry_type type_of(const fy_writer *writer, const fy_access *access) {
    return fy_stored_type(writer->plan->ir->arrays[access->array].type);
}

static ferry_type bits_of(ferry_type type) {
    return FERRY_U8 + __builtin_ctz((unsigned)ferry_type_size(type));
}

static const char *recast(fy_writer *writer, fy_term term, ferry_type type) {
    return fy_is_float(term.type) || fy_is_float(type) ? fy_bit_cast(writer, term, type)
                                                       : fy_convert(writer, term, type);
}

void fy_declare_wide(fy_writer *writer) {
    const fy_plan *plan = writer->plan;
    const char *wide = "p.dense != 0";
    for (int array = 0; array < plan->ir->array_count; array++)
        if (fy_pack_alignment(plan, array) > 1)
            wide = fy_string(writer, "%s && (%s%s & %d) == 0", wide,
                             writer->dialect->is_shader ? "" : "(u64)",
                             fy_array_name(writer, array), fy_pack_alignment(plan, array) - 1);
    fy_line(writer, "const bool wide = %s;", wide);
}

/* ---- By packs ---- */

/* One access moves a piece of a pack. */
static int piece_words(const fy_writer *writer, const fy_access *access) {
    return fy_pack_alignment(writer->plan, access->array) / WORD;
}

static int count_pieces(const fy_writer *writer, const fy_access *access) {
    return writer->plan->pack * (int)ferry_type_size(type_of(writer, access)) /
           fy_pack_alignment(writer->plan, access->array);
}

static const char *piece_type(fy_writer *writer, const fy_access *access) {
    int words = piece_words(writer, access);
    return words == 1 ? "u32" : fy_string(writer, "uint%d", words);
}

static const char *word_name(fy_writer *writer, const fy_access *access, int word) {
    int words = piece_words(writer, access);
    return words == 1 ? fy_string(writer, "piece%d", word)
                      : fy_string(writer, "piece%d.%c", word / words, "xyzw"[word % words]);
}

/* Opens a block, and returns the address of the element that is `distance` into the run. */
static const char *open_at(fy_writer *writer, const fy_access *access, const char *distance,
                           fy_path path) {
    const fy_plan *plan = writer->plan;
    fy_line(writer, "{\nconst %s %s = from + %s;", fy_type_word(plan->index_type),
            fy_index_name(writer, plan->inner), distance);
    return fy_locate(writer, access, path).address;
}

static const char *open_pack(fy_writer *writer, const fy_access *access, int first) {
    return open_at(writer, access, fy_string(writer, "%d * p.item_step", first), FY_PATH_DENSE);
}

static void load_pack(fy_writer *writer, const fy_access *access, int first) {
    ferry_type type = type_of(writer, access), bits = bits_of(type);
    int size = (int)ferry_type_size(type), words = piece_words(writer, access);
    const char *address = open_pack(writer, access, first), *kind = piece_type(writer, access);
    for (int piece = 0; piece < count_pieces(writer, access); piece++) {
        const char *at = fy_string(writer, "%s + %d", address, piece * words * WORD);
        fy_line(writer, "const %s piece%d = %s;", kind, piece,
                words == 1 ? fy_load_as(writer, access->array, FERRY_U32, at).text
                           : FY_FILL(writer, writer->dialect->load, "TA", kind, at));
    }
    for (int item = 0; item < writer->plan->pack; item++) {
        int byte = item * size;
        const char *low = word_name(writer, access, byte / WORD);
        const char *value = size > WORD ? fy_string(writer, "((u64)%s << 32 | %s)",
                                                    word_name(writer, access, byte / WORD + 1), low)
                                        : fy_string(writer, "(%s)(%s >> %d)", fy_type_word(bits),
                                                    low, byte % WORD * 8);
        fy_line(writer, "early%d[%d] = %s;", access->id, first + item,
                recast(writer, (fy_term){value, bits}, type));
    }
    fy_line(writer, "}");
}

/* Word `word` of the pack that begins with item `first`. */
static const char *gather_word(fy_writer *writer, const fy_access *access, int first, int word) {
    ferry_type type = type_of(writer, access);
    int size = (int)ferry_type_size(type);
    const char *all = NULL;
    for (int byte = word * WORD; byte < (word + 1) * WORD; byte += size) {
        fy_term item = {fy_string(writer, "late%d[%d]", access->id, first + byte / size), type};
        const char *part =
            fy_string(writer, "(u32)(%s >> %d) << %d", recast(writer, item, bits_of(type)),
                      byte % size * 8, byte % WORD * 8);
        all = all ? fy_string(writer, "%s | %s", all, part) : part;
    }
    return all;
}

static void store_pack(fy_writer *writer, const fy_access *access, int first) {
    int words = piece_words(writer, access);
    const char *address = open_pack(writer, access, first), *kind = piece_type(writer, access);
    for (int piece = 0; piece < count_pieces(writer, access); piece++) {
        const char *name = fy_string(writer, "piece%d", piece);
        const char *at = fy_string(writer, "%s + %d", address, piece * words * WORD);
        fy_line(writer, "%s %s;", kind, name);
        for (int word = piece * words; word < (piece + 1) * words; word++)
            fy_line(writer, "%s = %s;", word_name(writer, access, word),
                    gather_word(writer, access, first, word));
        if (words == 1)
            fy_write_store(writer, access->array, at, (fy_term){name, FERRY_U32});
        else
            fy_line(writer, "%s", FY_FILL(writer, writer->dialect->store, "TAV", kind, at, name));
    }
    fy_line(writer, "}");
}

/* ---- One by one ---- */

static void move_items(fy_writer *writer, const fy_access *access, bool is_store) {
    const fy_plan *plan = writer->plan;
    const char *type = fy_address_type(writer, writer->dialect->global);
    fy_line(writer, "%sitem_at = (%s)(%s);", type, type,
            open_at(writer, access, "0", FY_PATH_STRIDED));
    fy_line(writer, "%s\nfor (i32 item = 0; item < %d; item++) {", writer->dialect->unroll,
            plan->items);
    const char *address = "item_at";
    if (is_store)
        fy_write_store(
            writer, access->array, address,
            (fy_term){fy_string(writer, "late%d[item]", access->id), type_of(writer, access)});
    else
        fy_line(writer, "early%d[item] = %s;", access->id,
                fy_load(writer, access->array, address).text);
    fy_line(writer, "item_at += (%s)p.item_step * (%s)p.%s_stride%d;\n}\n}",
            fy_type_word(plan->offset_type), fy_type_word(plan->offset_type),
            fy_array_name(writer, access->array), fy_dense_axis(plan, access));
}

/* ---- Both ---- */

static void move_all(fy_writer *writer, const fy_access *const *accesses, int count,
                     bool is_store) {
    const fy_plan *plan = writer->plan;
    if (plan->pack > 1) {
        fy_line(writer, "if (wide) {");
        for (int i = 0; i < count; i++)
            for (int first = 0; first < plan->items; first += plan->pack)
                (is_store ? store_pack : load_pack)(writer, accesses[i], first);
        fy_line(writer, "} else {");
    }
    for (int i = 0; i < count; i++)
        move_items(writer, accesses[i], is_store);
    if (plan->pack > 1)
        fy_line(writer, "}");
}

static void declare_items(fy_writer *writer, const fy_access *access, const char *name) {
    fy_line(writer, "%s %s%d[%d];", fy_type_word(type_of(writer, access)), name, access->id,
            writer->plan->items);
}

void fy_write_packed_run(fy_writer *writer, const char *item_loop) {
    const fy_plan *plan = writer->plan;
    const fy_access *loads[FY_MAX_EARLY];
    int load_count = 0;
    for (int i = 0; i < plan->early_count; i++) {
        if (fy_dense_axis(plan, plan->early[i]) < 0) {
            fy_write_early_load(writer, plan->early[i], item_loop);
            continue;
        }
        declare_items(writer, plan->early[i], "early");
        loads[load_count++] = plan->early[i];
    }
    for (int i = 0; i < plan->late_count; i++)
        declare_items(writer, plan->late[i], "late");
    if (load_count > 0)
        move_all(writer, loads, load_count, false);
    fy_line(writer, "%s", item_loop);
    fy_write_invocation(writer, FY_PATH_DENSE);
    fy_line(writer, "}");
    if (plan->late_count > 0)
        move_all(writer, plan->late, plan->late_count, true);
}
