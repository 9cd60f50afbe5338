// Attention on tensor cores, on K and V as they are stored.
//
// Both products are transposed, Sᵀ = K · Qᵀ and Oᵀ = Vᵀ · Pᵀ. So K and V are the operands in
// registers, decoded once for all of a block's rows, and few rows waste little. In the first
// product each warp takes 16 keys of a tile. In the second it takes some units of V.
//
// All warps share one softmax reference for each row. It is raised only when a weight would
// overflow f16, so that most tiles need no maximum across warps and no rescaling.
#include "attention/fragments.cuh"
#include "attention/mask.cuh"
#include "attention/rows.cuh"

namespace kernspec {

// A new reference gives the heaviest key a weight of 2^7, and stands until a weight passes 2^15.
constexpr float HEADROOM = 7.0f, HEAVIEST_WEIGHT = 32768.0f;

// Calls use(step, read(step)) for each step, with the reads LEAD steps early. The compiler moves no
// load across a store to shared memory or a wait for tensor cores, so it cannot do that itself.
template <int STEPS, int LEAD, class Read, class Use> DEVICE void read_ahead(Read read, Use use) {
    decltype(read(0)) inputs[STEPS];
    UNROLL for (int step = -LEAD; step < STEPS; ++step) {
        if (step + LEAD < STEPS) inputs[step + LEAD] = read(step + LEAD);
        if (step >= 0) use(step, inputs[step]);
    }
}

// MASKED   0 for no mask, or else the mask's alignment
// ROWS     of a block, a multiple of 8
// TERMS    2 to carry Q and the weights as sums of two halves, which is nearly as exact as f32
// SQUADS   of a block; a tile has 64 keys for each
// SIDES    squads that share their keys in the second product, each taking other units of V
// STAGES   tiles in shared memory
template <class Keys, class Values, int MASKED, bool CAPPED, int ROWS, int TERMS, int SQUADS, int SIDES, int STAGES>
struct MmaBlock {
    static constexpr int WARPS = SQUAD * SQUADS, THREADS = WARPS * WARP, KEYS = 16 * WARPS;
    static constexpr int COLUMNS = ROWS * TERMS, TILES = COLUMNS / 8, ROW_TILES = ROWS / 8;
    static constexpr int SHARERS = SQUAD * SIDES;  // warps among which V's units are shared out
    static constexpr int OWN_UNITS = (Values::UNITS + SHARERS - 1) / SHARERS;
    static constexpr int OWN_SUMS = (COLUMNS + 16 * SQUAD - 1) / (16 * SQUAD);
    static constexpr int QUERY_PANELS = (Keys::UNITS + 1) / 2;
    static constexpr int LEAD = ROWS < 128 ? 2 : 1;  // steps that reads run ahead, as registers allow
    using Operand = Panels<COLUMNS>;
    using Mask = StagedMask<ROWS, KEYS, MASKED ? MASKED : CHUNK, THREADS>;
    using Scores = float[TILES][4];

    // The staged tiles of the mask follow. impl/dispatch/attention_mma.py adds up the same sizes.
    struct alignas(CHUNK) Shared {
        union {
            struct {
                u8 queries[QUERY_PANELS * Operand::BYTES], weights[SQUADS * Operand::BYTES];
                u8 keys[STAGES][KEYS * Keys::PITCH], values[STAGES][KEYS * Values::PITCH];
            } loop;
            float output[SQUADS / SIDES][ROWS][Values::UNITS * UNIT + 4];  // 4 avoids conflicts
        };
        float references[ROWS], factors[ROWS], slopes[ROWS];
        int mask_offsets[ROWS];
        float partial[WARPS][ROWS];  // each warp's maxima, and in the end each squad's sums
    };

    const AttentionArguments& a;
    const Work<ROWS, KEYS> work{a};
    Shared& shared = *dynamic_shared<Shared>();
    // The shuffle tells the compiler that a warp's lanes agree.
    const u32 lane = lane_index(), warp = shuffle(warp_index(), 0), squad = warp / SQUAD;
    const Keys keys{a.k, a.k_extent, work.key_offset(0), a.k_key, a.keys};
    const Values values{a.v, a.v_extent, work.value_offset(0), a.v_key, a.keys};
    const Mask mask{work, dynamic_shared<u8>(sizeof(Shared))};
    const Operand queries{shared.loop.queries}, weights{shared.loop.weights};
    float output[OWN_UNITS][2][TILES][4] = {};
    float sums[OWN_SUMS][4] = {};

    DEVICE explicit MmaBlock(const AttentionArguments& arguments) : a(arguments) {}

    // K and V take turns in the queue, and each is fetched again as soon as its place is free.
    DEVICE void run() {
        CopyQueue queue;
        Queries<typename Keys::Format, Keys::VALUES, ROWS, WARPS> fetched(work);
        const int start = work.first_key(), step = work.key_step();
        NO_UNROLL for (int stage = 0; stage < STAGES; ++stage) {
            fetch_keys(queue, start + stage * step, stage);
            fetch_values(queue, start + stage * step, stage);
        }
        prepare_rows(fetched);

        constexpr int AHEAD = 2 * (STAGES - 1);  // batches behind the one that is needed next
        for (int key = start, stage = 0, last_stage = 0; key < a.keys; key += step) {
            if (key == start) queue.wait<AHEAD + 1>();
            else queue.wait<AHEAD>();
            const bool visible = sync_block_any(!MASKED || mask.shows_any(stage));
            if (key != start) fetch_values(queue, key + (STAGES - 1) * step, last_stage);

            Scores logits;
            bool stale = false;
            if (visible) {
                multiply_keys(logits, stage);
                stale = weigh_scores(logits, key, stage);
            }
            queue.wait<AHEAD>();
            stale = sync_block_any(stale);
            fetch_keys(queue, key + STAGES * step, stage);
            if (stale) {
                raise_references(logits);
                weigh_logits(logits);
                sync_block();
            }
            if (visible) multiply_values(stage);
            last_stage = stage;
            stage = stage + 1 == STAGES ? 0 : stage + 1;
        }
        write_results();
    }

    DEVICE void fetch_keys(CopyQueue& queue, int first_key, int stage) {
        if (first_key < a.keys) {
            if constexpr (MASKED) mask.fetch(queue, first_key, stage);
            keys.fetch(queue, shared.loop.keys[stage], first_key);
        }
        queue.end_batch();
    }

    DEVICE void fetch_values(CopyQueue& queue, int first_key, int stage) {
        if (first_key < a.keys) values.fetch(queue, shared.loop.values[stage], first_key);
        queue.end_batch();
    }

    template <class Fetched> DEVICE void prepare_rows(Fetched& fetched) {
        if (const int index = thread_x(); index < ROWS) {
            const Row row = work.row(index);
            shared.references[index] = Softmax{}.reference;
            shared.slopes[index] = mask_slope(a, row.head);
            if constexpr (MASKED) shared.mask_offsets[index] = mask.offset_of(index);
        }
        fetched.template hand_over<Keys::UNITS * UNIT>([&](int row, int position, float value) {
            const int slot = slot_of<typename Keys::Format>(position);
            const half rounded = to_half(value);
            store(queries.at(row, slot), rounded);
            if constexpr (TERMS == 2) store(queries.at(ROWS + row, slot), to_half(value - to_float(rounded)));
        });
        publish_panels();
    }

    // The entries of a table by row that belong to this lane's two columns of a tile.
    DEVICE Floats2 own_two(const float* table, int tile) const {
        return load<Floats2>(table + tile % ROW_TILES * 8 + lane % 4 * 2);
    }

    // While tensor cores use one unit, the next is expanded and the one after it is read.
    template <class Rows, bool KEYS_DOWN, int STEPS, class Read, class Use>
    static DEVICE void multiply_units(Read read, Use use) {
        read_ahead<STEPS, 1>(read, [&](int step, const PackedUnit& packed) {
            UnitFragments fragments;
            Rows::template expand_unit<KEYS_DOWN>(packed, fragments);
            begin_products();
            UNROLL for (int part = 0; part < 2; ++part) use(step, part, fragments[part]);
            if (step + 1 < STEPS) end_products<1>();
            else end_products<0>();
        });
    }

    DEVICE void multiply_keys(Scores& scores, int stage) const {
        const u8* rows = shared.loop.keys[stage] + 16 * warp * Keys::PITCH;
        multiply_units<Keys, true, Keys::UNITS>(
            [&](int unit) { return keys.read_keys(rows, unit); },
            [&](int unit, int part, const half2 (&fragment)[4]) {
                const int depth = unit * UNIT + 16 * part;
                if (depth < Keys::VALUES) multiply(scores, fragment, queries, depth, depth > 0);
            });
        collect(scores);
    }

    // Stores the weights of 8 rows, and returns this lane's heaviest.
    DEVICE float weigh(const float (&logits)[4], int rows, Floats2 references) const {
        float w[4];
        UNROLL for (int i = 0; i < 4; ++i) w[i] = Softmax{references.at[i % 2]}.weight(logits[i]);
        const float heaviest = maximum(maximum(w[0], w[1]), maximum(w[2], w[3]));
        UNROLL for (int term = 0; term < TERMS; ++term) {
            const half2 upper = to_half2(w[0], w[1]), lower = to_half2(w[2], w[3]);
            store_fragment(weights.from(term * ROWS + 8 * rows), 16 * warp, upper, lower);
            w[0] -= to_float(low(upper)), w[1] -= to_float(high(upper));
            w[2] -= to_float(low(lower)), w[3] -= to_float(high(lower));
        }
        return heaviest;
    }

    // Turns scores into logits, stores their weights, and tells whether one of those is too heavy.
    DEVICE bool weigh_scores(Scores& scores, int first_key, int stage) const {
        const Logits<CAPPED> logits(a);
        const int present = a.keys - first_key - int(16 * warp + lane / 4);
        const float presence[2] = {present > 0 ? 0.0f : -infinity(), present > 8 ? 0.0f : -infinity()};
        struct Inputs { half2 biases[2]; Floats2 slopes, references; };
        float heaviest = 0.0f;
        read_ahead<ROW_TILES, LEAD>(
            [&](int rows) {
                Inputs inputs = {{}, own_two(shared.slopes, rows), own_two(shared.references, rows)};
                if constexpr (MASKED) mask.read(inputs.biases, stage, shared.mask_offsets + 8 * rows, 16 * warp);
                return inputs;
            },
            [&](int rows, const Inputs& inputs) {
                UNROLL for (int i = 0; i < 4; ++i) {
                    float& score = scores[rows][i];
                    if constexpr (TERMS == 2) score += scores[ROW_TILES + rows][i];
                    const half bias = i % 2 ? high(inputs.biases[i / 2]) : low(inputs.biases[i / 2]);
                    score = MASKED ? logits.of(score, presence[i / 2], bias, inputs.slopes.at[i % 2])
                                   : logits.of(score, presence[i / 2]);
                }
                heaviest = maximum(heaviest, weigh(scores[rows], rows, inputs.references));
            });
        publish_panels();
        return heaviest > HEAVIEST_WEIGHT;
    }

    DEVICE void weigh_logits(const Scores& logits) const {
        read_ahead<ROW_TILES, LEAD>([&](int rows) { return own_two(shared.references, rows); },
                                 [&](int rows, Floats2 references) { weigh(logits[rows], rows, references); });
        publish_panels();
    }

    DEVICE void raise_references(const Scores& logits) {
        UNROLL for (int i = 0; i < 2 * ROW_TILES; ++i) {
            float most = maximum(logits[i / 2][i % 2], logits[i / 2][i % 2 + 2]);
            UNROLL for (int step = 4; step < WARP; step *= 2) most = maximum(most, shuffle_xor(most, step));
            if (lane < 4) shared.partial[warp][i / 2 * 8 + 2 * lane + i % 2] = most;
        }
        sync_block();
        if (const int row = thread_x(); row < ROWS) {
            float most = shared.partial[0][row];
            UNROLL for (int other = 1; other < WARPS; ++other) most = maximum(most, shared.partial[other][row]);
            Softmax softmax{shared.references[row]};
            shared.factors[row] = softmax.raise(most - HEADROOM);
            shared.references[row] = softmax.reference;
        }
        sync_block();
        UNROLL for (int tile = 0; tile < TILES; ++tile) {
            const Floats2 factors = own_two(shared.factors, tile);
            UNROLL for (int i = 0; i < 8 * OWN_UNITS; ++i) output[i / 8][i / 4 % 2][tile][i % 4] *= factors.at[i % 2];
        }
        UNROLL for (int i = 0; i < 2 * OWN_SUMS; ++i) {
            sums[i / 2][i % 2 * 2] *= shared.factors[summed_column(i / 2, lane / 4 + i % 2 * 8) % ROWS];
        }
    }

    // A squad sums the weights of its own keys, by a product with ones. Its warps take 16 columns
    // in turn, which needs fewer registers than a sum for each column in each thread.
    DEVICE u32 summed_column(int turn, u32 index) const { return 16 * (SQUAD * turn + warp % SQUAD) + index; }

    DEVICE void sum_weights() {
        const half2 ones[2] = {{0x3C003C00}, {0x3C003C00}};
        UNROLL for (int turn = 0; turn < OWN_SUMS; ++turn) {
            if (summed_column(turn, 0) >= COLUMNS) break;
            const u32 column = least<u32>(summed_column(turn, lane % 16), COLUMNS - 1);
            UNROLL for (int step = 0; step < SQUAD; ++step) {
                half2 fragment[4];
                load_matrices<false>(fragment, weights.at(column, 16 * (SQUAD * squad + step) + lane / 16 * 8));
                mma(sums[turn], fragment, ones);
            }
        }
    }

    DEVICE u32 own_unit(int turn) const { return turn * SHARERS + warp % SHARERS; }

    DEVICE void multiply_values(int stage) {
        sum_weights();
        const u32 first_squad = squad / SIDES * SIDES;
        const Operand own_weights{weights.start + first_squad * Operand::BYTES};
        const u8* rows = shared.loop.values[stage] + 16 * SQUAD * first_squad * Values::PITCH;
        multiply_units<Values, false, SHARERS * OWN_UNITS>(
            [&](int step) {
                // A warp with no unit left must still join its squad's product.
                const u32 unit = own_unit(step % OWN_UNITS);
                const u32 existing = Values::UNITS % SHARERS == 0 ? unit : least<u32>(unit, Values::UNITS - 1);
                return values.read_values(rows + step / OWN_UNITS * 16 * Values::PITCH, existing);
            },
            [&](int step, int part, const half2 (&fragment)[4]) {
                multiply(output[step % OWN_UNITS][part], fragment, own_weights, step / OWN_UNITS * 16, true);
            });
        UNROLL for (int i = 0; i < 2 * OWN_UNITS; ++i) collect(output[i / 2][i % 2]);
    }

    DEVICE void write_results() {
        sync_block();
        UNROLL for (int turn = 0; turn < OWN_UNITS; ++turn) {
            if (own_unit(turn) >= Values::UNITS) break;
            UNROLL for (int i = 0; i < 8 * ROW_TILES; ++i) {
                const int rows = i / 8, part = i / 4 % 2, entry = i % 4;
                float value = output[turn][part][rows][entry];
                if constexpr (TERMS == 2) value += output[turn][part][ROW_TILES + rows][entry];
                const int slot = own_unit(turn) * UNIT + 16 * part + entry / 2 * 8 + lane / 4;
                shared.output[squad / SIDES][8 * rows + lane % 4 * 2 + entry % 2][slot] = value;
            }
        }
        UNROLL for (int i = 0; i < 2 * OWN_SUMS; ++i) {
            const u32 column = summed_column(i / 2, lane / 4 + i % 2 * 8);
            if (lane % 4 != 0 || column >= COLUMNS) continue;
            shared.partial[squad * TERMS + column / ROWS][column % ROWS] = sums[i / 2][i % 2 * 2];
        }
        sync_block();
        using V = typename Values::Format;
        const auto softmax_of = [&](int row) {
            Softmax softmax{shared.references[row]};
            UNROLL for (int i = 0; i < SQUADS * TERMS; ++i) softmax.sum += shared.partial[i][row];
            return softmax;
        };
        write_rows<V, Values::VALUES, ROWS, WARPS>(work, softmax_of, [&](int row, int position) {
            float value = shared.output[0][row][slot_of<V>(position)];
            UNROLL for (int i = 1; i < SQUADS / SIDES; ++i) value += shared.output[i][row][slot_of<V>(position)];
            return value;
        });
    }
};

// BLOCKS is how many blocks the registers of a multiprocessor must hold. SHARED_BYTES is what the
// dispatcher reserves before the mask.
template <class K, class V, int K_SIZE, int V_SIZE, int K_ALIGNMENT, int V_ALIGNMENT, int MASKED, bool CAPPED,
          int ROWS, int TERMS, int SQUADS, int SIDES, int STAGES, int BLOCKS, int SHARED_BYTES>
KERNEL(SQUADS * SQUAD * WARP, BLOCKS) attention_mma(const AttentionArguments a) {
    constexpr int KEYS = 16 * SQUAD * SQUADS, THREADS = SQUADS * SQUAD * WARP;
    using Keys = Cache<K, K_SIZE, K_ALIGNMENT, KEYS, THREADS>;
    using Values = Cache<V, V_SIZE, V_ALIGNMENT, KEYS, THREADS>;
    using Block = MmaBlock<Keys, Values, MASKED, CAPPED, ROWS, TERMS, SQUADS, SIDES, STAGES>;
    static_assert(sizeof(typename Block::Shared) == SHARED_BYTES);
    Block block(a);
    wait_for_previous_launch();
    let_next_launch_start();
    block.run();
}

}  // namespace kernspec
