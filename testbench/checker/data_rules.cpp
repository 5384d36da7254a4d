#include "testbench/checker/data_rules.hpp"

#include <isa-l/crc.h>

namespace nim::checker {

using wire::Operation;

void DataRules::on_request_sent(const Packet& packet, const Sending& sending, bool is_refused,
                                const FlowContext& flow) {
  if (flow.requester.memory && sending.is_new) {
    flow.requester.memory->on_host_active(flow.findings.turn);
  }
  MemoryRecord* const memory = flow.responder.memory.get();
  if (memory == nullptr || !sending.is_new || is_refused) {
    return;
  }
  if (packet.is(Operation::send) || packet.opcode->immediate) {
    memory->on_host_active(flow.findings.turn);  // A receive may lie anywhere.
  }
  if (!packet.is(Operation::send)) {
    carry_out(packet, sending.at, *memory, flow);
  }
}

void DataRules::judge_payload(const Packet& packet, const Sending& sending,
                              const FlowContext& flow) {
  const auto size = static_cast<std::uint32_t>(packet.data.size());
  const Digest digest{sending.at, packet.frame, size, crc32_gzip_refl(0, packet.data.data(), size)};
  if (sending.is_new) {
    const auto kept =
        std::ranges::lower_bound(digests_, flow.log.messages().front().first, {}, &Digest::at);
    if (kept - digests_.begin() > std::ssize(digests_) / 2) {
      digests_.erase(digests_.begin(), kept);
    }
    digests_.push_back(digest);
    return;
  }
  if (const auto original = std::ranges::lower_bound(digests_, sending.at, {}, &Digest::at);
      original != digests_.end() && original->at == sending.at && original->size == size &&
      original->crc != digest.crc) {
    flow.findings.add(packet, Rule::resend_payload, "other bytes than frame {} had",
                      original->frame);
  }
}

std::optional<std::uint64_t> DataRules::oldest_open() const {
  return open_.empty() ? std::nullopt : std::optional(open_.begin()->second);
}

void DataRules::look_for_race(const Message& write, const FlowContext& flow) {
  constexpr std::uint32_t atomic_bytes = 8;
  constexpr std::size_t longest_search = 4096;
  const wire::Reth& own = write.target;
  const std::span<Message> open = flow.log.from(open_.empty() ? write.first : open_.begin()->first);
  if (open.size() > longest_search) {
    racing_ = write.first;
    fetches_.clear();
  }
  for (const Message& earlier : open.first(open.size() > longest_search ? 0 : open.size() - 1)) {
    const std::uint64_t begin = earlier.target.address;
    const std::uint64_t end = begin + (earlier.is_atomic() ? atomic_bytes : earlier.target.length);
    if (!earlier.is_read() &&
        std::max(begin, own.address) < std::min(end, own.address + own.length)) {
      racing_ = write.first;
      fetches_.erase(earlier.first);
    }
  }
  flow.findings.racing_writes += racing_ == write.first ? 1U : 0U;
}

// A connection's requests are carried out in the order in which they were first sent.
void DataRules::carry_out(const Packet& packet, Position at, MemoryRecord& memory,
                          const FlowContext& flow) {
  const Message& message = flow.log.messages().back();
  const std::uint64_t connection = flow.findings.connection;
  const MemoryRecord::Visit visit = memory.visit(connection, flow.findings.turn);
  const bool is_reliable = packet.opcode->transport == wire::Transport::rc;
  if (packet.is(Operation::write) && wire::info(message.first_opcode).reth) {
    const std::uint64_t offset = static_cast<std::uint64_t>(at - message.first) * flow.mtu;
    if (packet.headers.is_selective() && at == message.first) {
      look_for_race(message, flow);
    }
    // Nothing shows whether one on UC arrives.
    const bool lasts = is_reliable && racing_ != message.first;
    memory.write({message.target.address + offset, message.target.key, packet.payload},
                 lasts ? packet.data : std::span<const std::uint8_t>{}, visit);
  } else if (packet.is(Operation::write)) {
    memory.lose_track(visit.turn);
  } else {
    fetches_.erase(fetches_.begin(), fetches_.lower_bound(flow.log.messages().front().first));
    fetches_[at] = {
        visit, packet.opcode->atomic_eth
                   ? memory.on_atomic(packet.headers.atomic, packet.is(Operation::fetch_add), visit)
                   : nullptr};
  }
  if (is_reliable && !message.is_read() && open_.try_emplace(message.first, visit.turn).second) {
    // Without responses, the oldest stands for all.
    constexpr std::size_t most_open = 1U << 16U;
    if (open_.size() == 1) {
      memory.move_oldest_open(connection, std::nullopt, visit.turn);
    } else if (open_.size() > most_open) {
      open_.erase(message.first);
    }
  }
}

void DataRules::on_answered(Position position, const FlowContext& flow) {
  if (open_.empty()) {
    return;
  }
  const std::span<Message> rest = flow.log.from(position);
  const Message* unfinished = rest.empty() ? flow.log.open_message() : rest.data();
  const std::optional<std::uint64_t> before = oldest_open();
  open_.erase(open_.begin(),
              open_.lower_bound(unfinished == nullptr ? position : unfinished->first));
  if (oldest_open() != before) {
    flow.responder.memory->move_oldest_open(flow.findings.connection, before, oldest_open());
  }
}

void DataRules::on_response_sent(const Packet& packet, const FlowContext& flow) {
  MemoryRecord* const memory = flow.responder.memory.get();
  if (memory == nullptr || packet.is(Operation::ack)) {
    return;
  }
  const Position at = flow.log.position_of(packet.psn);
  const Message* message = flow.log.find(at);
  const auto fetch = message == nullptr ? fetches_.end() : fetches_.find(message->first);
  if (fetch == fetches_.end()) {
    return;
  }
  const auto& [visit, atomic] = fetch->second;
  if (atomic && packet.is(Operation::atomic_ack)) {
    const std::uint64_t found = packet.headers.atomic_original;
    if (const auto due = memory->check_atomic(*atomic, found)) {
      flow.findings.add(
          flow.findings
              .breach(packet, Rule::atomic_data, "{:#x}, where memory held {:#x}", found, *due)
              .of(fmt::format("{:#x}", *due), fmt::format("{:#x}", found)));
    }
  } else if (!atomic && packet.is(Operation::read_response)) {
    const wire::Reth& source = message->target;
    const std::uint64_t offset = static_cast<std::uint64_t>(at - message->first) * flow.mtu;
    const auto bytes =
        packet.data.first(std::min<std::uint64_t>(packet.data.size(), source.length - offset));
    if (const auto wrong = memory->check_read(source.address + offset, source.key, bytes, visit)) {
      const std::string expected =
          fmt::format("{:#04x} at byte {}", wrong->expected, wrong->offset);
      const std::string seen = fmt::format("{:#04x}", bytes[wrong->offset]);
      flow.findings.add(
          flow.findings.breach(packet, Rule::read_data, "{}, where memory held {}", seen, expected)
              .of(expected, seen));
    }
  }
}

}  // namespace nim::checker
