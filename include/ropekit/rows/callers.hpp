// The row source that reads the caller's table.
#pragma once

#include "../call/geometry.hpp"
#include "../row_table.hpp"
#include "token_rows.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// One of a table's arrays as a view, so that the checks on views serve.
template <class T>
ROPEKIT_INLINE View<T> as_view(const RowTable<T>& table, T* data) {
  return {data, 1, table.pairs, table.rows, 1, 0, table.step, table.row_stride};
}
template <class T>
ROPEKIT_INLINE View<T> as_view(const FullRows<T>& full, T* data) {
  return {data, 1, 1, full.rows, full.head_dim, 0, 0, full.head_dim};
}

template <class Layout>
bool check_arrays(Status& status, const Layout& table) {
  if (table.rows < 0) return refuse(status, "the table has {} rows; that may not be negative", table.rows);
  if (table.rows == 0) return true;
  if (table.cos == nullptr || table.sin == nullptr) return refuse(status, "the table's cos or sin is null");
  return check_strides(status, "the table, whose step and row_stride stand as head and seq", as_view(table, table.cos));
}

template <class T>
bool check_table(Status& status, const RowTable<T>& table, const Geometry& geometry) {
  if (table.pairs == 2 * geometry.pairs || table.pairs == geometry.head_dim) {
    return refuse(status,
                  "the table has {} pairs, as many as there are elements. For cos and sin with a value per element, as "
                  "transformers has them, pass full_rows(cos, sin, rows, {})",
                  table.pairs, table.pairs);
  }
  if (table.pairs != geometry.pairs) {
    return refuse(status, "the table has {} pairs; rotary_dim / 2 is {}", table.pairs, geometry.pairs);
  }
  return check_arrays(status, table);
}
template <class T>
bool check_table(Status& status, const FullRows<T>& full, const Geometry& geometry) {
  if (full.head_dim != geometry.head_dim && full.head_dim != 2 * geometry.pairs) {
    return refuse(status, "the rows have head_dim {}; the config's is {}, and its rotary_dim {}", full.head_dim,
                  geometry.head_dim, 2 * geometry.pairs);
  }
  return check_arrays(status, full);
}

// Packs one row's cos and sin, which are every `step`th value of T, as Real.
template <class T>
struct GatherRow {
  using Real = RealOf<T>;

  template <class L>
  ROPEKIT_INLINE static void run(const Byte* cos, const Byte* sin, Index step, Index length, Byte* out) {
    constexpr Index lanes = lanes_of<L, Real>;
    const Index to_sin = half_row_bytes<Real>(length);
    if (step == 1) {
      for_each_vector<lanes>(length, true, [&](Index i, auto count) ROPEKIT_LAMBDA {
        store_at<L, Real>(out, i, load_at<L, T>(cos, i, count));
        store_at<L, Real>(out + to_sin, i, load_at<L, T>(sin, i, count));
      });
    } else if (step == 2 && sin == cos + sizeof(T)) {
      for_each_vector<lanes>(length, true, [&](Index i, auto count) ROPEKIT_LAMBDA {
        const auto both = Format<L, T>::load_unzipped(source(cos + 2 * i * size_of<T>, count, 2 * size_of<T>));
        store_at<L, Real>(out, i, reordered<L, Format<L, T>::reorders, false>(both.first));
        store_at<L, Real>(out + to_sin, i, reordered<L, Format<L, T>::reorders, false>(both.second));
      });
    } else {
      for (Index i = 0; i < length; ++i) {
        write(out + i * size_of<Real>, static_cast<Real>(read<T>(cos + i * step * size_of<T>)));
        write(out + to_sin + i * size_of<Real>, static_cast<Real>(read<T>(sin + i * step * size_of<T>)));
      }
    }
  }
};

template <class T>
struct CallersRows {
  using Real = RealOf<T>;
  static constexpr bool takes_fractions = false, is_rotation = false, may_look_up = true;
  template <class Positions>
  static constexpr bool writes = true;

  RowTable<const T> table;  // With `per_element`, its "pairs" are the elements of the rotated span.
  bool per_element = false;
  Path path = Path::Portable;
  Domain domain{0, table.rows - 1, 0, "the table's rows"};

  Index row_bytes() const { return 2 * half_row_bytes<Real>(table.pairs); }
  bool looks_up() const { return std::is_same_v<T, Real> && table.step == 1; }

  ROPEKIT_INLINE Run look_up(Index position, Index tokens, int /*step*/) const {
    const Index stride = bytes_in<T>(table.row_stride);
    const auto to_sin = static_cast<std::intptr_t>(reinterpret_cast<std::uintptr_t>(table.sin) -
                                                   reinterpret_cast<std::uintptr_t>(table.cos));
    return {bytes_of(table.cos) + position * stride, nullptr, to_sin, stride, tokens, false};
  }

  template <class Positions>
  void write(const Positions& positions, Index token, Byte* out) const {
    const Index first = bytes_in<T>(static_cast<Index>(positions.at(token, 0)) * table.row_stride);
    run_job<GatherRow<T>>(path, bytes_of(table.cos) + first, bytes_of(table.sin) + first, table.step, table.pairs, out);
  }

  template <class Visit>
  ROPEKIT_INLINE bool all_arrays(const Visit& visit) const {
    return visit("the table's cos", Footprint(as_view(table, table.cos))) &&
           visit("the table's sin", Footprint(as_view(table, table.sin)));
  }
};

}  // namespace detail
ROPEKIT_NAMESPACE_END
