import cumsum;

// Numbers the connected parts of src that are not zero from 1, in the order of their first
// elements. Neighbours differ by 1 on at most `connectivity` axes.
pipeline label(in T src[n...][w], out U dst[n...][w] = i32, reduce(+) i64 count,
               i32 connectivity = 1)
requires (connectivity >= 1) {
    i64 sides... = 3;
    bool structure[sides...][3];
    connect(structure, connectivity);
    label_by(src, structure, dst, count);
}

// As label. Two elements are neighbours if `structure` is set at the step from either to the other.
pipeline label_by(in T src[n...][w], in bool structure[sides...][3], out U dst[n...][w] = i32,
                  reduce(+) i64 count)
requires (sides... == 3) {
    i64 rows... = n + (n.axis > 0);
    i64 words = rows.product * words_in_row(w);
    u32 marks[words];
    i64 ends[words], links[sides.product][2], halo;
    bool joins;
    list_links(structure, links, joins, halo, words_in_row(w), rows...);
    mark(src, marks, false, true, false);
    count_runs(marks, joins, ends);
    i64 numbers[words > 0 ? ends[words - 1] : 0], components;
    number_runs(marks, ends, links, joins, halo, numbers, components);
    count_labels(numbers[:components], count, most_labels((U)0));
    paint_numbers(dst, marks, ends, joins, numbers);
}

// Sets what is not zero in src, and the zeros from which no path of zeros leads out of it.
pipeline fill_holes(in T src[n...][w], out U dst[n...][w] = bool, i32 connectivity = 1)
requires (connectivity >= 1) {
    i64 sides... = 3;
    bool structure[sides...][3];
    connect(structure, connectivity);
    flood(src, src, structure, dst, FILLS, true);
}

// Sets what is not zero in src, and all that a path within `mask` leads to from there.
pipeline propagate(in T src[n...][w], in M mask[n...][w], out U dst[n...][w] = bool,
                   i32 connectivity = 1, bool border = false)
requires (connectivity >= 1) {
    i64 sides... = 3;
    bool structure[sides...][3];
    connect(structure, connectivity);
    flood(src, mask, structure, dst, GROWS, border);
}

// A flood starts from what is not zero in src, or from its zeros, and goes where `mask` is not zero.
// One that FILLS starts from neither, and goes where `mask` is zero.
const i32 GROWS = 0, SHRINKS = 1, FILLS = 2;

// `border` says whether it also starts from beyond src. dst is what it reaches if it GROWS, and
// otherwise the rest.
pipeline flood(in T src[n...][w], in M mask[n...][w], in bool structure[sides...][3],
               out U dst[n...][w], i32 kind, bool border)
requires (sides... == 3) {
    i64 rows... = n + (n.axis > 0);
    i64 words = rows.product * words_in_row(w);
    u32 marks[words], seeds[words], hits[words];
    i64 ends[words], links[sides.product][2], halo;
    bool joins;
    list_links(structure, links, joins, halo, words_in_row(w), rows...);
    mark(src, seeds, kind == SHRINKS, kind == GROWS, border);
    mark(mask, marks, kind == FILLS, kind != FILLS, false);
    count_runs(marks, joins, ends);
    i64 numbers[words > 0 ? ends[words - 1] : 0], components;
    bool is_reached[words > 0 ? ends[words - 1] : 0];
    number_runs(marks, ends, links, joins, halo, numbers, components);
    dilate_seeds(seeds, links, hits, border);
    reach_runs(marks, ends, joins, hits, numbers, components, is_reached);
    paint_reached(dst, marks, ends, joins, seeds, is_reached, kind != GROWS);
}

// ---- Marks ----

// All the work is on `marks`, which have a bit for each element. Every axis but the first ends in
// padding, so a neighbour is always the same number of words away, whatever the rank.
i64 words_in_row(i64 width) {
    return width / 32 + 1;
}

// The last three say which bits are set.
kernel mark(in T src[n...][w] zero, out u32 marks[words], bool zeros, bool others, bool padding)
for (i < n + (n.axis > 0)..., j < words_in_row(w)) {
    u32 word = 0, inside = 32 * j + 32 <= w ? ~0u : (1u << (w & 31)) - 1;
    for (i32 k = 0; k < 32; k++)
        word |= (u32)(src[i...][32 * j + k] != 0) << k;
    inside = i < n ? inside : 0...;
    i64 row = 0;
    row = row * (n + 1) + i...;
    marks[row * words_in_row(w) + j] =
        (zeros ? inside & ~word : 0) | (others ? word : 0) | (padding ? ~inside : 0);
}

// The marks that lie `step` further along the row than those of word `j`. It is -1, 0 or 1.
u32 shifted(in u32 marks[words], i64 j, i32 step) {
    return step < 0   ? marks[j] << 1 | marks[j - 1] >> 31
           : step > 0 ? marks[j] >> 1 | marks[j + 1] << 31
                      : marks[j];
}

i32 lowest_bit(u32 word) {
    return popcount(~word & (word - 1));
}

// ---- Structures ----

kernel connect(out bool structure[sides...], i32 connectivity) for (i < sides...) {
    i32 steps = 0;
    steps += i != 1...;
    structure[i...] = steps <= connectivity;
}

// A link is to one of the rows round an element's own, in C order. It has the distance in words,
// and a bit for each of the steps -1, 0 and 1 along that row that leads to a neighbour. `joins`
// says whether neighbours along the same row are joined, and none is over `halo` words away.
kernel list_links(in bool structure[sides...][3], out i64 links[count][2], out bool joins,
                  out i64 halo, i64 width, i64 rows...) {
    i64 farthest = 0;
    for (i32 d... = 0; d < 3; d++) {
        i64 k = 0, distance = 0;
        k = 3 * k + d...;
        distance = distance * rows + d - 1...;
        i32 steps = k == count / 2 ? 2 : 0;
        for (i32 x = 0; x < 3; x++)
            steps |= (structure[d...][x] | structure[2 - d...][2 - x]) << x;
        links[k][0] = steps ? distance * width : 0;
        links[k][1] = steps;
        bool may_meet = steps != 0;
        may_meet &= d == 1 | rows > 1 + (rows.axis > 0)...;
        farthest = max(farthest, may_meet ? distance * width : 0);
    }
    i32 middle... = 1;
    joins = structure[middle...][0] | structure[middle...][2];
    halo = farthest + 1;
}

// ---- Runs ----

// A run is a stretch of marks along a row, or without `joins`, a single mark. Runs are numbered in
// C order, and `ends` counts those that have begun by the end of each word.
pipeline count_runs(in u32 marks[words], bool joins, out i64 ends[words]) {
    u8 counts[words];
    count_starts(marks, joins, counts);
    cumsum(counts, ends);
}

kernel count_starts(in u32 marks[words] zero, bool joins, out u8 counts[words]) for (j < words) {
    counts[j] = popcount(marks[j] & ~(joins ? shifted(marks, j, -1) : 0));
}

// The run of a mark, given the word that it is in and that word's `ends`.
i64 run_of(u32 word, i64 end, bool joins, i32 bit) {
    u32 starts = word & ~(joins ? word << 1 : 0);
    return end - 1 - popcount(starts >> bit >> 1);
}

// ---- Union-find ----

// Runs make a forest, in which a run's parent lies `up` places before it, and a root has 0. So a
// component's root is its first run, and any part of `up` makes sense by itself.

// Drivers cut long loops short. An invocation gives up after so many steps, and is run again.
const i32 PATIENCE = 1024;

// No plain load would see what other invocations have stored. The indices of `up` are always in
// range, and min() lets the compiler see that.
u32 parent_of(inout u32 up[runs], u32 run) {
    return run - atomic_max(up[min(run, runs - 1)], 0);
}

// Gives a run's grandparent, which becomes its parent. A root gives itself.
u32 climb(inout u32 up[runs], u32 run) {
    u32 parent = parent_of(up, run), next = parent == run ? run : parent_of(up, parent);
    if (next != parent)
        atomic_max(up[min(run, runs - 1)], run - next);
    return next;
}

// One step in uniting the trees of two runs. They are united once the two are equal.
void approach(inout u32 up[runs], inout u32 a, inout u32 b) {
    u32 later = max(a, b);
    b = min(a, b);
    a = climb(up, later);
    if (a == later && atomic_compare_exchange(up[min(later, runs - 1)], 0, later - b) == 0)
        a = b;
}

// The marks of word `j` at which its runs must meet those that lie `step` along from word `across`.
// Two runs need to meet only once.
u32 meetings(in u32 marks[words], i64 j, i64 across, i32 steps, i32 step, bool joins) {
    u32 meets = steps >> (step + 1) & 1 ? marks[j] & shifted(marks, across, step) : 0;
    if (!joins)
        return meets;
    if (step == 0)
        return meets & ~(shifted(marks, j, -1) & shifted(marks, across, -1));
    return meets & (steps & 2 ? ~(marks[across] | shifted(marks, j, step)) : ~(meets << 1));
}

// Unites the runs of each word from `first` on with their neighbours in earlier rows. `base` is the
// first run of `up`. One loop takes all the steps, since nested ones take long to analyse at each
// launch, and make a GPU's threads wait for each other.
kernel link_runs(in u32 marks[words] zero, in i64 ends[words], in i64 links[count][2],
                 bool joins, i64 first, i64 base, inout u32 up[runs], inout u32 is_unfinished[1])
for (k < count / 2, j < words) requires (runs <= UINT32_MAX) {
    u32 own = marks[j], a = 0, b = 0;
    i32 steps = links[k][1];
    if (own == 0 | steps == 0 | j < first)
        return;
    i64 across = j + links[k][0];
    u32 meets[3], left = 0;
    for (const i32 step = -1; step <= 1; step++) {
        meets[step + 1] = meetings(marks, j, across, steps, step, joins);
        left += popcount(meets[step + 1]);
    }
    for (i32 t = 0; t < PATIENCE; t++) {
        if (a == b) {
            if (left-- == 0)
                return;
            i32 side = (meets[0] == 0) + ((meets[0] | meets[1]) == 0), step = side - 1;
            i32 bit = lowest_bit(meets[side]);
            meets[side] &= meets[side] - 1;
            i64 other = clamp(across + ((bit + step) >> 5), 0, words - 1);
            a = run_of(own, ends[j], joins, bit) - base;
            b = run_of(marks[other], ends[other], joins, (bit + step) & 31) - base;
        }
        approach(up, a, b);
    }
    atomic_exchange(is_unfinished[0], 1);
}

kernel point_at_roots(inout u32 up[runs], inout u32 is_unfinished[1]) for (r < runs) {
    u32 run = r, next = climb(up, run);
    for (i32 t = 0; t < PATIENCE && next != run; t++)
        next = climb(up, run = next);
    atomic_max(up[r], (u32)r - next);
    if (next != run)
        atomic_exchange(is_unfinished[0], 1);
}

pipeline join_runs(in u32 marks[words], in i64 ends[words], in i64 links[count][2], bool joins,
                   i64 first, i64 base, inout u32 up[runs]) {
    while (true) {
        u32 is_unfinished[1];
        clear(is_unfinished);
        link_runs(marks, ends, links, joins, first, base, up, is_unfinished);
        point_at_roots(up, is_unfinished);
        if (!is_unfinished[0])
            break;
    }
}

// ---- Numbering ----

// The columns of a cut: the first word and run after it, and the first that those may be linked to.
const i32 WORD = 0, RUN = 1, HALO_WORD = 2, HALO_RUN = 3;

// Gives each run its component's number.
//
// A forest that does not fit is cut into slabs, which are joined from the last to the first. Parents
// lie before their children, so no path then leads out of a slab and its halo. A second sweep, from
// the first slab, hands numbers on from each halo.
pipeline number_runs(in u32 marks[words], in i64 ends[words], in i64 links[count][2], bool joins,
                     i64 halo, out i64 numbers[runs], out i64 components) {
    i64 room = batch_bytes();
    i64 size = clamp(room / 16, 64, 1 << 30); // of a slab, in words and runs together
    i64 slabs = (words + runs) / size + 1;
    u32 up[runs];
    i64 cuts[slabs + 1][4];
    clear(up);
    if (slabs == 1) {
        join_runs(marks, ends, links, joins, 0, 0, up);
        number_roots(up, numbers, components);
        take_numbers(up, numbers, numbers);
    } else {
        find_cuts(ends, halo, size, cuts);
        for (t < slabs) {
            i64 s = slabs - 1 - t;
            join_runs(marks[cuts[s][HALO_WORD]:cuts[s + 1][WORD]],
                      ends[cuts[s][HALO_WORD]:cuts[s + 1][WORD]], links, joins,
                      cuts[s][WORD] - cuts[s][HALO_WORD], cuts[s][HALO_RUN],
                      up[cuts[s][HALO_RUN]:cuts[s + 1][RUN]]);
        }
        number_roots(up, numbers, components);
        for (s < slabs)
            take_numbers(up[cuts[s][RUN]:cuts[s + 1][RUN]],
                         numbers[cuts[s][HALO_RUN]:cuts[s + 1][RUN]],
                         numbers[cuts[s][RUN]:cuts[s + 1][RUN]]);
    }
}

kernel clear(out u32 dst[n]) for (i < n) {
    dst[i] = 0;
}

void cut_after(out i64 cut[4], in i64 ends[words], i64 j, i64 halo) {
    cut[WORD] = j + 1;
    cut[RUN] = ends[j];
    cut[HALO_WORD] = max(j + 1 - halo, 0);
    cut[HALO_RUN] = max(ends[j - halo] - 1, 0);
}

// The first cut stays as zeros.
kernel find_cuts(in i64 ends[words] zero, i64 halo, i64 size, out i64 cuts[count][4])
for (j < words) {
    i64 slab = (j + 1 + ends[j]) / size;
    if (j + ends[j - 1] < slab * size)
        cut_after(cuts[slab], ends, j, halo);
    if (j == words - 1)
        cut_after(cuts[count - 1], ends, j, halo);
}

pipeline number_roots(in u32 up[runs], out i64 numbers[runs], out i64 components) {
    u8 is_root[runs];
    mark_roots(up, is_root);
    cumsum(is_root, numbers);
    take_last(numbers, components);
}

kernel take_last(in i64 numbers[runs] zero, out i64 last) {
    last = numbers[runs - 1];
}

kernel mark_roots(in u32 up[runs], out u8 is_root[runs]) for (r < runs) {
    is_root[r] = up[r] == 0;
}

// `known` has the halo too. A parent is either in that, or a root.
kernel take_numbers(in u32 up[runs], in i64 known[all], out i64 numbers[runs]) for (r < runs) {
    numbers[r] = known[all - runs + r - up[r]];
}

// ---- Labels ----

// The type holds every whole number up to this one.
i64 most_labels(N sample) {
    return !is_float((N)0)   ? (sizeof(N) == 8 ? INT64_MAX : (N)2 == (N)1 ? 1 : (i64)(N)INFINITY)
           : sizeof(N) == 2 ? ((N)1e5f == INFINITY ? 2048 : 256)
                            : (i64)1 << (sizeof(N) == 4 ? 24 : 53);
}

kernel count_labels(in i64 numbers[labels], reduce(+) i64 count, i64 most_that_dst_holds)
requires (labels <= most_that_dst_holds) {
    count += labels;
}

kernel paint_numbers(out U dst[n...][w], in u32 marks[words], in i64 ends[words], bool joins,
                     in i64 numbers[runs])
for (i < n..., x < w) {
    i64 row = 0;
    row = row * (n + 1) + i...;
    i64 j = row * words_in_row(w) + (x >> 5);
    u32 word = marks[j];
    dst[i...][x] = word >> (x & 31) & 1 ? numbers[run_of(word, ends[j], joins, x & 31)] : 0;
}

// ---- Flooding ----

kernel dilate_seeds(in u32 seeds[words] fill(border ? ~0u : 0), in i64 links[count][2],
                    out u32 hits[words], bool border)
for (j < words) {
    u32 word = 0;
    for (i64 k = 0; k < count; k++)
        for (const i32 step = -1; step <= 1; step++)
            if (links[k][1] >> (step + 1) & 1)
                word |= shifted(seeds, j + links[k][0], step);
    hits[j] = word;
}

// Finds the runs of each component that has a mark among `hits`.
pipeline reach_runs(in u32 marks[words], in i64 ends[words], bool joins, in u32 hits[words],
                    in i64 numbers[runs], in i64 components, out bool is_reached[runs]) {
    u32 is_run_hit[runs], is_component_hit[components];
    hit_runs(marks, ends, joins, hits, is_run_hit);
    hit_components(is_run_hit, numbers, is_component_hit);
    spread_hits(is_component_hit, numbers, is_reached);
}

kernel hit_runs(in u32 marks[words], in i64 ends[words], bool joins, in u32 hits[words],
                out u32 is_hit[runs])
for (j < words) {
    u32 word = marks[j] & hits[j];
    for (word &= ~(joins ? word << 1 : 0); word != 0; word &= word - 1)
        is_hit[run_of(marks[j], ends[j], joins, lowest_bit(word))] = 1;
}

kernel hit_components(in u32 is_run_hit[runs], in i64 numbers[runs], out u32 is_hit[components])
for (r < runs) {
    if (is_run_hit[r])
        is_hit[numbers[r] - 1] = 1;
}

kernel spread_hits(in u32 is_hit[components], in i64 numbers[runs], out bool is_reached[runs])
for (r < runs) {
    is_reached[r] = is_hit[numbers[r] - 1];
}

kernel paint_reached(out U dst[n...][w], in u32 marks[words], in i64 ends[words], bool joins,
                     in u32 seeds[words], in bool is_reached[runs], bool inverts)
for (i < n..., x < w) {
    i64 row = 0;
    row = row * (n + 1) + i...;
    i64 j = row * words_in_row(w) + (x >> 5);
    u32 word = marks[j];
    bool is_set = word >> (x & 31) & 1 && is_reached[run_of(word, ends[j], joins, x & 31)];
    dst[i...][x] = (is_set | seeds[j] >> (x & 31) & 1) != inverts;
}
