// Places in one direction of a connection. They count its data from 0, and never wrap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <utility>

#include <boost/container/static_vector.hpp>

#include "nim/sim/lent_fifo.hpp"
#include "nim/sim/payload.hpp"
#include "nim/wire/tcp.hpp"

namespace nim::host::tcp {

struct Range {
  Bytes begin;
  Bytes end;

  [[nodiscard]] Bytes size() const { return end - begin; }
  [[nodiscard]] bool contains(Range other) const {
    return begin <= other.begin && other.end <= end;
  }
  friend bool operator==(Range, Range) = default;
};

/// The first may tell of data that came twice (RFC 2883).
using Sacks = boost::container::static_vector<Range, wire::TcpHeader::most_sack_blocks>;

/// The first place in a queue for which `is_before` does not hold.
[[nodiscard]] std::size_t partition_point(const auto& queue, const auto& is_before) {
  const auto places = std::views::iota(std::size_t{0}, queue.size());
  return static_cast<std::size_t>(
      std::ranges::partition_point(places, [&](std::size_t at) { return is_before(queue[at]); }) -
      places.begin());
}

/// Data by its place, which may have gaps.
class StreamBuffer {
 public:
  /// Behind all that it holds.
  void add(Bytes begin, sim::Payload data) { pieces_.push({begin, std::move(data)}); }
  void drop_before(Bytes place) {
    while (!pieces_.empty() && pieces_.front().end() <= place) {
      pieces_.pop();
    }
  }
  /// `take` gets what it holds of the range, in pieces and in order.
  void visit(Range range, const auto& take) const {
    for (std::size_t at = partition_point(
             pieces_, [range](const Piece& piece) { return piece.end() <= range.begin; });
         at < pieces_.size() && pieces_[at].begin < range.end; ++at) {
      const Piece& piece = pieces_[at];
      const Bytes from = std::max(range.begin, piece.begin);
      take(piece.data.slice(from - piece.begin, std::min(range.end, piece.end()) - from));
    }
  }

 private:
  struct Piece {
    Bytes begin;
    sim::Payload data;

    [[nodiscard]] Bytes end() const { return begin + data.size(); }
  };

  sim::LentFifo<Piece> pieces_;
};

}  // namespace nim::host::tcp
