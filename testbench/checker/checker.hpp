// Watches a link and names the rule that a frame breaks. Each end is judged on what it sent, given
// what had been delivered to it. Shares no code with the RDMA engine, so that it can disagree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nim/wire/parse.hpp"
#include "testbench/checker/rule.hpp"

namespace nim::checker {

class Coverage;
class MemoryRecord;

struct Region {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool read = true;
  bool write = true;
  bool atomic = true;
  bool invalidate = true;
};

/// The keys that one host's QPs take. They may change between frames.
struct Regions {
  std::map<MemoryKey, Region> by_key;
  bool is_complete = false;  ///< If so, any other key is invalid.
};

/// One QP. A rule that needs a missing field is not applied.
struct Endpoint {
  wire::IpAddress ip;
  Qpn qp;
  std::optional<Psn> first_psn;  ///< Of its requests.
  std::optional<unsigned> max_rd_atomic;
  std::optional<std::uint64_t> ack_timeout_ps;  ///< Zero: it never times out.
  std::optional<std::uint32_t> receive_bytes;   ///< Its largest receive buffer.
  Msn first_msn;                                ///< What it reports before it completes a message.
  /// It may keep a request or response that comes early, and act on it once the gap is filled.
  bool reorders = false;
  /// Before its ACK timeout it may resend its oldest and newest packets, or go back to a READ.
  bool probes = false;
  bool sprays = false;  ///< Each of its packets may have another UDP source port.

  std::optional<unsigned> retry_count;
  std::optional<unsigned> rnr_retry;  ///< 7 is unlimited.
  /// The device raises a shorter `ack_timeout_ps` to this, or may do so.
  std::uint64_t least_timeout_ps = 0;
  std::shared_ptr<Regions> regions;
  std::shared_ptr<MemoryRecord> memory;  ///< Of its host, for the data of READs and atomics.
  bool is_judged = true;                 ///< False for a tester, which breaks rules on purpose.
  /// Since the connection began, once that is known. It grows between frames.
  std::shared_ptr<const std::optional<std::uint64_t>> receives_posted;

  // What only a tap leaves open.
  bool knows_first_msn = true;
  bool is_seen_in_order = true;           ///< Nothing reorders its frames before the observer.
  bool may_count_reads_early = true;      ///< Its MSN may take in READs that it has yet to answer.
  std::optional<bool> first_counts_read;  ///< Whether the MSN of a READ's First takes that READ in.
};

struct Pairing {
  Endpoint a;
  Endpoint b;
  std::optional<std::uint32_t> mtu;            ///< If missing, learnt from the first full packet.
  std::optional<std::uint16_t> partition_key;  ///< If missing, that of the first frame.
};

/// What the observer sees, and so which rules can be held.
enum class Vantage : std::uint8_t {
  /// Both ends, of devices that may drop frames or stall. No rule says that something must follow.
  simulation,
  /// Both ends, of devices that drop nothing.
  bench,
  /// One place on the way. A frame may be lost before it, but all that pass it are seen and arrive.
  perfect_tap,
  /// The same, but it may miss a frame, and a frame may be lost beyond it.
  tap,
};

struct Options {
  std::size_t violations_kept = 100;
  bool tolerate_soft_roce = false;
  /// The longest a frame waits inside a device. Only the rules on time and credits use it.
  std::uint64_t device_delay_ps = 50'000'000;
  /// Acknowledged messages kept for each QP, to judge late repeats by.
  std::size_t history = 16;
  Vantage vantage = Vantage::simulation;
  /// A pause lasts its quanta at this rate, and CNPs cut from it.
  std::uint64_t link_rate_bps = 400'000'000'000;
  std::set<Rule> waived;
  Coverage* coverage = nullptr;  ///< If set, it counts what the frames show.
};

class Checker {
 public:
  explicit Checker(Options options = {});
  Checker(Checker&& other) noexcept;
  Checker& operator=(Checker&& other) noexcept;
  ~Checker();

  /// A new, or reset and reused, RC or UC connection. Forgets all earlier state of the two QPs.
  /// Throws `std::invalid_argument` if the MTU is no path MTU.
  void connect(const Pairing& pairing);

  /// Ends the QP's connection, if it has one, and judges what is overdue. What is not yet due is
  /// an open question, unless it is abandoned.
  void disconnect(std::uint64_t time_ps, const Endpoint& endpoint, bool abandons);

  /// A frame leaves its sender, before any fault. With `bytes`, from which `frame` was parsed, the
  /// UDP checksum, the pad and the payload are judged too. A tester's frame is followed, but not
  /// judged.
  void on_sent(std::uint64_t time_ps, const wire::ParsedFrame& frame,
               std::span<const std::uint8_t> bytes = {}, bool is_judged = true);
  /// A frame reaches its receiver. One with a defect counts as not delivered.
  void on_delivered(std::uint64_t time_ps, const wire::ParsedFrame& frame);

  /// Nothing more will be sent. Judges what is still owed, and puts the violations in frame order.
  void finish(std::uint64_t time_ps);
  /// From now on.
  void waive(Rule rule);

  /// The first `Options::violations_kept`. One may name an earlier frame than that which showed it.
  [[nodiscard]] const std::vector<Violation>& violations() const;
  [[nodiscard]] std::uint64_t violation_count() const;
  /// On a bench, the first thing that could not be judged. Empty if there is none.
  [[nodiscard]] const std::string& open_question() const;
  /// How often `Options::tolerate_soft_roce` excused `rule`.
  [[nodiscard]] std::uint64_t tolerated(Rule rule) const;
  /// How often `rule` was broken while it was waived.
  [[nodiscard]] std::uint64_t waived(Rule rule) const;
  /// Sent RoCE frames that were held to their rules.
  [[nodiscard]] std::uint64_t frames_judged() const;
  /// Sent RoCE frames that were not: their connection, its MTU or their headers are unknown.
  [[nodiscard]] std::uint64_t frames_unjudged() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nim::checker
