// The three caches, and the one list of fills that their misses share.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "nim/rdma/cache.hpp"
#include "nim/rdma/config.hpp"
#include "nim/sim/context_layout.hpp"
#include "nim/sim/functions.hpp"
#include "nim/sim/queues.hpp"
#include "nim/sim/statistics.hpp"
#include "nim/sim/stopwatch.hpp"

namespace nim::rdma {

enum class ContextKind : std::uint8_t { qp, region, translation };

struct LineRange {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

class ContextCaches {
 public:
  /// Addresses count from the start of the backing store.
  struct Fill {
    Cycles at;
    Address address;
    Bytes size;
    std::optional<Address> write_back;
  };

  ContextCaches(const Config& config, std::uint64_t seed, std::string_view owner,
                const Functions& functions = {}, Bytes qp_context = qp_context_size);

  /// The accesses that follow are this function's.
  void use_as(FunctionId function) { user_ = function; }
  /// False if the other functions' shares leave it none of some cache.
  [[nodiscard]] bool has_room_for(FunctionId function) const;

  /// Returns after how many fills the line is here. A miss joins the list for cycle `at`.
  [[nodiscard]] FillCount access(ContextKind kind, std::uint64_t line, bool changes, Cycles at) {
    const std::optional<FillCount> here_after = cache(kind).access_again(line, changes);
    return here_after ? *here_after : look_up(kind, line, changes, at);
  }
  void warm(ContextKind kind, LineRange lines, FunctionId function = {});
  [[nodiscard]] FillCount filled() const { return filled_; }

  /// When the oldest miss may be sent for; `never` if there is none, or too many are outstanding.
  [[nodiscard]] Cycles next_fill() const {
    return wanted_.empty() || issued_ - filled_ == most_outstanding_ ? Cycles::never()
                                                                     : wanted_.front().at;
  }
  [[nodiscard]] const Fill& oldest() const { return wanted_.front(); }
  Fill issue(Cycles now);
  void on_filled(Cycles now);

  /// The cycles before `end` in which some fill was outstanding, and in which all that may be were.
  [[nodiscard]] Cycles time_missing(Cycles end) const { return missing_.until(end); }
  [[nodiscard]] Cycles time_at_limit(Cycles end) const { return at_limit_.until(end); }
  /// In words, with its key.
  [[nodiscard]] std::string_view most_missed() const;
  void report(sim::Statistics& out) const;

 private:
  using Caches = std::array<Cache, 3>;
  struct Tenant {
    std::string group;
    std::size_t part = 0;
    std::array<std::uint32_t, 3> entries{};
    std::array<std::uint64_t, 3> hits{};
    std::array<std::uint64_t, 3> misses{};
  };

  [[nodiscard]] std::uint64_t total(std::size_t kind, std::uint64_t (Cache::*count)() const) const;
  [[nodiscard]] Cache& cache(ContextKind kind) { return caches_[static_cast<std::size_t>(kind)]; }
  [[nodiscard]] FillCount look_up(ContextKind kind, std::uint64_t line, bool changes, Cycles at);
  void note_outstanding(Cycles now);

  /// With functions these stay empty, so that every access goes on to `look_up` and to a part.
  Caches caches_;
  std::vector<Caches> parts_;  ///< What the shares leave, and then each share.
  std::vector<Tenant> tenants_;
  FunctionId user_;
  std::uint32_t most_outstanding_;
  Bytes qp_entry_;
  sim::Fifo<Fill> wanted_;
  FillCount issued_ = 0;
  FillCount filled_ = 0;
  sim::Stopwatch missing_;
  sim::Stopwatch at_limit_;
};

}  // namespace nim::rdma
