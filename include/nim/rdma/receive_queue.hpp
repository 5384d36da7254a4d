// The receives of one QP, or those that several share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <boost/intrusive/list_hook.hpp>

#include "nim/rdma/ring_reader.hpp"
#include "nim/rdma/wqe_room.hpp"
#include "nim/sim/control.hpp"
#include "nim/sim/lent_fifo.hpp"

namespace nim::rdma {

struct Receive {
  std::uint32_t index = 0;
  BufferList buffers;
};

class ReceiveQueue {
 public:
  ReceiveQueue(const ReceiveRing& entries, std::uint32_t window, ProtectionDomain domain,
               bool shared, SrqNumber number = {})
      : ring(entries.ring, window),
        domain_(domain),
        number_(number),
        blocks_each_(entries.blocks_each),
        shared_(shared) {}

  RingReader ring;
  // Its part of the room for receives, when it last asked for that, and its place among those
  // that claim some.
  WqeRoom::Share share;
  std::uint64_t asked = 0;
  using Hook = boost::intrusive::list_member_hook<
      boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  Hook holder;

  void add(Wqe wqe) { on_chip_.push({wqe.index, std::move(wqe.local)}); }
  /// An entry that comes whole, at set-up.
  void preload(const Wqe& wqe) {
    if (ring.on_pushed(wqe, unused_blocks())) {
      add(wqe);
    }
  }

  /// Keeps the next receive, and as many more as fit in `blocks`. Not while its ring `is_fetching`.
  void cut_read_ahead_to(std::uint32_t blocks) {
    for (; on_chip_.size() > claimed_ + 1 + (blocks / blocks_each_); ring.forget(blocks_each_)) {
      on_chip_.remove(on_chip_.size() - 1);
    }
    ring.set_window(blocks_each_ + blocks);
  }

  [[nodiscard]] std::uint32_t blocks_each() const { return blocks_each_; }
  [[nodiscard]] bool empty() const { return on_chip_.empty(); }
  [[nodiscard]] const Receive& front() const { return on_chip_.front(); }
  /// Null if so many are not here.
  [[nodiscard]] const Receive* on_chip(std::size_t place) const {
    return place < on_chip_.size() ? &on_chip_[place] : nullptr;
  }
  /// SENDs that came early have this many. They are kept with those, so that more can be fetched.
  void claim(std::size_t receives) {
    claimed_ = std::max(claimed_, static_cast<std::uint32_t>(std::min(receives, on_chip_.size())));
  }
  Receive take() {
    claimed_ -= claimed_ > 0 ? 1U : 0U;
    if (limit_ > 0 && posted() <= limit_) {
      limit_ = 0;
      fell_below_limit_ = true;
    }
    return on_chip_.pop();
  }

  /// Zero disarms it, as falling below it does.
  void set_limit(std::uint32_t receives) { limit_ = receives; }
  /// True once for each fall.
  [[nodiscard]] bool fell_below_limit() { return std::exchange(fell_below_limit_, false); }

  /// All that the host has rung for and no message has taken, on chip or not.
  [[nodiscard]] std::uint64_t posted() const {
    return on_chip_.size() + (ring.blocks_expected() / blocks_each_);
  }
  [[nodiscard]] std::uint64_t unused_blocks() const {
    return (on_chip_.size() - claimed_) * blocks_each_;
  }
  [[nodiscard]] bool wants_fetch() const { return ring.wants_fetch(unused_blocks()); }
  [[nodiscard]] ProtectionDomain domain() const { return domain_; }
  [[nodiscard]] bool is_shared() const { return shared_; }
  /// Of a shared queue.
  [[nodiscard]] SrqNumber number() const { return number_; }

 private:
  sim::LentFifo<Receive> on_chip_;
  ProtectionDomain domain_;
  SrqNumber number_;
  std::uint32_t limit_ = 0;
  std::uint32_t claimed_ = 0;
  std::uint8_t blocks_each_;
  bool shared_;
  bool fell_below_limit_ = false;
};

}  // namespace nim::rdma
