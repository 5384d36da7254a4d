#include "testbench/tools/telemetry/ncsi/controller.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/sim/clock.hpp"
#include "testbench/tools/telemetry/ncsi/module_endpoint.hpp"

namespace nim::telemetry::ncsi {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint64_t commands_per_round = 4;
/// Assumed, for the module's firmware.
constexpr Time time_to_answer = 1_ms;

/// With its acknowledge bit.
constexpr std::uint64_t clocks_per_byte = 9;
constexpr std::uint64_t clocks_to_start_and_stop = 2;
/// A little over the least that SMBus asks for at each of its speeds.
constexpr Cycles bus_free_time{1};

/// Neither end sends what the other would drop.
template <class Value>
Value sound(std::optional<Value> value) {
  if (!value) {
    throw std::logic_error("an NC-SI message did not survive its own encoding");
  }
  return *std::move(value);
}

mctp::Message received_by(mctp::Station station, const auto& transfers) {
  mctp::Assembler assembler(station);
  std::optional<mctp::Message> message;
  for (const auto& transfer : transfers) {
    message = assembler.take(transfer.bytes);
  }
  return sound(std::move(message));
}

}  // namespace

std::vector<Controller::Transfer> Controller::send(const mctp::Message& message,
                                                   Time& bus_free_at) const {
  const sim::Clock clock(config_.clock);
  std::vector<Transfer> transfers;
  for (mctp::ByteString& packet : mctp::packets_of(message)) {
    const Time start = bus_free_at + clock.edge(bus_free_time);
    bus_free_at =
        start + clock.edge({(clocks_per_byte * packet.size()) + clocks_to_start_and_stop});
    transfers.push_back({start, bus_free_at, std::move(packet)});
  }
  return transfers;
}

void Controller::ask() {
  const std::uint64_t place = commands_ % commands_per_round;
  if (place == 0 && commands_ > 0) {
    round_start_ = bus_free_at_ = std::max(bus_free_at_, round_start_ + config_.interval);
  }
  // Instance 0 is kept for what a module sends unasked.
  command_ = {.type = place % 2 == 0 ? Type::link_status : Type::controller_statistics,
              .instance = static_cast<std::uint8_t>((commands_ % 255) + 1),
              .channel = static_cast<std::uint8_t>(place / 2)};
  request_ = send({mctp::controller_station, mctp::module_station,
                   static_cast<std::uint8_t>(commands_ % 8), true, encode(command_)},
                  bus_free_at_);
  ++commands_;
}

Json Controller::to_json(const std::vector<Transfer>& transfers) {
  Json all = Json::array();
  for (const auto& [start, end, bytes] : transfers) {
    all.push_back({{"start_ns", to_ns(start)},
                   {"end_ns", to_ns(end)},
                   {"bytes", fmt::format("{:02x}", fmt::join(bytes, ""))}});
  }
  return all;
}

Time Controller::exchange(std::size_t node, const Snapshot& snapshot) {
  mctp::ModuleEndpoint endpoint;
  std::optional<mctp::Message> answered;
  for (const Transfer& transfer : request_) {
    answered = endpoint.take(transfer.bytes, snapshot.modules[node]);
  }
  Time bus_free_at = bus_free_at_ + time_to_answer;
  const std::vector<Transfer> reply = send(sound(std::move(answered)), bus_free_at);
  const Response response =
      sound(decode(received_by(mctp::controller_station, reply).body, command_));

  Json values = Json::object();
  for (const auto& [name, value] : response.values) {
    values[std::string(name)] = value;
  }
  const Json line{{"node", snapshot.modules[node].node},
                  {"port", command_.channel},
                  {"command", command_.type == Type::link_status ? "link_status" : "statistics"},
                  {"read_ns", to_ns(bus_free_at_)},
                  {"final", snapshot.is_final},
                  {"values", std::move(values)},
                  {"request", to_json(request_)},
                  {"response", to_json(reply)}};
  transcript_ += line.dump() + "\n";
  return bus_free_at;
}

void Controller::read(const Snapshot& snapshot) {
  Time all_answered;
  for (std::size_t node = 0; node < snapshot.modules.size(); ++node) {
    all_answered = std::max(all_answered, exchange(node, snapshot));
  }
  bus_free_at_ = all_answered;
  ask();
}

void Controller::finish(const Snapshot& last) {
  // The one under way has been counted.
  const std::uint64_t rest = (commands_per_round - ((commands_ - 1) % commands_per_round));
  const std::uint64_t readings = (rest % commands_per_round) + commands_per_round;
  for (std::uint64_t done = 0; done < readings; ++done) {
    read(last);
  }
}

}  // namespace nim::telemetry::ncsi
