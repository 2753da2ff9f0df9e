// The names that the statements in cases.txt use. Nothing here is linked or run.
#include <array>
#include <rope.hpp>
#include <span>
#include <vector>

using namespace ropekit;
using Rope = RotaryEmbedding<float, RopeKind::SplitHalf>;

extern const Config config;
extern const Rope rope;
extern const ComputedRope<float> computed;
extern const ComputedRope<double> double_rope;
extern const TableRope<float> table_rope;
extern const GgmlRope ggml_args;

extern const View<float> q, k;
extern const View<const float> constant;
extern const View<double> doubles;
extern const View<float16> cache;
extern const View<q8_0> quantised;
extern const RowTable<float> rows;

extern float* pointer;
extern std::vector<float> buffer, weights;
extern std::vector<std::int32_t> positions, slots;
extern std::vector<std::uint32_t> unsigned_list;

template <class T>
T* pointer_to();
void move_head(Index batch, Index head, Index token, float* values);

#ifdef __x86_64__
using CompilersHalf = _Float16;
#else
using CompilersHalf = __fp16;
#endif
