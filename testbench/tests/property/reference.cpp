#include "testbench/tests/property/reference.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>
#include <string>

#include <boost/endian/conversion.hpp>

#include "testbench/tests/property/completion_rules.hpp"
#include "testbench/tests/property/verdict.hpp"

namespace nim::property {
namespace {

using boost::endian::load_little_u64;
using boost::endian::store_little_u64;

/// One node's memory as it should be, beside what it was.
struct Memory {
  ByteString expected;
  const ByteString& actual;

  [[nodiscard]] ByteString gather(const Pieces& pieces) const {
    ByteString bytes;
    for (const Piece& piece : pieces) {
      bytes.insert(bytes.end(), &expected[piece.offset], &expected[piece.offset + piece.size]);
    }
    return bytes;
  }
  void scatter(const Pieces& pieces, const ByteString& bytes) {
    std::size_t done = 0;
    for (const Piece& piece : pieces) {
      if (const std::size_t size = std::min(piece.size, bytes.size() - done); size > 0) {
        std::memcpy(&expected[piece.offset], &bytes[done], size);
        done += size;
      }
    }
  }
  /// For buffers whose contents verbs leave undefined.
  void excuse(const Pieces& pieces) {
    for (const Piece& piece : pieces) {
      std::memcpy(&expected[piece.offset], &actual[piece.offset], piece.size);
    }
  }
  [[nodiscard]] bool agrees(const Piece& piece) const {
    return std::memcmp(&expected[piece.offset], &actual[piece.offset], piece.size) == 0;
  }
};

/// What one addition to the shared word found there.
struct Addition {
  std::uint64_t bit = 0;
  std::uint64_t found = 0;
};

struct Node {
  Memory memory;
  const NodeRecord& record;
  std::uint64_t bits_added = 0;
  std::vector<Addition> additions;
  std::set<std::size_t> shared_receives_taken;

  [[nodiscard]] std::uint64_t last_count() const { return load_little_u64(memory.actual.data()); }
};

class StreamReference {
 public:
  StreamReference(const StreamView& view, Node& here, Node& there)
      : view_(view),
        stream_(view.stream),
        here_(here),
        there_(there),
        mtu_(view.stream.connection.mtu.value),
        succeeded_(view.succeeded()),
        delivered_(view.delivered()) {}

  void run_reliable();
  void run_unreliable();

 private:
  [[nodiscard]] std::size_t least_carried_out() const;
  [[nodiscard]] bool may_carry_out(std::size_t index) const;
  [[nodiscard]] bool explains_window_in_part(std::size_t index);
  [[nodiscard]] bool may_land_early(std::size_t index) const;
  [[nodiscard]] bool explains_window_with_early_data(std::size_t stop);
  void carry_out(std::size_t index);
  [[nodiscard]] ByteString pull(const Request& request, bool succeeded);
  [[nodiscard]] bool tells_of(const Completion& completion, const Request& request) const;
  void write_unreliably(const Request& request, bool arrived);
  [[nodiscard]] const Pieces& buffers_of(const Completion& receive) const {
    return view_.receive_queue().receives.at(receive.index).local;
  }

  const StreamView& view_;
  const Stream& stream_;
  Node& here_;
  Node& there_;
  std::size_t mtu_;
  std::size_t succeeded_;
  std::size_t delivered_;
  std::size_t receives_taken_ = 0;
};

// A stream that failed was carried out up to some packet, which its sender cannot know. The
// responder's memory must be what one such stopping point gives.
void StreamReference::run_reliable() {
  const std::size_t least = least_carried_out();
  for (std::size_t index = 0; index < least || !there_.memory.agrees(stream_.window); ++index) {
    if (index >= least &&
        (view_.plan.conditions.direct_placement ? explains_window_with_early_data(index)
                                                : explains_window_in_part(index))) {
      break;
    }
    demand(may_carry_out(index),
           "the responder's memory and receives fit no run of requests up to {}, of which {} "
           "succeeded",
           index, succeeded_);
    carry_out(index);
  }
  demand(receives_taken_ == delivered_, "{} messages took {} receives", receives_taken_,
         delivered_);

  for (std::size_t index = succeeded_; index < stream_.requests.size(); ++index) {
    if (stream_.requests[index].pulls()) {
      here_.memory.excuse(stream_.requests[index].local);
    }
  }
  if (succeeded_ < stream_.requests.size() && delivered_ < view_.receiver.receives.size()) {
    const std::size_t end = view_.plan.conditions.selective && !stream_.to_shared_queue
                                ? view_.receiver.receives.size()
                                : delivered_ + 1;
    for (std::size_t place = delivered_; place < end; ++place) {
      there_.memory.excuse(buffers_of(view_.receiver.receives[place]));
    }
  }
}

/// Up to the last request that succeeded, completed a receive or left its bit in the shared word.
std::size_t StreamReference::least_carried_out() const {
  std::size_t least = succeeded_;
  std::size_t receives = 0;
  for (std::size_t index = 0; index < stream_.requests.size(); ++index) {
    const Request& request = stream_.requests[index];
    if ((takes_a_receive(request.opcode) && receives++ < delivered_) ||
        (request.on_counter && (there_.last_count() & request.swap_or_add) != 0)) {
      least = std::max(least, index + 1);
    }
  }
  return least;
}

bool StreamReference::may_carry_out(std::size_t index) const {
  if (index == stream_.requests.size()) {
    return false;
  }
  const Request& request = stream_.requests[index];
  if (takes_a_receive(request.opcode) && receives_taken_ == delivered_) {
    return false;
  }
  // The local buffer of a READ or atomic is checked only when its response comes.
  return stream_.flaw == Flaw::none || index != stream_.flawed ||
         (stream_.flaw == Flaw::local_key && request.pulls());
}

/// Whether the window is as this request, a WRITE, would leave it if cut off between two packets.
bool StreamReference::explains_window_in_part(std::size_t index) {
  if (index == stream_.requests.size() || !is_write(stream_.requests[index].opcode) ||
      (stream_.flaw == Flaw::remote_key && index == stream_.flawed)) {
    return false;
  }
  const Request& request = stream_.requests[index];
  const ByteString data = here_.memory.gather(request.local);
  for (std::size_t size = mtu_; size < data.size(); size += mtu_) {
    there_.memory.scatter({{request.remote.offset, size}}, data);
    if (there_.memory.agrees(stream_.window)) {
      return true;
    }
  }
  return false;
}

/// A WRITE with a bad key may not, unless the key is good until an earlier SEND invalidates it.
bool StreamReference::may_land_early(std::size_t index) const {
  const Request& request = stream_.requests[index];
  const auto invalidates_its_key = [&request](const Request& other) {
    return other.opcode == WorkOpcode::send_invalidate &&
           other.remote.region == request.remote.region;
  };
  // Its later packets speak for themselves, and may lie within a region that its first does not.
  const RegionPlan& region = view_.plan.nodes.at(1 - view_.from).regions.at(request.remote.region);
  const bool fits_in_part =
      view_.plan.conditions.selective && region.offset > request.remote.offset;
  return is_write(request.opcode) &&
         (stream_.flaw != Flaw::remote_key || index != stream_.flawed || fits_in_part ||
          std::ranges::any_of(stream_.requests, invalidates_its_key));
}

/// Whether the window is as some of the packets of the WRITEs from `stop` on would leave it.
bool StreamReference::explains_window_with_early_data(std::size_t stop) {
  const ByteString before = there_.memory.gather({stream_.window});
  for (std::size_t index = stop; index < stream_.requests.size(); ++index) {
    const Request& request = stream_.requests[index];
    const ByteString data =
        may_land_early(index) ? here_.memory.gather(request.local) : ByteString{};
    for (std::size_t done = 0; done < data.size(); done += mtu_) {
      const Piece packet{request.remote.offset + done, std::min(mtu_, data.size() - done)};
      if (std::memcmp(&there_.memory.actual[packet.offset], &data[done], packet.size) == 0) {
        there_.memory.excuse({packet});
      }
    }
  }
  if (there_.memory.agrees(stream_.window)) {
    return true;
  }
  there_.memory.scatter({stream_.window}, before);
  return false;
}

void StreamReference::carry_out(std::size_t index) {
  const Request& request = stream_.requests[index];
  if (request.pulls()) {
    const ByteString data = pull(request, index < succeeded_);
    here_.memory.scatter(request.local, data);
    if (index < succeeded_ && request.signalled) {
      demand(std::ranges::find(view_.sender.sends, index, &Completion::index)->data == data,
             "request {} completed without the right data in its buffers", index);
    }
    return;
  }
  const ByteString data = here_.memory.gather(request.local);
  if (is_write(request.opcode)) {
    there_.memory.scatter({request.remote}, data);
  }
  if (takes_a_receive(request.opcode)) {
    const Completion& receive = view_.receiver.receives[receives_taken_++];
    demand(tells_of(receive, request), "receive {} does not hold request {}", receive.index, index);
    demand(!stream_.to_shared_queue || there_.shared_receives_taken.insert(receive.index).second,
           "shared receive {} was taken twice", receive.index);
    if (is_send(request.opcode)) {
      there_.memory.scatter(buffers_of(receive), data);
    }
  }
}

ByteString StreamReference::pull(const Request& request, bool succeeded) {
  if (request.on_counter) {
    // The order among QPs is free, so `check_shared_word` judges all the results together.
    there_.bits_added |= request.swap_or_add;
    here_.memory.excuse(request.local);
    ByteString found = here_.memory.gather(request.local);
    if (succeeded) {
      there_.additions.push_back({request.swap_or_add, load_little_u64(found.data())});
    }
    return found;
  }
  ByteString found = there_.memory.gather({request.remote});
  std::uint8_t* const word = &there_.memory.expected[request.remote.offset];
  if (request.opcode == WorkOpcode::fetch_add) {
    store_little_u64(word, load_little_u64(word) + request.swap_or_add);
  } else if (request.opcode == WorkOpcode::compare_swap &&
             load_little_u64(word) == request.compare) {
    store_little_u64(word, request.swap_or_add);
  }
  return found;
}

/// Whether this completion, and what its buffers held as it was polled, are those of this message.
bool StreamReference::tells_of(const Completion& completion, const Request& request) const {
  using enum WorkOpcode;
  const Cqe& cqe = completion.cqe;
  const bool datagram = view_.pair.type == QpType::ud;
  const std::size_t header = datagram ? 40 : 0;
  const std::size_t size = size_of(request.local);
  const bool immediate = request.opcode == send_immediate || request.opcode == write_immediate;
  const bool described =
      cqe.opcode == (is_send(request.opcode) ? receive : receive_write) &&
      cqe.size.value == header + size && cqe.solicited == request.solicited &&
      cqe.immediate == (immediate ? std::optional(request.immediate) : std::nullopt) &&
      cqe.invalidated == (request.opcode == send_invalidate
                              ? std::optional(there_.record.keys[request.remote.region])
                              : std::nullopt) &&
      (!datagram || cqe.source_qp == stream_.qp);
  if (!described || !is_send(request.opcode) || size == 0) {
    return described;
  }
  return completion.data.size() >= header + size &&
         std::memcmp(&completion.data[header], here_.memory.gather(request.local).data(), size) ==
             0;
}

// Any message may be lost, but one that completes a receive is whole. Messages come out of order
// or twice only if the link does that to frames.
void StreamReference::run_unreliable() {
  const Plan& plan = view_.plan;
  const std::vector<Request>& requests = stream_.requests;
  std::vector<bool> arrived(requests.size());
  std::size_t next = 0;
  for (std::size_t place = 0; place < delivered_; ++place) {
    const Completion& receive = view_.receiver.receives[place];
    std::size_t index = plan.reorders ? 0 : next;
    while (index < succeeded_ &&
           (!takes_a_receive(requests[index].opcode) || (!plan.repeats && arrived[index]) ||
            !tells_of(receive, requests[index]))) {
      ++index;
    }
    demand(index < succeeded_, "receive {} holds no message that could come then", receive.index);
    arrived[index] = true;
    next = index;
    if (is_send(requests[index].opcode)) {
      const auto size = static_cast<std::ptrdiff_t>(receive.cqe.size.value);
      there_.memory.scatter(buffers_of(receive),
                            {receive.data.begin(), receive.data.begin() + size});
    }
  }
  // A message that was given up leaves its bytes in the receive that serves the next.
  const std::size_t used = std::min(delivered_ + 1, view_.receiver.receives.size());
  const bool may_give_up = view_.pair.type == QpType::uc && !plan.has_clean_links();
  for (std::size_t place = may_give_up ? 0 : delivered_; place < used; ++place) {
    there_.memory.excuse(buffers_of(view_.receiver.receives[place]));
  }
  for (std::size_t index = 0; index < std::min(succeeded_ + 1, requests.size()); ++index) {
    const bool must_arrive = plan.has_clean_links() && index < succeeded_;
    demand(!must_arrive || arrived[index] || !takes_a_receive(requests[index].opcode),
           "request {} was lost on a link with no faults", index);
    if (is_write(requests[index].opcode)) {
      write_unreliably(requests[index], must_arrive || arrived[index]);
    }
  }
}

/// Unless it is known to have arrived, it may stop between any two packets.
void StreamReference::write_unreliably(const Request& request, bool arrived) {
  const ByteString data = here_.memory.gather(request.local);
  for (std::size_t done = 0; done < data.size(); done += mtu_) {
    const std::size_t offset = request.remote.offset + done;
    const std::size_t size = std::min(mtu_, data.size() - done);
    if (!arrived && std::memcmp(&there_.memory.actual[offset], &data[done], size) != 0 &&
        there_.memory.agrees({offset, data.size() - done})) {
      return;
    }
    std::memcpy(&there_.memory.expected[offset], &data[done], size);
  }
}

/// Each addition has a bit of its own, so one that ran twice carries into another's. The results
/// must be those of some one order.
void check_shared_word(Node& node) {
  store_little_u64(node.memory.expected.data(), node.bits_added);
  std::ranges::sort(node.additions, {}, [](const Addition& a) { return std::popcount(a.found); });
  std::uint64_t so_far = 0;
  for (const Addition& addition : node.additions) {
    demand((addition.found & so_far) == so_far && (addition.found & addition.bit) == 0 &&
               (addition.found & ~node.bits_added) == 0,
           "adding {:#x} to the shared word found {:#x}, after {:#x} was there", addition.bit,
           addition.found, so_far);
    so_far = addition.found | addition.bit;
  }
}

}  // namespace

void judge(const Plan& plan, const Record& record) {
  std::array<Node, 2> nodes{{{{first_contents(plan.nodes[0]), record[0].memory}, record[0]},
                             {{first_contents(plan.nodes[1]), record[1].memory}, record[1]}}};
  for (std::size_t place = 0; place < plan.pairs.size(); ++place) {
    const Pair& pair = plan.pairs[place];
    for (std::size_t from = 0; from < 2; ++from) {
      const std::size_t to = 1 - from;
      const StreamView view{plan,
                            pair,
                            from,
                            pair.streams.at(from),
                            record.at(from).qps.at(place),
                            record.at(to).qps.at(place)};
      try {
        check_completions(view);
        StreamReference reference(view, nodes.at(from), nodes.at(to));
        if (pair.type == QpType::rc) {
          reference.run_reliable();
        } else {
          reference.run_unreliable();
        }
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(
            fmt::format("from QP {} of node {}: {}", view.stream.qp.value, from, error.what()));
      }
    }
  }
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    check_shared_word(nodes.at(index));
    const auto& [expected, actual] = nodes.at(index).memory;
    if (expected != actual) {
      throw std::runtime_error(
          fmt::format("the memory of node {} differs from the reference at offset {}", index,
                      std::ranges::mismatch(expected, actual).in1 - expected.begin()));
    }
  }
}

}  // namespace nim::property
