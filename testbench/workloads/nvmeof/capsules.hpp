// The bytes of NVMe over Fabrics: capsules, the data of set-up, and RDMA CM's private data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "nim/sim/payload.hpp"
#include "nim/sim/work_queue.hpp"

namespace nim::workloads::nvmeof {

using QueueId = Id<struct QueueIdTag, std::uint16_t>;
using CommandId = Id<struct CommandIdTag, std::uint16_t>;
using ControllerId = Id<struct ControllerIdTag, std::uint16_t>;

inline constexpr QueueId admin_queue{0};
inline constexpr std::uint32_t admin_entries = 32;
inline constexpr Bytes command_size = 64_B;
inline constexpr Bytes response_size = 16_B;
inline constexpr Bytes connect_data_size = 1_KiB;
inline constexpr Bytes identify_size = 4_KiB;
inline constexpr Bytes capsule_unit = 16_B;
inline constexpr Bytes sector_size = 512_B;
inline constexpr Bytes largest_transfer = 1_MiB;
inline constexpr Bytes namespace_size{std::uint64_t{1} << 60U};

enum class Opcode : std::uint8_t {
  write = 0x01,
  read = 0x02,
  identify = 0x06,
  set_features = 0x09,
  fabrics = 0x7F,
};
enum class FabricsType : std::uint8_t { property_set = 0, connect = 1, property_get = 4 };
enum class Property : std::uint8_t { capabilities = 0x00, configuration = 0x14, status = 0x1C };
enum class Subject : std::uint8_t { name_space = 0, controller = 1 };  ///< Of an Identify.

/// The type byte of an SGL descriptor.
enum class SglType : std::uint8_t {
  in_capsule = 0x01,
  keyed = 0x40,
  keyed_invalidate = 0x4F,
  transport = 0x5A
};

struct Command {
  Opcode opcode{};
  CommandId id;
  std::uint32_t dword1 = 0;  ///< The namespace, or a `FabricsType`.
  SglType sgl_type = SglType::keyed;
  Buffer data;  ///< In a capsule, its address is an offset.
  std::uint32_t dword10 = 0;
  std::uint32_t dword11 = 0;
  std::uint32_t dword12 = 0;

  [[nodiscard]] static Command connect(QueueId queue, std::uint32_t entries);
  [[nodiscard]] static Command get(Property property);
  [[nodiscard]] static Command enable();
  [[nodiscard]] static Command identify(Subject subject);
  [[nodiscard]] static Command ask_for_queues(std::uint32_t queues);
  [[nodiscard]] static Command io(Opcode opcode, Bytes offset, Bytes size);

  [[nodiscard]] bool is(FabricsType type) const {
    return opcode == Opcode::fabrics && static_cast<FabricsType>(dword1) == type;
  }
  /// From the initiator to the target.
  [[nodiscard]] bool sends_data() const {
    return opcode == Opcode::write || is(FabricsType::connect);
  }
  /// These two are of a Read or a Write.
  [[nodiscard]] Bytes offset() const {
    return sector_size * ((std::uint64_t{dword11} << 32U) | dword10);
  }
  [[nodiscard]] Bytes size() const { return sector_size * ((dword12 & 0xFFFFU) + 1); }

  [[nodiscard]] sim::Payload encode() const;
  [[nodiscard]] static Command decode(const sim::Payload& capsule);
};

struct Response {
  std::uint64_t result = 0;
  std::uint16_t queue_head = 0;
  QueueId queue;
  CommandId command;
  std::uint16_t status = 0;

  [[nodiscard]] sim::Payload encode() const;
  [[nodiscard]] static Response decode(const sim::Payload& capsule);
};

/// What an RDMA CM request says of the queue that it is for.
struct QueueRequest {
  QueueId queue;
  std::uint32_t entries = 0;
  ControllerId controller;

  [[nodiscard]] std::vector<std::uint8_t> encode() const;
  [[nodiscard]] static QueueRequest decode(std::span<const std::uint8_t> private_data);
};

[[nodiscard]] std::vector<std::uint8_t> queue_reply(std::uint32_t entries);

/// For an admin queue's Connect: the target is to choose.
inline constexpr ControllerId any_controller{0xFFFF};

[[nodiscard]] sim::Payload connect_data(std::uint32_t initiator, std::uint32_t target,
                                        ControllerId controller);
[[nodiscard]] std::uint64_t capabilities(std::uint32_t entries);
[[nodiscard]] sim::Payload controller_data(std::uint32_t target, ControllerId controller,
                                           std::uint32_t entries, Bytes in_capsule_size);
[[nodiscard]] Bytes in_capsule_size_in(const sim::Payload& controller_data);
[[nodiscard]] sim::Payload namespace_data();

}  // namespace nim::workloads::nvmeof
