// How long one stream's gaps are worth waiting for: it learns whether they are reordering or loss.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "nim/rdma/loss_recovery.hpp"
#include "nim/sim/units.hpp"
#include "nim/wire/ids.hpp"

namespace nim::rdma {

class GapPatience {
 public:
  /// Zero if a gap is to draw its NAK at once. `most` is `nim.reorder.gap_timeout`.
  [[nodiscard]] Time wait(Time most) const { return std::min(wait_, most); }

  [[nodiscard]] bool has_asked_for(Sequence frontier) const { return asked_for_ == frontier; }

  /// A resend is on its way for the gap at `frontier`, and will fill every gap up to `early`.
  void on_resend_due(Sequence frontier, Sequence early) {
    asked_for_ = frontier;
    resent_until_ = std::max(resent_until_, early + 1);
  }
  void on_held(Sequence frontier, Sequence early) {
    if (asked_for_ == frontier) {
      on_resend_due(frontier, early);
    }
  }
  /// A packet from the wire has closed the gap.
  void on_filled(Sequence gap, Time waited) {
    if (gap >= resent_until_) {
      before_fill_ = {wait_, longest_};
      allow_for(waited);
    }
  }
  /// Of each early packet from the wire that is no ACK, which took `each` there. Going back starts
  /// at the gap, so one that is far both from that and from the last early packet was reordered.
  /// This goes on measuring while resends hide the fills.
  void on_early(Sequence frontier, Sequence early, Time each) {
    if (const Sequence last = std::exchange(last_early_, early); early < last) {
      allow_for(each * (2 * std::min(last - early, early - frontier)));
    }
  }
  /// Of each packet from the wire that is no ACK, before all else. A sender that probes or times
  /// out fills a gap unasked, but then goes on with a packet that has come before.
  void on_next(bool is_duplicate, Time most) {
    if (const std::optional<Learnt> before = std::exchange(before_fill_, std::nullopt);
        before && is_duplicate) {
      wait_ = before->wait;
      longest_ = before->longest;
      shorten(most);
    }
  }

  /// An early packet has gone to its QP, so the gap that opened then costs a resend.
  void on_given_up(Sequence frontier, Psn missing, Sequence early, Time opened, Time most) {
    if (asked_for_ != frontier) {
      shorten(most);
      if (!watched_) {
        watched_ = {missing, early, opened};
      }
    }
    on_resend_due(frontier, early);
  }

  /// Of each packet that is no ACK. If one that was given up for lost comes twice, it was late.
  void on_arrival(Psn psn, Sequence frontier, Time now) {
    if (!watched_) {
      return;
    }
    if (psn == watched_->psn && watched_->came) {
      longest_ = std::max(longest_, *watched_->came - watched_->opened);
      wait_ = Time::never();
      watched_.reset();
    } else if (psn == watched_->psn) {
      watched_->came = now;
    } else if (frontier > watched_->dropped) {
      watched_.reset();
    }
  }

 private:
  /// Less than two full packets take at 400G.
  static constexpr Time least = 100_ns;

  struct Learnt {
    Time wait;
    Time longest;
  };

  struct Watched {
    Psn psn;
    Sequence dropped = 0;  ///< Once this has come again, so has the resend of `psn`.
    Time opened;
    std::optional<Time> came;
  };

  void allow_for(Time lateness) {
    longest_ = std::max(longest_, lateness);
    wait_ = std::max(wait_, longest_ * 2);
  }
  void shorten(Time most) {
    wait_ = std::max(wait(most) / 4, longest_ * 2);
    wait_ = wait_ < least ? Time{} : wait_;
    longest_ -= longest_ / 8;
  }

  Time wait_ = Time::never();
  Time longest_;  ///< That a gap took to fill by itself.
  std::optional<Learnt> before_fill_;
  std::optional<Sequence> asked_for_;
  Sequence resent_until_ = 0;
  Sequence last_early_ = 0;
  std::optional<Watched> watched_;
};

}  // namespace nim::rdma
