#include "workload.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <random>
#include <ropekit/element.hpp>

namespace bench {
namespace {

constexpr Index block = 32;

// Calls `use` with `data` as a pointer to the type's elements. Q8 has none.
template <class Use>
void with_elements(Type type, void* data, const Use& use) {
  if (type == Type::F32) use(static_cast<float*>(data));
  if (type == Type::F16) use(static_cast<ropekit::float16*>(data));
  if (type == Type::BF16) use(static_cast<ropekit::bfloat16*>(data));
  if (type == Type::F64) use(static_cast<double*>(data));
  if (type == Type::Fp8) use(static_cast<ropekit::float8_e4m3*>(data));
}

template <class T>
using RealFor = std::conditional_t<std::is_same_v<T, double>, double, float>;

std::vector<const Plain*>& enrolled() {
  static std::vector<const Plain*> all;
  return all;
}

}  // namespace

const char* name(Type type) {
  constexpr const char* names[] = {"f32", "f16", "bf16", "f64", "fp8", "q8_0"};
  return names[static_cast<int>(type)];
}

std::size_t bytes_in(Type type, Index elements) {
  constexpr Index per_block[] = {128, 64, 64, 256, 32, sizeof(ropekit::q8_0)};
  return static_cast<std::size_t>(elements * per_block[static_cast<int>(type)] / block);
}

void store(Type type, void* data, Index first, Index count, const double* values) {
  with_elements(type, data, [&](auto* to) {
    using T = std::remove_pointer_t<decltype(to)>;
    for (Index i = 0; i < count; ++i) to[first + i] = static_cast<T>(static_cast<RealFor<T>>(values[i]));
  });
  for (Index i = 0; type == Type::Q8 && i < count; ++i) {
    ropekit::q8_0& to = static_cast<ropekit::q8_0*>(data)[(first + i) / block];
    to.scale = ropekit::float16(1.0F / 127);
    to.values[i % block] = static_cast<std::int8_t>(std::lround(values[i] * 127));
  }
}

void load(Type type, const void* data, Index first, Index count, double* values) {
  with_elements(type, const_cast<void*>(data), [&](auto* from) {
    using T = std::remove_pointer_t<decltype(from)>;
    for (Index i = 0; i < count; ++i) values[i] = static_cast<RealFor<T>>(from[first + i]);
  });
  for (Index i = 0; type == Type::Q8 && i < count; ++i) {
    const ropekit::q8_0& from = static_cast<const ropekit::q8_0*>(data)[(first + i) / block];
    values[i] = static_cast<float>(from.scale) * static_cast<float>(from.values[i % block]);
  }
}

Buffer::Buffer(Type type, Index count, std::size_t skew) : memory_(bytes_in(type, count) + 4 * half_page) {
  char* start = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % (2 * half_page) + skew;
  data_ = start;
  std::minstd_rand random(1);
  std::vector<double> values(static_cast<std::size_t>(std::min(count, 127 * block)));
  for (double& value : values) value = static_cast<double>(random() % 2000) / 1000 - 0.9995;
  const auto period = static_cast<Index>(values.size());
  store(type, start, 0, period, values.data());
  for (Index at = period; at < count; at += period)
    std::memcpy(start + bytes_in(type, at), start, bytes_in(type, std::min(period, count - at)));
}

const void* table_of(Type type, Index rotary_dim) {
  static std::map<std::pair<Type, Index>, Buffer> tables;
  const auto [entry, is_new] = tables.try_emplace({type, rotary_dim}, type, max_position * rotary_dim);
  const Index pairs = rotary_dim / 2;
  std::vector<double> row(static_cast<std::size_t>(rotary_dim)), frequency;
  for (Index j = 0; j < pairs; ++j)
    frequency.push_back(std::pow(base, -static_cast<double>(j) / static_cast<double>(pairs)));
  for (Index position = 0; is_new && position < max_position; ++position) {
    for (std::size_t j = 0; j < frequency.size(); ++j) {
      const double angle = static_cast<double>(position) * frequency[j];
      row[j] = std::cos(angle);
      row[frequency.size() + j] = std::sin(angle);
    }
    store(type, entry->second.data(), position * rotary_dim, rotary_dim, row.data());
  }
  return entry->second.data();
}

std::vector<std::int32_t> positions_of(Index count, bool scattered) {
  std::minstd_rand random(2);
  std::vector<std::int32_t> positions(static_cast<std::size_t>(count));
  Index next = 3000;
  for (std::int32_t& position : positions)
    position = static_cast<std::int32_t>((scattered ? static_cast<Index>(random()) : next++) % max_position);
  return positions;
}

std::string Workload::shape() const {
  return std::to_string(heads) + "x" + std::to_string(seq) + "x" + std::to_string(head_dim) +
         (rotary_dim < head_dim ? ",rotary" + std::to_string(rotary_dim) : "");
}

std::string Workload::name() const {
  return shape() + "/" + bench::name(type) + (interleaved ? "/interleaved" : "/split");
}

bool enroll(const Plain* plain) {
  enrolled().push_back(plain);
  return true;
}

std::vector<const Plain*> plain_builds(Build build) {
  std::vector<const Plain*> found;
  for (const Plain* plain : enrolled()) {
    if (plain->build == build) found.push_back(plain);
  }
  return found;
}

}  // namespace bench
