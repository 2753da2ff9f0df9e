// The neighbours of the mistakes in cases.txt, which must compile.
#include "context.hpp"

void temporaries_that_last_long_enough() {
  rope.apply(q, std::vector<int>{0});
  rope.apply_qk(q, fused(k, into(cache), to_slots(std::vector<int>{0})), std::array<int, 1>{0});
  rope.apply(k, into(cache), std::array<int, 1>{0}, to_slots(std::vector<int>{0}));
  rope.shift(k, std::vector<int>{-1});
  rope.apply(k, converted_from(computed, std::vector<int>{0}, std::vector<int>{1}));
  Rope(config).apply(q, starting_at(positions.size()));
}

void temporaries_that_own_nothing() {
  rope.apply(heads_first(std::span(buffer), 1, 1, 2), positions, RmsNorm{std::span(weights)});
  rope.prepare(k, into(cache), std::span(positions), to_slots(std::span(slots)))(0, 0, 0);
  rope.prepare(q, position_list(positions.data(), 1), RmsNorm{Weights{pointer, 2}})(0, 0, 0);
  rope.prepare(k, shifted_by(-1), RmsNorm{no_weights})(0, 0, 0);
}

void numbers_and_formats() {
  rope.apply(q, unsigned_list);
  computed.shift(k, 0.5);
  as<float16>(pointer_to<CompilersHalf>());
  as<bfloat16>(pointer_to<const std::uint16_t>());
  as<float8_e4m3>(pointer_to<void>());
  as<q8_0>(pointer_to<char>());
}
