// A call with its arguments bound: checks them all, then walks the tokens in tiles.
//
// A source of rows has `Real`, `scratch_rows` (blocks that it fills per token), `is_signed` (uses Row::sign),
// `is_rotation` (has an inverse), `padding`, `gain`, `check(status, batch, seq)` and `at(batch, token, seq, scratch)`.
#pragma once

#include "operand_checks.hpp"
#include "tile.hpp"

ROPEKIT_NAMESPACE_BEGIN
namespace detail {

// Tokens in a tile. A tensor that streams from memory needs long runs; for one in cache, the tile's rows must stay too.
inline constexpr Index cached_tile = 128, streaming_tile = 512, streaming_bytes = 16 << 20;
// Enough for two rows of the widest head.
inline constexpr Index scratch_values = 2 * max_head_dim;

template <class T>
ROPEKIT_INLINE auto as_operand(const View<T>& view) {
  return fuse<true, true>(view, view);
}
template <class Operand>
ROPEKIT_INLINE const Operand& as_operand(const Operand& operand) {
  return operand;
}

template <class Rows>
double gain_of(const Rows& rows, Direction direction) {
  return direction == Direction::Inverse ? 1 / rows.gain : rows.gain;
}

template <class Rows>
ROPEKIT_INLINE bool check_direction(Status& status, Direction direction) {
  return Rows::is_rotation || direction != Direction::Inverse ||
         status.refuse("a caller's table has no inverse, since its gain is unknown; Direction::Transpose turns back");
}

// `K` is None for a single tensor, and `Share` is None or Part.
template <RopeKind Kind, class Rows, class Q, class K, class Share>
struct Call {
  using Real = typename Rows::Real;
  static constexpr bool has_k = !std::is_same_v<K, None>;

  const Geometry& geometry;
  Rows rows;
  Q q;
  K k;
  Direction direction;
  Share part;

  ROPEKIT_INLINE bool check(Status& status) const {
    if constexpr (std::is_same_v<Share, Part>) {
      if (part.index < 0 || part.index >= part.count) {
        return status.refuse("Part is {} of {}; its index must be 0 to count - 1", part.index, part.count);
      }
    }
    if (!check_direction<Rows>(status, direction) || !check_operand(status, has_k ? "Q" : "the view", q, geometry)) {
      return false;
    }
    if constexpr (has_k) {
      if (!check_operand(status, "K", k, geometry) || !check_together(status)) return false;
    }
    return is_idle() || rows.check(status, q.source.batch, q.source.seq);
  }

  ROPEKIT_INLINE void run() const {
    if (is_idle()) return;
    const Index seq = q.source.seq, width = heads();
    if constexpr (std::is_same_v<Share, None>) {
      for (Index batch = 0; batch < q.source.batch; ++batch) run(batch, 0, seq, 0, width);
    } else {
      // Shares are equal runs of heads, token after token, so one token or one head divides as well as many.
      const Index total = q.source.batch * seq * width, each = total / part.count, spare = total % part.count;
      Index next = each * part.index + std::min(part.index, spare);
      for (Index left = each + (part.index < spare ? 1 : 0); left > 0;) {
        const Index batch = next / width / seq, token = next / width % seq, head = next % width;
        const Index count = std::min(width - head, left);
        const Index tokens = count < width ? 1 : std::min(seq - token, left / width);
        run(batch, token, tokens, head, count);
        next += tokens * count;
        left -= tokens * count;
      }
    }
  }

  // K's heads are numbered after Q's.
  ROPEKIT_INLINE void run(Index batch, Index token, Index tokens, Index head, Index count) const {
    Row<Real> tile_rows[streaming_tile];
    alignas(64) Real scratch[Rows::scratch_rows == 0 ? 1 : scratch_values];
    const Index token_bytes = Rows::scratch_rows * 2 * half_row_bytes<Real>(geometry.pairs);
    const bool streams =
        q.source.heads * q.source.seq * q.source.head_dim >= streaming_bytes / size_of<typename Q::From>;
    Index most = streams ? streaming_tile : cached_tile;
    if (most * token_bytes > size_of<decltype(scratch)>) most = size_of<decltype(scratch)> / token_bytes;

    do {
      const Tile<Real> tile{batch,
                            token,
                            tokens == 1 ? 1 : std::min(most, tokens),
                            tile_rows,
                            gain_of(rows, direction),
                            direction == Direction::Forward ? 1.0 : -1.0,
                            Rows::is_signed,
                            rows.padding,
                            streams};
      for (Index t = 0; t < tile.tokens; ++t) {
        tile_rows[t] = rows.at(batch, token + t, q.source.seq, bytes_of(scratch) + t * token_bytes);
      }
      if constexpr (has_k) {
        const Index in_q = std::clamp(q.source.heads - head, Index{0}, count);
        if (in_q > 0) rotate(q, tile, head, in_q);
        if (in_q < count) rotate(k, tile, head + in_q - q.source.heads, count - in_q);
      } else {
        rotate(q, tile, head, count);
      }
      token += tile.tokens;
      tokens -= tile.tokens;
    } while (tokens > 0);
  }

  template <class Operand>
  ROPEKIT_INLINE void rotate(const Operand& operand, const Tile<Real>& tile, Index head, Index count) const {
    if constexpr (Kind != RopeKind::Unset) {
      rotate_tile<Kind>(operand, geometry, tile, head, count);
    } else if (geometry.kind == RopeKind::SplitHalf) {
      rotate_tile<RopeKind::SplitHalf>(operand, geometry, tile, head, count);
    } else {
      rotate_tile<RopeKind::Interleaved>(operand, geometry, tile, head, count);
    }
  }

  ROPEKIT_INLINE Index heads() const {
    if constexpr (has_k) return q.source.heads + k.source.heads;
    return q.source.heads;
  }
  ROPEKIT_INLINE bool is_idle() const { return q.source.batch == 0 || q.source.seq == 0 || heads() == 0; }

  ROPEKIT_INLINE bool check_together(Status& status) const {
    if (q.source.batch != k.source.batch || q.source.seq != k.source.seq) {
      return status.refuse("Q has batch {} and seq {}; K has {} and {}, and they must agree", q.source.batch,
                           q.source.seq, k.source.batch, k.source.seq);
    }
    if (is_empty(q.source) || is_empty(k.source)) return true;
    return check_apart(status, "Q", q.source, "K", k.source) &&
           (Q::in_place || check_apart(status, "Q's destination", q.destination, "K", k.source)) &&
           (K::in_place || check_apart(status, "Q", q.source, "K's destination", k.destination)) &&
           (Q::in_place || K::in_place || check_apart(status, "Q's destination", q.destination, "K's", k.destination));
  }
};

}  // namespace detail

/// A checked call that rotates one head at a time. It refers to the embedding, the tensors and the positions, which
/// must outlive it and keep their positions. Threads may share it.
template <class Call>
class PreparedCall {
 public:
  explicit PreparedCall(const Call& call) : call_(call) {}

  /// Checks nothing: the indices must lie within the view.
  void operator()(Index batch, Index head, Index token) const { call_.run(batch, token, 1, head, 1); }

 private:
  Call call_;
};

ROPEKIT_NAMESPACE_END
